//! One V-cycle of weighted Jacobi sweeps, on levels that go down to a single cell.

use sim_core::{Action, Expr, Field, Grid, Level, ProgramBuilder, Side};

use super::Matrix;
use super::coarsening::{Entry, Scaling, paired_axes};
use super::packing::Packing;
use super::tier::{Plan, Row, Tier, Vectors};

/// The weights of the sweeps on the way down. They come in the other order on the way up, which keeps the cycle symmetric.
const WEIGHTS: [f64; 2] = [0.56, 1.39];

/// An approximate inverse M of some matrices, one for each component. It is linear, symmetric and positive.
///
/// A cycle is a list of actions, so it never waits for the host, unless ranks share the grid.
pub struct Multigrid {
    vectors: Vectors,
    rows: Vec<Row>,
    rebuild: Vec<Action>,
    cycle: Vec<Action>,
}

/// `links` holds the restriction and the prolongation between each tier and the next.
fn cycle(tiers: &[Tier], links: &[[Action; 2]]) -> Vec<Action> {
    let (tier, [outer, inner]) = (&tiers[0], WEIGHTS);
    let Some(&[restrict, prolong]) = links.first() else {
        // Twice, so that the twins are back in their places and a GPU finds the same launches in each cycle.
        return [tier.sweep(1.0, true), tier.sweep(1.0, true)].concat();
    };
    [
        tier.sweep(outer, true),
        tier.sweep(inner, false),
        tier.defect.into(),
        vec![restrict],
        cycle(&tiers[1..], &links[1..]),
        vec![prolong],
        tier.sweep(inner, false),
        tier.sweep(outer, false),
    ]
    .concat()
}

/// A matrix whose faces join only different cells of the grid.
fn confined(matrix: &Matrix, grid: &Grid, periodic: [bool; 3]) -> Matrix {
    let face = |(axis, &face): (usize, &Expr)| match (grid.cells()[axis], periodic[axis]) {
        (1, _) => 0.0.into(),
        (_, true) => face.with_index(axis, grid.wrapped_index(axis)),
        (_, false) => Expr::any(Side::BOTH.map(|side| grid.is_boundary_face(axis, side))).select(0.0, face),
    };
    Matrix { faces: matrix.faces.iter().enumerate().map(face).collect(), ..matrix.clone() }
}

impl Multigrid {
    /// Adds the levels and kernels. No entry of the `matrices` may be negative. `name` tells its kernels from others'.
    ///
    /// # Panics
    ///
    /// If a matrix lacks a face or a side for some axis.
    pub fn new(program: &mut ProgramBuilder, name: &str, matrices: &[Matrix], periodic: [bool; 3]) -> Self {
        Self::with_packing(program, name, matrices, periodic, Packing::exact)
    }

    /// `packing` gives the way to store some number of entries.
    pub(super) fn with_packing(
        program: &mut ProgramBuilder,
        name: &str,
        matrices: &[Matrix],
        periodic: [bool; 3],
        packing: fn(usize) -> Packing,
    ) -> Self {
        let (grid, axes) = (program.grid().clone(), program.grid().dimensions());
        let is_whole = |matrix: &Matrix| matrix.faces.len() == axes && matrix.sides.len() == axes;
        assert!(matrices.iter().all(is_whole), "a matrix needs a face and a side for each axis");
        let matrices: Vec<_> = matrices.iter().map(|matrix| confined(matrix, &grid, periodic)).collect();
        let (weight, entry, scaling) = (program.param(), program.param(), Scaling::new(program));
        let plan =
            Plan { name, components: matrices.len(), periodic, packing: packing(axes + 1), weight, entry, scaling };

        let (finest, store) = plan.finest(program, &matrices);
        let (mut level, mut tiers, mut links) = (Level::FINEST, vec![finest], Vec::new());
        while program.grid_of(level).whole().len() > 1 {
            level = program.coarsen(level, paired_axes(program.grid_of(level)));
            let (fine, tier) = (tiers[tiers.len() - 1].vectors, plan.coarse(program, level));
            let restriction = program.restriction(fine.scratch, tier.vectors.rhs);
            links.push([restriction, program.prolongation(tier.vectors.solution, fine.solution)].map(Action::Launch));
            tiers.push(tier);
        }

        // One kind of entry at a time goes down through the vectors, so the sides need no memory of their own.
        let mut rebuild: Vec<_> = store.map(Action::Launch).into_iter().collect();
        for (number, kind) in Entry::all(axes).enumerate() {
            let is_zero = |matrix: &Matrix| matrix.entries().nth(number).and_then(Expr::as_constant) == Some(0.0);
            if matches!(kind, Entry::Sink) || !matrices.iter().all(is_zero) {
                rebuild.push(Action::Set(entry, number as f64));
                for (depth, tier) in tiers.iter().enumerate() {
                    rebuild.extend(scaling.set(kind, &tier.grid, &grid).chain([Action::Launch(tier.relay)]));
                    rebuild.extend(links.get(depth).map(|&[restrict, _]| restrict));
                }
            }
        }
        rebuild.extend(tiers.iter().filter_map(|tier| tier.fill_rows));
        let cycle = cycle(&tiers, &links);
        let Tier { vectors, rows, .. } = tiers.swap_remove(0);
        Self { vectors, rows, rebuild, cycle }
    }

    /// The field that a cycle reads. It and the next two are twins, whose ghosts nothing else may write.
    pub fn rhs(&self) -> Field {
        self.vectors.rhs
    }

    /// The field in which a cycle leaves its result. That is 0 where a matrix's diagonal is.
    pub fn solution(&self) -> Field {
        self.vectors.solution
    }

    /// A field that is free between cycles.
    pub fn scratch(&self) -> Field {
        self.vectors.scratch
    }

    /// The actions that take in the matrices' present values. They come before the first cycle.
    pub fn rebuild(&self) -> &[Action] {
        &self.rebuild
    }

    /// The actions of one cycle.
    pub fn cycle(&self) -> &[Action] {
        &self.cycle
    }

    /// Whether a component of the current cell is in touch with anything.
    pub(super) fn is_active(&self, component: usize) -> Expr {
        self.rows[component].diagonal().gt(0.0)
    }

    /// The right-hand side where it is not, and else zero.
    pub(super) fn stuck(&self) -> Vec<Expr> {
        (0..self.rows.len()).map(|own| self.is_active(own).select(0.0, self.rhs().get(own))).collect()
    }

    /// The matrices times a field.
    pub(super) fn product(&self, field: Field) -> Vec<Expr> {
        self.rows.iter().enumerate().map(|(own, row)| -row.residual(0.0.into(), field, own)).collect()
    }
}
