//! End-to-end tests of the `sim` command and library. They are modules of one program, which is linked once.

mod support;

mod equations;
mod running;
