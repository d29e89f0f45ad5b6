//! Many short lists in two allocations.

/// One list for each index, end to end in one allocation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lists<T> {
    items: Vec<T>,
    /// Where each list ends.
    ends: Vec<u32>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { items: Vec::new(), ends: Vec::new() }
    }
}

impl<T: Copy> Lists<T> {
    /// Deals `entries` out to `count` lists, and keeps their order within each.
    pub fn deal(count: usize, entries: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        let mut ends = vec![0; count];
        for (list, _) in entries.clone() {
            ends[list] += 1;
        }
        // Each list begins empty at its own start, and its end moves up as it fills.
        let mut total = 0;
        for end in &mut ends {
            let length = *end;
            *end = total;
            total += length;
        }
        let mut items = entries.clone().next().map_or_else(Vec::new, |(_, any)| vec![any; total as usize]);
        for (list, item) in entries {
            items[ends[list] as usize] = item;
            ends[list] += 1;
        }
        Self { items, ends }
    }

    #[inline]
    pub fn get(&self, list: usize) -> &[T] {
        let start = list.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.items[start as usize..self.ends[list] as usize]
    }
}
