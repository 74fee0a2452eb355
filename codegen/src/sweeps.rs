//! Cuts a kernel into one sweep for each axis, so that each needs its stages along one line only.
//!
//! A sweep leaves what the later ones need of its stages in the kernel's own outputs. So it takes no memory, and since
//! the graph is cut but not reordered, no bit changes.

use rustc_hash::FxHashMap;
use sim_core::expr::{Op, Rewriter, Type, post_order};
use sim_core::program::{Footprint, Inliner, KernelDefinition, Reach, Store};
use sim_core::{Expr, Stage};

use crate::order::frontier;
use crate::plan::reads;

/// The part of a kernel's work that reads stages along one axis. It takes the kernel's arguments.
#[derive(Clone)]
pub(crate) struct Sweep {
    pub axis: usize,
    pub kernel: KernelDefinition,
}

/// The axis of a reach that covers several places of one line through the cell.
pub(crate) fn line_of(reach: Reach) -> Option<usize> {
    (0..3).find(|&axis| reach.spread()[axis] > 0 && (0..3).all(|other| other == axis || reach.width()[other] == 0))
}

/// The sweeps of a kernel whose fields have the type `real`, unless it has no stage on a line or too few outputs.
pub(crate) fn sweeps(kernel: &KernelDefinition, real: Type) -> Option<Vec<Sweep>> {
    let (roots, axis_of) = with_stages_on_lines_only(&kernel.roots, real);
    let mut last_axis = FxHashMap::<Expr, Option<usize>>::default();
    for node in post_order(&roots) {
        let own = if let Op::Read { stage, .. } = node.op() { Some(axis_of[&stage]) } else { None };
        last_axis.insert(node, node.operands().iter().map(|operand| last_axis[operand]).fold(own, Option::max));
    }
    let axes: Vec<_> = (0..3).filter(|axis| axis_of.values().any(|own| own == axis)).collect();
    let (&last, earlier) = axes.split_last()?;
    let loaded = Footprint::of(&kernel.roots).fields;
    let room: Vec<Store> =
        kernel.stores.iter().copied().filter(|store| loaded.iter().all(|(field, _)| *field != store.field)).collect();

    let (mut sweeps, mut carried) = (Vec::new(), Vec::new());
    let mut add = |axis: usize, mut part: KernelDefinition, carried: &[Expr]| {
        part.roots = Rewriter::default().rewrite(&part.roots, |node, operands| {
            let slot = carried.iter().position(|&value| value == node);
            slot.map_or_else(|| node.with_operands(operands), |slot| room[slot].field.get(room[slot].component))
        });
        part.footprint.stages = Footprint::of(&part.roots).stages;
        sweeps.push(Sweep { axis, kernel: part });
    };
    for &axis in earlier {
        let is_done = |node: Expr| node.ty() == real && last_axis[&node].is_some_and(|own| own <= axis);
        let done = frontier(&roots, &is_done);
        let mut part = kernel.clone();
        (part.stores, part.checks, part.roots) = (room.get(..done.len())?.to_vec(), Vec::new(), done.clone());
        add(axis, part, &carried);
        carried = done;
    }
    let mut rest = kernel.clone();
    rest.roots = roots;
    add(last, rest, &carried);
    Some(sweeps)
}

/// Inlines the stages that `roots` read other than on one line, and tells the axis of each that remains.
fn with_stages_on_lines_only(roots: &[Expr], real: Type) -> (Vec<Expr>, FxHashMap<Stage, usize>) {
    let mut roots = roots.to_vec();
    loop {
        let mut reaches = FxHashMap::<Stage, Reach>::default();
        for (stage, _, offset) in reads(&roots) {
            let reach = Reach::CENTRE.shifted(offset);
            reaches.entry(stage).and_modify(|known| *known = known.union(reach)).or_insert(reach);
        }
        let on_line = |(&stage, &reach): (&Stage, &Reach)| {
            Some((stage, line_of(reach).filter(|_| stage.values()[0].ty() == real)?))
        };
        let axes: FxHashMap<_, _> = reaches.iter().filter_map(on_line).collect();
        if axes.len() == reaches.len() {
            return (roots, axes);
        }
        roots = Inliner::new(&roots, |stage| reaches.contains_key(&stage) && !axes.contains_key(&stage)).apply(&roots);
    }
}
