//! Quiet cells: what a model says is at rest, and what its kernels come to there.
//!
//! The grid is cut into small boxes. A *survey* finds the boxes in which a field and its twins hold one state of rest,
//! and calls a box quiet if all within a margin of it do. A launch carries a disturbance no further than its stencil
//! reaches, so the verdicts hold for several launches, and no kernel has to keep them up to date.

use std::array::from_fn;

use super::footprint::Reach;
use super::{Boundary, KernelDefinition, Program, ProgramBuilder, Role, Store};
use crate::expr::{Op, Rewriter, Type, apply, post_order};
use crate::{Expr, Field, Grid, Kernel, KernelSchedule, Region, Side, along};

/// The verdict on a box that is not quiet. That on any other is its state's number plus one.
pub const BUSY: u8 = 0;

/// What a kernel does in quiet boxes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum AtRest {
    /// The same as elsewhere.
    #[default]
    Runs,
    /// Nothing, since it would write what is there.
    Skipped,
    /// For each state, what remains of it with that state's values in place of its loads. They take the same arguments.
    Becomes(Vec<KernelDefinition>),
}

/// The boxes along one axis whose cells lie within the margin of a box.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Vicinity {
    /// The first of them. They are consecutive, and wrap around.
    pub first: u32,
    /// How many there are.
    pub count: u32,
    /// A bit for each state that the ghosts within the margin keep too.
    pub calm: u32,
}

/// The states of rest of a program, and the boxes of this rank, which a backend may use to save work.
///
/// A survey calls a box quiet if every box in its vicinity holds one state in all the fields, and that state is calm
/// along each axis. Until the next survey a kernel may then do there what it does [at rest](AtRest).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rest {
    /// A field and its twins, as the survey's arguments.
    pub fields: Vec<Field>,
    /// The bits of each component in each state.
    pub states: Vec<Vec<u64>>,
    /// The cells of a box. Those at the upper ends may have fewer.
    pub size: [usize; 3],
    /// For each axis, one for each box.
    pub vicinities: [Vec<Vicinity>; 3],
    /// How far one launch can carry a disturbance.
    pub(crate) reach: usize,
    pub(crate) margin: usize,
    /// The survey that only wakes boxes, and that of all.
    pub(crate) surveys: [Kernel; 2],
}

impl Rest {
    /// The boxes along each axis.
    pub fn counts(&self) -> [usize; 3] {
        self.vicinities.each_ref().map(Vec::len)
    }

    /// The boxes that some cells lie in.
    pub fn boxes_of(&self, cells: Region) -> Region {
        Region {
            lower: from_fn(|axis| cells.lower[axis] / self.size[axis] as i64),
            upper: from_fn(|axis| (cells.upper[axis] - 1) / self.size[axis] as i64 + 1),
        }
    }

    /// The cells of some boxes, as if all were whole.
    pub fn cells_of(&self, boxes: Region) -> Region {
        let [lower, upper] =
            [boxes.lower, boxes.upper].map(|corner| from_fn(|axis| corner[axis] * self.size[axis] as i64));
        Region { lower, upper }
    }
}

impl Program {
    /// The boxes, if a kernel can spare the quiet ones. `pays` tells whether it should if the schedule leaves that open.
    #[doc(hidden)]
    pub fn rest_for(&self, kernel: Kernel, choices: KernelSchedule, pays: bool) -> Option<&Rest> {
        let can_rest = !matches!(self.kernel(kernel).at_rest, AtRest::Runs);
        self.rest().filter(|_| can_rest && choices.quiet_cells.unwrap_or(pays))
    }
}

impl AtRest {
    /// The kernel's copy for each state, unless it has none.
    pub fn copies(&self) -> &[KernelDefinition] {
        if let Self::Becomes(copies) = self { copies } else { &[] }
    }
}

impl ProgramBuilder {
    /// The most states of rest. Each costs a small copy of every kernel that reads the field.
    pub const MAX_REST_STATES: usize = 8;

    /// Names the uniform values that a field and its twins may keep in large parts of the grid, such as a pure phase or
    /// dry land. There the kernels that [keep them](super::KernelBuilder::keeps_rest) are skipped, and the other kernels
    /// of the step do not load them. No bit changes, as long as only fills write the field's ghosts.
    ///
    /// A program has one such field. States beyond [`Self::MAX_REST_STATES`] are left out, so list the commonest first.
    ///
    /// # Panics
    ///
    /// If it is called twice, or a state lacks a value for each component.
    pub fn rest_states(&mut self, field: Field, states: &[Vec<f64>]) {
        assert!(self.rest.is_none(), "a program has one field that rests");
        assert!(
            states.iter().all(|state| state.len() == field.components()),
            "a state needs a value for each component"
        );
        let constant = |&value: &f64| Expr::from(value).cast(field.precision);
        let states = states.iter().take(Self::MAX_REST_STATES).map(|state| state.iter().map(constant).collect());
        self.rest = Some((field, states.collect()));
    }

