use std::sync::atomic::{AtomicBool, Ordering};

use crate::Error;

/// A flag with which another thread ends the work early. Tasks that see it do nothing, so whoever started them must
/// [check](Self::check) before using their results.
#[doc(hidden)]
#[derive(Debug, Clone, Copy)]
pub struct Stop<'a>(pub &'a AtomicBool);

impl Stop<'_> {
    /// A flag that nobody sets.
    pub fn never() -> Self {
        static NEVER: AtomicBool = AtomicBool::new(false);
        Self(&NEVER)
    }

    pub(crate) fn is_set(self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Fails if the flag is set.
    pub fn check(self) -> Result<(), Error> {
        if self.is_set() { Err(Error::Stopped) } else { Ok(()) }
    }
}
