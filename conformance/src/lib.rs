//! The checks that every backend must pass: each operation, ghosts, reductions, failed checks, levels, a grid in parts,
//! quiet cells, arrays, and seeded random kernels under each schedule. Results must equal the reference's bit for bit.

#[doc(hidden)]
pub mod channels;
#[doc(hidden)]
pub mod checks;
#[doc(hidden)]
pub mod support;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use sim_core::Backend;

/// Runs every check on a backend, and goes on after one that fails or panics.
pub fn check(backend: &Arc<dyn Backend>) -> Result<(), Failures> {
    macro_rules! listed {
        ($($module:ident::$name:ident,)*) => {
            [$((stringify!($name), checks::$module::$name as fn(support::Subjects) -> sim_core::Result<()>)),*]
        };
    }
    let failures = with_each_check!(listed).into_iter().filter_map(|(check, run)| {
        let cause = match catch_unwind(AssertUnwindSafe(|| run(std::slice::from_ref(backend)))) {
            Ok(outcome) => outcome.err()?.to_string(),
            Err(panic) => (panic.downcast_ref::<String>().map(String::as_str))
                .or(panic.downcast_ref::<&str>().copied())
                .unwrap_or("it panicked")
                .into(),
        };
        Some((check, cause))
    });
    let failures = Failures(failures.collect());
    if failures.0.is_empty() { Ok(()) } else { Err(failures) }
}

/// The checks that a backend has failed, the most basic first. It prints a line for each, with the cause.
pub struct Failures(Vec<(&'static str, String)>);

impl Failures {
    /// The name of each check, and what went wrong in it.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.0.iter().map(|(check, cause)| (*check, cause.as_str()))
    }
}

impl fmt::Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the backend does not conform")?;
        self.iter().try_for_each(|(check, cause)| write!(f, "\n  {check}: {cause}"))
    }
}

/// A test that returns an error shows this form.
impl fmt::Debug for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failures {}