    /// Prepares the kernels for quiet boxes, and adds the surveys. `width` is how deep the field's ghosts are read.
    pub(super) fn add_rest(&mut self, field: Field, states: &[Vec<Expr>], width: [usize; 3]) -> Rest {
        let is_resting = |other: &Field| other.family == field.family;
        for kernel in &mut self.program.kernels {
            let (resting, others): (Vec<Field>, Vec<_>) =
                kernel.stores.iter().map(|store| store.field).partition(is_resting);
            assert!(!kernel.keeps_rest || kernel.margin == [0; 3], "kernel `{}` writes ghosts", kernel.name);
            let only_reads =
                resting.is_empty() && kernel.margin == [0; 3] && kernel.fields().any(|own| is_resting(&own));
            if kernel.keeps_rest && others.is_empty() {
                kernel.at_rest = AtRest::Skipped;
            } else if kernel.role == Role::Step && (kernel.keeps_rest || only_reads) {
                let roots = kernel.inlined_roots();
                let copies: Vec<_> = states.iter().map(|state| in_state(kernel, &roots, field, state)).collect();
                let is_idle = |copy: &KernelDefinition| {
                    copy.stores.iter().zip(&copy.roots).all(|(store, &value)| value == store.field.get(store.component))
                };
                kernel.at_rest = if kernel.is_sparse && copies.iter().all(is_idle) {
                    AtRest::Skipped
                } else {
                    AtRest::Becomes(copies)
                };
            }
        }
        let (grid, reach) = (self.grid().clone(), width.into_iter().max().unwrap_or(0).max(1));
        // A narrow margin keeps few cells busy, and a wide one needs few surveys.
        let (size, margin) = match grid.dimensions() {
            1 => ([32, 1, 1], 16 * reach),
            2 => ([8, 8, 1], 8.max(4 * reach)),
            _ => ([8, 4, 4], 4.max(2 * reach)),
        };
        let boundaries: Vec<_> = self.boundaries().filter(|(filled, _)| is_resting(filled)).collect();
        let vicinities = from_fn(|axis| {
            let is_periodic = |(_, boundary): &(Field, &Boundary)| boundary.periodic_axes()[axis];
            let wraps = grid.parts()[axis] == 1 && !boundaries.is_empty() && boundaries.iter().all(is_periodic);
            let calm = Side::BOTH.map(|side| {
                let each = boundaries
                    .iter()
                    .map(|(filled, boundary)| calm_states(boundary, &grid, *filled, states, width, axis, side));
                each.reduce(|a, b| a & b).unwrap_or(0)
            });
            vicinities(
                grid.part().size()[axis],
                size[axis],
                if width[axis] > 0 { margin } else { 0 },
                (!wraps).then_some(calm),
            )
        });
        let fields: Vec<_> = self.program.fields().filter(is_resting).collect();
        let surveys = [false, true].map(|everywhere| {
            let mut survey = KernelDefinition::new("survey", Role::Survey { everywhere }, Vec::new(), Vec::new());
            fields.iter().for_each(|&field| survey.footprint.add_field(field, Reach::CENTRE));
            self.add_kernel(survey)
        });
        let bits =
            |state: &Vec<Expr>| state.iter().map(|value| value.constant_bits().expect("a state is constant")).collect();
        Rest { fields, states: states.iter().map(bits).collect(), size, vicinities, reach, margin, surveys }
    }
}

/// `calm` holds the states that each side keeps, unless the axis wraps around.
fn vicinities(cells: usize, size: usize, margin: usize, calm: Option<[u32; 2]>) -> Vec<Vicinity> {
    let (boxes, cells, size, margin) = (cells.div_ceil(size) as i64, cells as i64, size as i64, margin as i64);
    let vicinity = |own: i64| {
        let ends = [own * size - margin, ((own + 1) * size).min(cells) - 1 + margin];
        let ([first, last], calm) = match calm {
            None => (ends.map(|cell| cell.div_euclid(cells) * boxes + cell.rem_euclid(cells) / size), u32::MAX),
            Some([lower, upper]) => (
                ends.map(|cell| cell.clamp(0, cells - 1) / size),
                (if ends[0] < 0 { lower } else { u32::MAX }) & (if ends[1] >= cells { upper } else { u32::MAX }),
            ),
        };
        Vicinity { first: first.rem_euclid(boxes) as u32, count: (last - first + 1).min(boxes) as u32, calm }
    };
    (0..boxes).map(vicinity).collect()
}

