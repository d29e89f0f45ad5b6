//! The objects that one federate knows, and the class as which it knows each.
//!
//! Each update looks here once for each receiver. Handles are given out in order, so a bit for each keeps the table in
//! the processor's cache, where an entry for each of 100,000 objects would not fit.

use std::iter;

use foldhash::HashMap;
use tagline_protocol::hla::{ObjectClassHandle, ObjectHandle};

/// The objects among 64 consecutive handles that are known as one class.
#[derive(Debug)]
struct Group {
    class: ObjectClassHandle,
    members: u64,
}

/// A map from objects to classes.
#[derive(Debug, Default)]
pub struct KnownObjects {
    /// No block and no group is empty.
    blocks: HashMap<u32, Vec<Group>>,
}

/// The block of a handle, and its bit there.
fn place(object: ObjectHandle) -> (u32, u64) {
    (object.0 / u64::BITS, 1 << (object.0 % u64::BITS))
}

impl KnownObjects {
    pub fn get(&self, object: ObjectHandle) -> Option<ObjectClassHandle> {
        let (block, bit) = place(object);
        self.blocks.get(&block)?.iter().find(|group| group.members & bit != 0).map(|group| group.class)
    }

    pub fn contains(&self, object: ObjectHandle) -> bool {
        self.get(object).is_some()
    }

    pub fn insert(&mut self, object: ObjectHandle, class: ObjectClassHandle) {
        self.remove(object);
        let (block, bit) = place(object);
        let groups = self.blocks.entry(block).or_insert_with(|| Vec::with_capacity(1));
        match groups.iter_mut().find(|group| group.class == class) {
            Some(group) => group.members |= bit,
            None => groups.push(Group { class, members: bit }),
        }
    }

    /// Gives the class as which the object was known.
    pub fn remove(&mut self, object: ObjectHandle) -> Option<ObjectClassHandle> {
        let (block, bit) = place(object);
        let groups = self.blocks.get_mut(&block)?;
        let group = groups.iter_mut().find(|group| group.members & bit != 0)?;
        let class = group.class;
        group.members &= !bit;
        groups.retain(|group| group.members != 0);
        if groups.is_empty() {
            self.blocks.remove(&block);
        }
        Some(class)
    }

    pub fn clear(&mut self) {
        self.blocks.clear();
    }

    /// All of them, in no particular order.
    pub fn handles(&self) -> impl Iterator<Item = ObjectHandle> {
        self.blocks.iter().flat_map(|(&block, groups)| {
            let all = groups.iter().fold(0, |all, group| all | group.members);
            let without_lowest = |&bits: &u64| Some(bits & (bits - 1)).filter(|&rest| rest != 0);
            iter::successors(Some(all), without_lowest)
                .map(move |bits| ObjectHandle(block * u64::BITS + bits.trailing_zeros()))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_behaves_as_a_map() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut known, mut map) = (KnownObjects::default(), BTreeMap::new());
        for _ in 0..5_000 {
            let object = ObjectHandle(rng.u32(..200).wrapping_sub(70));
            if rng.bool() {
                let class = ObjectClassHandle(rng.u32(1..4));
                known.insert(object, class);
                map.insert(object, class);
            } else {
                assert_eq!(known.remove(object), map.remove(&object));
            }
            assert_eq!(known.get(object), map.get(&object).copied());
        }
        let mut handles = Vec::from_iter(known.handles());
        handles.sort_unstable();
        assert_eq!(handles, Vec::from_iter(map.keys().copied()));
        for (object, class) in map {
            assert_eq!(known.remove(object), Some(class));
        }
        assert!(known.blocks.is_empty());
    }
}
