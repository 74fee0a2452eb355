//! What ghost cells hold, and the kernels that fill them.
//!
//! Periodic axes are filled first and then the others, each in the order x, y, z. Where a kernel reads diagonally,
//! each pass covers the ghosts of the other axes, which makes edges and corners right.

use std::sync::Arc;

use super::kernel::{KernelDefinition, Role, Store};
use super::stage::Inliner;
use crate::expr::{Op, Rewriter, Tangent, fuse_products};
use crate::{Expr, Field, Grid, Offset, Side, along};

/// One layer of ghost cells, for which a [`GhostRule`] gives values.
///
/// The ghost is the current cell: coordinates are its own, and fields are read at offsets from it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Ghost {
    /// The field being filled.
    pub field: Field,
    /// The axis across the boundary.
    pub axis: usize,
    /// Which end of it.
    pub side: Side,
    /// 1 for the ghost that touches the boundary, and so on outward.
    pub layer: i32,
    cells: usize,
}

impl Ghost {
    /// The offset to the interior cell `depth` layers from the boundary; 1 is the nearest.
    pub fn interior(&self, depth: i32) -> Offset {
        along(self.axis, -self.side.outward() * (self.layer + depth - 1))
    }

    /// The field in the interior cell nearest to the boundary.
    pub fn nearest(&self) -> Vec<Expr> {
        self.field.all_at(self.interior(1))
    }

    /// The field in the ghost's mirror image. On an axis shorter than the halo that is a ghost of the other side.
    pub fn mirrored(&self) -> Vec<Expr> {
        self.field.all_at(self.interior(self.layer))
    }

    /// A function of position, evaluated on the boundary face instead of at the ghost's centre.
    pub fn on_face(&self, value: Expr) -> Expr {
        value.with_index(self.axis, if self.side == Side::Lower { -0.5 } else { self.cells as f64 - 0.5 })
    }
}

type RuleFunction = dyn Fn(&Ghost) -> Vec<Expr> + Send + Sync;

/// Gives every component of a field in the ghosts of one side.
#[derive(Clone)]
pub struct GhostRule(Arc<RuleFunction>);

impl GhostRule {
    /// A rule of one's own. It may read the field being filled only along the line across the boundary.
    pub fn new(rule: impl Fn(&Ghost) -> Vec<Expr> + Send + Sync + 'static) -> Self {
        Self(Arc::new(rule))
    }

    /// The mirror image: no flux.
    pub fn mirrored() -> Self {
        Self::new(Ghost::mirrored)
    }

    /// The nearest interior cell: outflow.
    pub fn nearest() -> Self {
        Self::new(Ghost::nearest)
    }

    /// Given values, which may depend on the ghost's position and on time.
    pub fn given(values: Vec<Expr>) -> Self {
        Self::new(move |_| values.clone())
    }

    /// Leaves the ghosts as they are, which is zero unless something else writes them. It takes no kernel.
    pub fn untouched() -> Self {
        Self::new(|_| Vec::new())
    }

    /// The rule's values, for combining it with others.
    pub fn values(&self, ghost: &Ghost) -> Vec<Expr> {
        self.0(ghost)
    }
}

/// The boundary conditions of a field.
#[derive(Clone, Default)]
pub struct Boundary([Option<[GhostRule; 2]>; 3]);

impl Boundary {
    /// Every axis wraps around.
    pub fn periodic() -> Self {
        Self::default()
    }

    /// One rule on every side.
    pub fn everywhere(rule: GhostRule) -> Self {
        Self(std::array::from_fn(|_| Some([rule.clone(), rule.clone()])))
    }

    /// These conditions, with rules for the two ends of one axis.
    pub fn with(mut self, axis: usize, lower: GhostRule, upper: GhostRule) -> Self {
        self.0[axis] = Some([lower, upper]);
        self
    }

    /// Which axes wrap around.
    pub fn periodic_axes(&self) -> [bool; 3] {
        self.0.each_ref().map(Option::is_none)
    }

