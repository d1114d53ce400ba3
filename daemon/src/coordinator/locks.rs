//! One lock per key, kept only while someone holds it or waits for it.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, Weak},
};

use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};

pub type Exclusive = OwnedRwLockWriteGuard<()>;
pub type Shared = OwnedRwLockReadGuard<()>;

pub struct Locks<K>(Mutex<HashMap<K, Weak<RwLock<()>>>>);

impl<K> Default for Locks<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq> Locks<K> {
    pub async fn exclusive(&self, key: K) -> Exclusive {
        self.get(key).write_owned().await
    }

    pub async fn shared(&self, key: K) -> Shared {
        self.get(key).read_owned().await
    }

    fn get(&self, key: K) -> Arc<RwLock<()>> {
        let mut locks = self.0.lock().unwrap();
        locks.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            locks.retain(|_, lock| lock.strong_count() > 0);
            let lock = Arc::default();
            locks.insert(key, Arc::downgrade(&lock));
            lock
        })
    }
}
