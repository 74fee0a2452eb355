//! The conformance suite on every backend of this machine, and the tests of the kernel layer that are no part of it.

mod devices;
mod fusion;
mod limits;
mod misuse;
mod plugging_in;
mod ranks;
mod support;

use sim_conformance::{checks, with_each_check};
use sim_core::Result;
use support::compiled_backends;

macro_rules! tests {
    ($($module:ident::$name:ident,)*) => {$(
        #[test]
        fn $name() -> Result<()> {
            checks::$module::$name(compiled_backends())
        }
    )*};
}

with_each_check!(tests);

#[test]
#[ignore = "takes minutes: run it after changing a pass or a schedule"]
fn many_more_random_graphs_give_the_same_bits() -> Result<()> {
    checks::random_graphs::many_more_random_graphs(compiled_backends())
}