    /// The conditions that a change of the field meets: these without their given values. Each rule must be linear.
    #[doc(hidden)]
    pub fn of_changes(&self) -> Self {
        let homogeneous = |rule: GhostRule| {
            GhostRule::new(move |ghost| {
                let tangent = Tangent::of(&rule.values(ghost), ghost.field, ghost.field);
                assert!(tangent.is_linear, "the ghosts of a field that is solved for must be linear in it");
                tangent.values
            })
        };
        Self(self.0.clone().map(|rules| rules.map(|rules| rules.map(homogeneous))))
    }

    /// The kernels that fill those of a field's ghosts that no other rank sends.
    pub(super) fn kernels(
        &self,
        name: &str,
        grid: &Grid,
        field: Field,
        width: [usize; 3],
        corners: bool,
    ) -> Vec<KernelDefinition> {
        let mut axes: Vec<_> = (0..3).filter(|&axis| width[axis] > 0).collect();
        axes.sort_by_key(|&axis| self.0[axis].is_some());
        let kernels = axes.into_iter().map(|axis| {
            let line = Line { boundary: self, grid, field, axis, cells: grid.part().size()[axis] as i32 };
            let (mut stores, mut roots) = (Vec::new(), Vec::new());
            for index in line.own_ghosts(width[axis] as i32) {
                let values = line.values(index);
                stores.extend((0..values.len()).map(|component| Store {
                    field,
                    component,
                    offset: along(axis, index),
                }));
                roots.extend(values);
            }
            let name = format!("{name}_ghosts_{}", ["x", "y", "z"][axis]);
            let mut kernel = KernelDefinition::new(&name, Role::Ghosts { axis }, stores, roots);
            kernel.margin = std::array::from_fn(|other| if corners && other != axis { width[other] } else { 0 });
            kernel
        });
        kernels.filter(|kernel| !kernel.stores.is_empty()).collect()
    }
}

/// A line of cells across this rank's part, seen from its first interior cell.
struct Line<'a> {
    boundary: &'a Boundary,
    grid: &'a Grid,
    field: Field,
    axis: usize,
    cells: i32,
}

impl Line<'_> {
    fn own_ghosts(&self, width: i32) -> impl Iterator<Item = i32> {
        let is_own = |side: &Side| {
            self.grid.neighbour(along(self.axis, side.outward()), self.boundary.periodic_axes()).is_none()
        };
        let layers = move |side| if side == Side::Lower { -width..0 } else { self.cells..self.cells + width };
        Side::BOTH.into_iter().filter(is_own).flat_map(layers)
    }

    /// The field at any index of the line, from interior cells alone.
    fn values(&self, index: i32) -> Vec<Expr> {
        let (Some(rules), false) = (&self.boundary.0[self.axis], (0..self.cells).contains(&index)) else {
            return self.field.all_at(along(self.axis, index.rem_euclid(self.cells)));
        };
        let (side, layer) = if index < 0 { (Side::Lower, -index) } else { (Side::Upper, index - self.cells + 1) };
        let ghost = Ghost { field: self.field, axis: self.axis, side, layer, cells: self.grid.cells()[self.axis] };
        let values = rules[side as usize].values(&ghost);
        assert!([0, self.field.components()].contains(&values.len()), "a ghost rule needs a value for each component");
        let values: Vec<_> = values.into_iter().map(|value| self.wrapped(value).cast(self.field.precision)).collect();
        let values = Expr::all_shifted(&Inliner::everything(&fuse_products(&values)), along(self.axis, index));
        Rewriter::default().rewrite(&values, |node, operands| match node.op() {
            Op::Load { field, component, offset } if field == self.field => {
                let read = offset[self.axis];
                let is_further_in = (-read).max(read - self.cells + 1) < layer;
                assert!(
                    offset == along(self.axis, read) && is_further_in,
                    "a ghost rule may read its field only inward"
                );
                self.values(read)[component]
            }
            _ => node.with_operands(operands),
        })
    }

    /// Makes a rule in the corner of a periodic axis see the position of the cell that the corner stands for.
    fn wrapped(&self, value: Expr) -> Expr {
        let periodic = (0..self.grid.dimensions()).filter(|&axis| self.boundary.0[axis].is_none());
        periodic.fold(value, |value, axis| value.with_index(axis, self.grid.wrapped_index(axis)))
    }
}
