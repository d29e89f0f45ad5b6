use tagline_protocol::Tag;

/// The least of a fixed number of tags, kept up to date at logarithmic cost (a tournament tree).
#[derive(Clone, Debug)]
pub struct MinTree(Box<[Tag]>);

impl MinTree {
    /// Every slot starts at FOREVER.
    pub fn new(slots: usize) -> Self {
        Self(vec![Tag::FOREVER; 2 * slots].into())
    }

    #[inline]
    pub fn min(&self) -> Tag {
        self.0.get(1).copied().unwrap_or(Tag::FOREVER)
    }

    /// Returns whether the minimum changed.
    #[inline]
    pub fn set(&mut self, slot: usize, mut tag: Tag) -> bool {
        let mut node = self.0.len() / 2 + slot;
        while self.0[node] != tag {
            self.0[node] = tag;
            if node == 1 {
                return true;
            }
            tag = tag.min(self.0[node ^ 1]);
            node /= 2;
        }
        false
    }
}
