//! Finds the numbers of a program that f32 cannot hold. They would become 0 or infinite without a word.

use std::collections::HashMap;

use sim_core::expr::{Op, Type, post_order};
use sim_core::program::staged_values;
use sim_core::{Expr, Param, Program};

use crate::Setup;

const LEAST: f64 = f32::MIN_POSITIVE as f64;

/// Whether f32 holds a number with all its digits.
fn fits(number: f64) -> bool {
    number == 0.0 || !number.is_finite() || (number as f32).is_normal()
}

/// The first such number, in words.
pub(crate) fn misfit(program: &Program, setup: &Setup) -> Option<String> {
    let spacing = program.grid().spacing().into_iter().find(|&spacing| !fits(spacing));
    spacing.map(|spacing| format!("the spacing {spacing:e}")).or_else(|| {
        program.kernels().find_map(|(_, kernel)| {
            let roots = [kernel.roots.clone(), staged_values(&kernel.roots)].concat();
            let number = rounded_misfit(&roots, setup)?;
            Some(format!("the number {number:.3e}, which the kernel `{}` needs", kernel.name))
        })
    })
}

/// Constants, and functions of position and time, are f64 until they meet a field. A function counts as too small only
/// if both its constant factors and its values say so, which spares the tails of a narrow peak.
fn rounded_misfit(roots: &[Expr], setup: &Setup) -> Option<f64> {
    let mut factors: HashMap<Expr, f64> = HashMap::new();
    for node in post_order(roots) {
        let of = |slot: usize| factors[&node.operands()[slot]];
        if let (Op::Cast, Type::F32, &[rounded]) = (node.op(), node.ty(), &*node.operands())
            && !fits(of(0))
            && !rounded.variation().reads_memory()
        {
            let greatest = greatest_value(rounded, setup);
            if !fits(greatest) || greatest.max(of(0)) < LEAST {
                return Some(if greatest > 0.0 { greatest } else { of(0) });
            }
        }
        let factor = match node.op() {
            Op::Constant(_) => node.as_constant().filter(|value| value.is_finite()).map_or(0.0, f64::abs),
            Op::Param(Param::DT) => setup.dt.unwrap_or(1.0),
            Op::Param(param) => setup.parameters.get(param).map_or(1.0, f64::abs),
            Op::Neg | Op::Abs => of(0),
            Op::Sqrt => of(0).sqrt(),
            Op::Mul => of(0) * of(1),
            Op::Div => of(0) / of(1),
            // Large terms may cancel.
            Op::Add | Op::Sub => of(0).max(of(1)).min(1.0),
            Op::Fma => (of(0) * of(1)).max(of(2)).min(1.0),
            Op::Select | Op::When(_) => of(1).max(of(2)),
            _ => 1.0,
        };
        factors.insert(node, factor);
    }
    None
}

/// The greatest size along the grid's diagonal, with other parameters than the step and the config's at 1.
fn greatest_value(value: Expr, setup: &Setup) -> f64 {
    const POINTS: u32 = 32;
    let (function, grid) = (setup.parameters.on_host(&[value]), &setup.grid);
    let at = |point: u32| {
        function.evaluate(|input| match input {
            Op::Index { axis, .. } => ((grid.cells()[axis] - 1) as f64 * f64::from(point) / f64::from(POINTS)).round(),
            Op::Param(Param::DT) => setup.dt.unwrap_or(1.0),
            _ => 1.0,
        })[0]
    };
    (0..=POINTS).map(|point| at(point).abs()).fold(0.0, f64::max)
}