/// A bit for each state that the ghosts of a side take from cells in it. What another rank sends is unknown.
fn calm_states(
    boundary: &Boundary,
    grid: &Grid,
    field: Field,
    states: &[Vec<Expr>],
    width: [usize; 3],
    axis: usize,
    side: Side,
) -> u32 {
    let periodic = boundary.periodic_axes();
    if periodic[axis] || grid.neighbour(along(axis, side.outward()), periodic).is_some() {
        return 0;
    }
    let kernels = boundary.kernels("", grid, field, width, false);
    let ghosts = kernels.iter().flat_map(|kernel| kernel.stores.iter().zip(&kernel.roots));
    let is_here = |offset: i32| if side == Side::Lower { offset < 0 } else { offset > 0 };
    let (components, values): (Vec<_>, Vec<Expr>) =
        ghosts.filter(|(store, _)| is_here(store.offset[axis])).map(|(store, value)| (store.component, *value)).unzip();
    // A rule that looked deeper than the stencils do would carry a disturbance faster than they can.
    let edge = if side == Side::Lower { 0 } else { grid.part().size()[axis] as i32 - 1 };
    let is_deep = |node: &Expr| match node.op() {
        Op::Load { field: read, offset, .. } => {
            read.family == field.family && offset[axis].abs_diff(edge) as usize > width[axis]
        }
        _ => false,
    };
    let is_kept = |state: &Vec<Expr>| {
        folded(&values, field, state).into_iter().zip(&components).all(|(value, &component)| value == state[component])
    };
    let calm = states.iter().enumerate().filter(|(_, state)| is_kept(state)).map(|(number, _)| 1 << number);
    if post_order(&values).iter().any(is_deep) { 0 } else { calm.sum() }
}

/// What remains to do of a kernel with these `roots`, which read no stage.
fn in_state(kernel: &KernelDefinition, roots: &[Expr], field: Field, state: &[Expr]) -> KernelDefinition {
    let roots = folded(roots, field, state);
    let (values, masks) = roots.split_at(kernel.stores.len());
    let changing = kernel.stores.iter().zip(values).filter(|(store, _)| store.field.family != field.family);
    let (stores, values): (Vec<Store>, Vec<Expr>) = changing.unzip();
    let mut copy = KernelDefinition { stores, roots: [&values, masks].concat(), ..kernel.clone() };
    copy.footprint.stages.clear();
    copy
}

/// The values where a field and its twins are in a state. Unlike the algebra of recording, this keeps every bit: it
/// folds only what is constant, and choices whose condition is.
fn folded(values: &[Expr], field: Field, state: &[Expr]) -> Vec<Expr> {
    Rewriter::default().rewrite(values, |node, operands| {
        let bits: Vec<_> = operands.iter().map(|operand| operand.constant_bits()).collect();
        match (node.op(), &bits[..]) {
            (Op::Load { field: read, component, .. }, _) if read.family == field.family => state[component],
            (Op::Select | Op::When(_), &[Some(holds), ..]) => operands[if holds != 0 { 1 } else { 2 }],
            (op @ (Op::And | Op::Or), &([Some(known), None] | [None, Some(known)])) if node.ty() == Type::Mask => {
                let is_neutral = (known != 0) == (op == Op::And);
                operands[usize::from(bits[0].is_some() == is_neutral)]
            }
            (op, [_, ..]) if bits.iter().all(Option::is_some) => {
                let result =
                    apply(op, operands[0].ty(), from_fn(|slot| bits.get(slot).copied().flatten().unwrap_or(0)));
                Expr::exact(Op::Constant(result), node.ty(), &[])
            }
            _ => node.with_operands(operands),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vicinity_holds_every_cell_within_the_margin() {
        for (cells, margin, wraps) in (1..40).flat_map(|cells| [(cells, 4, true), (cells, 9, true), (cells, 4, false)])
        {
            let all = vicinities(cells, 4, margin, (!wraps).then_some([0b011, 0b110]));
            for (cell, offset) in
                (0..cells as i64).flat_map(|cell| (-(margin as i64)..=margin as i64).map(move |by| (cell, by)))
            {
                let (Vicinity { first, count, calm }, near) = (all[cell as usize / 4], cell + offset);
                if wraps || (0..cells as i64).contains(&near) {
                    let wanted = near.rem_euclid(cells as i64) as u32 / 4;
                    assert!(
                        (first..first + count).any(|listed| listed % all.len() as u32 == wanted),
                        "{cell} of {cells}"
                    );
                } else {
                    assert_eq!(calm & if near < 0 { 0b100 } else { 0b001 }, 0, "{cell} of {cells}");
                }
            }
        }
    }
}
