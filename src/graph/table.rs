//! A number for each node or value: in a vector where the graph gives an index, and else in a hash table.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// A greater index is no dense one, and would only waste memory.
const MOST_INDICES: usize = 1 << 28;

/// What has not been set is 0.
pub(super) struct Table<K> {
    dense: Vec<u32>,
    sparse: FxHashMap<K, u32>,
}

impl<K: Eq + Hash> Table<K> {
    /// With room for so many indices.
    #[inline]
    pub fn new(indices: usize) -> Self {
        Table { dense: vec![0; indices], sparse: FxHashMap::default() }
    }

    #[inline]
    pub fn get(&self, key: K, index: Option<usize>) -> u32 {
        match index.and_then(|index| self.dense.get(index)) {
            Some(&number) => number,
            None => self.sparse.get(&key).copied().unwrap_or(0),
        }
    }

    #[inline]
    pub fn entry(&mut self, key: K, index: Option<usize>) -> &mut u32 {
        match index {
            Some(index) if index < self.dense.len() => &mut self.dense[index],
            Some(index) if index < MOST_INDICES => self.grown_to(index),
            _ => self.sparse.entry(key).or_default(),
        }
    }

    #[cold]
    fn grown_to(&mut self, index: usize) -> &mut u32 {
        self.dense.resize((index + 1).next_power_of_two(), 0);
        &mut self.dense[index]
    }
}
