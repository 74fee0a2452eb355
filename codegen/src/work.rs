//! Counts a kernel's operations and bytes from its graph.

use rustc_hash::FxHashSet;
use sim_core::backend::PassReport;
use sim_core::expr::{Op, post_order};
use sim_core::program::{KernelDefinition, Reach, stages_read};
use sim_core::{Expr, Kernel, Placement, Precision, Program};

use crate::order::{Aim, Statement, arrange, certainly_needed};
use crate::plan::{Pass, Plan};

/// Floating-point operations of one node. Values that are the same along a row are free, since they can be hoisted.
fn operations(node: Expr) -> usize {
    match node.op() {
        _ if !(node.ty().is_float() && node.variation().along(0)) => 0,
        Op::Fma => 2,
        Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Sqrt | Op::Min | Op::Max => 1,
        Op::SqrtInRange | Op::RecipInRange => 1,
        _ => 0,
    }
}

fn instructions(node: Expr) -> usize {
    match node.op() {
        _ if node.operands().is_empty() || !node.variation().along(0) => 0,
        Op::Neg => 0,
        Op::Div | Op::Sqrt => 12,
        Op::SqrtInRange | Op::RecipInRange => 8,
        _ => 1,
    }
}

/// Roughly the instructions that it takes to compute some values in one cell.
pub(crate) fn cost(values: &[Expr]) -> usize {
    post_order(values).into_iter().map(instructions).sum()
}

/// The part of that cost which no guard can skip.
pub(crate) fn unguarded_cost(values: &[Expr]) -> usize {
    certainly_needed(values, &|_| false).into_iter().map(instructions).sum()
}

/// The statements of some values, moved to a place that the kernel is known to read, so that a probe may too.
fn statements_at(values: &[Expr], reach: Reach) -> Vec<Statement> {
    arrange(&Expr::all_shifted(values, reach.least), &|_| false, Aim::Plain)
}

/// Each guard of a kernel: where it stands, and the mask of the cells that it and those around it let through.
pub fn guards(kernel: &KernelDefinition) -> Vec<(String, Expr)> {
    fn list(statements: &[Statement], label: &str, reached: Expr, found: &mut Vec<(String, Expr)>) {
        let guards = statements.iter().filter_map(|statement| match statement {
            Statement::Guard { condition, sides, .. } => Some((*condition, sides)),
            _ => None,
        });
        for (number, (condition, sides)) in (1..).zip(guards) {
            found.push((format!("{label}{number}"), reached & condition));
            list(&sides[0], &format!("{label}{number}."), reached & condition, found);
            list(&sides[1], &format!("{label}{number}.else."), reached & !condition, found);
        }
    }

    let stages = stages_read(&kernel.roots).into_iter().map(|stage| {
        let place = stage.face_axis().map_or("stage".into(), |axis| format!("{} faces", ["x", "y", "z"][axis]));
        (place, stage.values(), kernel.footprint.stages[&stage])
    });
    let mut found = Vec::new();
    for (place, values, reach) in stages.chain([("cells".into(), kernel.roots[..].into(), Reach::CENTRE)]) {
        list(&statements_at(&values, reach), &format!("{place} "), true.into(), &mut found);
    }
    found
}

fn count(statements: &[Statement], reached: Expr, counts: &mut Vec<(Expr, usize)>) {
    let mut own = 0;
    for statement in statements {
        match statement {
            Statement::Value(node) => own += operations(*node),
            Statement::Forget => {}
            Statement::Guard { condition, sides, .. } => {
                count(&sides[0], reached & *condition, counts);
                count(&sides[1], reached & !*condition, counts);
            }
        }
    }
    counts.extend((own > 0).then_some((reached, own)));
}

/// The name, operations and bytes of a pass.
pub(crate) fn report(kernel: &KernelDefinition, pass: &Pass, precision: Precision) -> PassReport {
    let (mut operations, mut arrays_read) = (Vec::new(), FxHashSet::default());
    for part in &pass.parts {
        count(&statements_at(&part.values, part.reach), true.into(), &mut operations);
        arrays_read.extend(post_order(&part.values).into_iter().filter_map(|node| match node.op() {
            Op::Load { field, component, .. } => Some(field.get(component)),
            Op::Read { stage, component, .. } if pass.tile(stage).is_none() => Some(stage.get(component)),
            _ => None,
        }));
    }
    let kernel = pass.kernel(kernel);
    let written =
        if pass.stores_stages() { pass.parts.iter().map(|part| part.values.len()).sum() } else { kernel.stores.len() };
    let mut report = PassReport::default();
    (report.name, report.operations) = (pass.name.clone(), operations);
    report.bytes = (arrays_read.len() + written) * precision.bytes();
    report
}

/// Describes a kernel whose stages are all recomputed.
pub fn inline_report(program: &Program, kernel: Kernel) -> PassReport {
    let (kernel, precision) = (program.kernel(kernel), program.precision());
    report(kernel, &Plan::new(kernel, precision, Some(Placement::Inline), |_| false).passes[0], precision)
}
