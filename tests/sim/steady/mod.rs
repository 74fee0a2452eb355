//! `[steady]` and its solver, against exact answers and stored results.

mod behaviour;
mod cycles;
mod reference;
mod refusals;
pub mod reproducibility;

use crate::support::Result;
use crate::support::inline::finished;

const ZERO: &str = "{ kind = 'value', value = 0 }";

/// A config with square cells, whose x runs from 0 to 1.
fn in_box(cells: &[usize], side: &str) -> String {
    let sides: String =
        ["x", "y", "z"][..cells.len()].iter().map(|axis| format!("boundary.{axis} = {side}\n")).collect();
    format!("model = 'equations'\ngrid = {{ cells = {cells:?}, spacing = '1 / {}' }}\n{sides}", cells[0])
}

/// The cycles of a whole run on the interpreter.
fn cycles(config: &str, settings: &[&str]) -> Result<u64> {
    Ok(finished(config, settings)?.solver_cycles().ok_or("nothing was solved")?)
}
