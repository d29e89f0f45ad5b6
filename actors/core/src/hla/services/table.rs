//! What each federate has declared about each class.

use std::collections::BTreeMap;
use std::hash::Hash;

use foldhash::HashMap;
use tagline_protocol::FederateId;

/// A value for each key and federate, which can list a key's federates.
#[derive(Debug)]
pub struct Table<K, V>(HashMap<K, BTreeMap<FederateId, V>>);

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<K: Copy + Hash + Ord, V> Table<K, V> {
    pub fn get(&self, key: K, federate: FederateId) -> Option<&V> {
        self.0.get(&key)?.get(&federate)
    }

    pub fn get_mut(&mut self, key: K, federate: FederateId) -> Option<&mut V> {
        self.0.get_mut(&key)?.get_mut(&federate)
    }

    /// The federates that have a value for `key`, by id.
    pub fn of(&self, key: K) -> impl Iterator<Item = (FederateId, &V)> {
        self.0.get(&key).into_iter().flatten().map(|(&federate, value)| (federate, value))
    }

    /// The keys for which `federate` has a value, in order. It costs a pass over all keys.
    pub fn keys_of(&self, federate: FederateId) -> Vec<K> {
        let mut keys: Vec<_> = self.0.keys().copied().filter(|&key| self.get(key, federate).is_some()).collect();
        keys.sort_unstable();
        keys
    }

    pub fn insert(&mut self, key: K, federate: FederateId, value: V) {
        self.0.entry(key).or_default().insert(federate, value);
    }

    pub fn get_or_default(&mut self, key: K, federate: FederateId) -> &mut V
    where
        V: Default,
    {
        self.0.entry(key).or_default().entry(federate).or_default()
    }

    pub fn remove(&mut self, key: K, federate: FederateId) -> Option<V> {
        let values = self.0.get_mut(&key)?;
        let value = values.remove(&federate);
        if values.is_empty() {
            self.0.remove(&key);
        }
        value
    }

    pub fn remove_key(&mut self, key: K) {
        self.0.remove(&key);
    }

    pub fn remove_federate(&mut self, federate: FederateId) {
        self.0.retain(|_, values| {
            values.remove(&federate);
            !values.is_empty()
        });
    }
}
