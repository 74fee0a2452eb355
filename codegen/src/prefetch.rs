//! What a sweep should ask the memory for ahead of time. A stencil reads more rows at once than hardware foresees.

use std::collections::BTreeMap;

use sim_core::expr::{Op, post_order};
use sim_core::program::KernelDefinition;
use sim_core::{Expr, Offset};

use crate::order::certainly_needed;
use crate::plan::{Part, Pass, guard_around};

/// One component of an argument that a pass loads.
pub(crate) struct Stream {
    pub argument: usize,
    pub component: usize,
    /// Every place at which it is loaded, seen from the cell that the sweep has reached.
    pub offsets: Vec<Offset>,
    /// Whether it is worth asking for only where the [`outer_guard`] lets cells through.
    pub is_guarded: bool,
}

/// The condition of a guard around the kernel's first result.
pub(crate) fn outer_guard(pass: &Pass) -> Option<Expr> {
    let result = pass.parts.last().filter(|part| part.stage.is_none())?.values.first()?;
    matches!(result.op(), Op::When(_)).then(|| result.operands()[0])
}

/// If a part holds the results of a sparse kernel, the condition outside which it has nothing to do.
pub(crate) fn sparse_guard(kernel: &KernelDefinition, part: &Part) -> Option<Expr> {
    (kernel.is_sparse && part.stage.is_none()).then(|| guard_around(kernel.split(&part.values)[0]))?
}

pub(crate) fn streams(kernel: &KernelDefinition, pass: &Pass) -> Vec<Stream> {
    let loaded = |node: Expr| match node.op() {
        Op::Load { field, component, offset } => Some(((kernel.argument(field), component), offset)),
        _ => None,
    };
    let (mut streams, has_guard) = (BTreeMap::new(), outer_guard(pass).is_some());
    for (number, part) in pass.parts.iter().enumerate() {
        let certain: Vec<_> = certainly_needed(&part.values, &|_| false).into_iter().filter_map(loaded).collect();
        for load @ ((argument, component), offset) in post_order(&part.values).into_iter().filter_map(loaded) {
            let unseen = Stream { argument, component, offsets: Vec::new(), is_guarded: has_guard };
            let stream = streams.entry((argument, component)).or_insert(unseen);
            stream.offsets.push(std::array::from_fn(|axis| pass.lead(number)[axis] + offset[axis]));
            stream.is_guarded &= !certain.contains(&load);
        }
    }
    streams.into_values().collect()
}
