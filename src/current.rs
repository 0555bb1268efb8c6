//! A value that a reload replaces while tasks use it.

use std::sync::Arc;

use parking_lot::Mutex;

/// Clones share the value.
#[derive(Debug, Default)]
pub struct Current<T>(Arc<Mutex<Arc<T>>>);

impl<T> Current<T> {
    pub fn new(value: T) -> Self {
        Self(Arc::new(Mutex::new(Arc::new(value))))
    }

    /// It stays as it is, so that one decision never sees two configurations.
    pub fn get(&self) -> Arc<T> {
        Arc::clone(&self.0.lock())
    }

    pub fn set(&self, value: T) {
        *self.0.lock() = Arc::new(value);
    }
}

impl<T> Clone for Current<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}
