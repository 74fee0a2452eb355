//! Steady equations: a multigrid cycle, and the Krylov and Newton iterations around it. `docs/steady-method.md` has the
//! mathematics.
//!
//! A model gives the expressions that are to vanish, and for each a [`Matrix`] that resembles minus its derivative.
//! The exact derivative is taken from the expressions. All decisions come from sums and maxima over the grid, so every
//! backend and every cut of the grid takes the same cycles.
//!
//! ```
//! use sim_core::{Boundary, Expr, GhostRule, Grid, Precision, Program, Side, along};
//! use sim_models::solver::{Matrix, Solver, System};
//!
//! // u'' + 1 = 0, with u = 0 on both sides.
//! let grid = Grid::with_unit_spacing(&[100])?;
//! let mut program = Program::builder(grid.clone(), Precision::F64);
//! let u = program.field("u", ["u"]);
//! let sides = Boundary::everywhere(GhostRule::new(|ghost| vec![-ghost.mirrored()[0]]));
//! let residual = u.at(0, along(0, -1)) - 2.0 * u.get(0) + u.at(0, along(0, 1)) + 1.0;
//! let is_at_end = grid.is_boundary_face(0, Side::Lower) | Expr::index(0).equals(99.0);
//! let matrix = Matrix::new(vec![1.0.into()], vec![is_at_end.select(2.0, 0.0)], 0.0.into());
//! let mut system = System::new(u, sides, vec![residual], vec![matrix]);
//! system.is_symmetric = true;
//! let solver = Solver::new(&mut program, system);
//! // `solver.solve(&mut simulation)` then leaves the solution in `u`.
//! # assert_eq!(solver.cycles(), 0);
//! # program.finish()?;
//! # Ok::<(), sim_core::Error>(())
//! ```

mod coarsening;
mod complaints;
mod floating;
mod iterate;
mod krylov;
mod multigrid;
mod newton;
mod operator;
mod packing;
mod scales;
mod solve;
mod survey;
mod tier;

use sim_core::{Boundary, Expr, Field, Kernel, ProgramBuilder, Reduce};

pub use multigrid::Multigrid;
pub use solve::Solver;

/// A matrix of 3, 5 or 7 points: (B x)ᵢ = (sink + Σ sides) xᵢ + Σ faces (xᵢ − its neighbour).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Matrix {
    /// For each axis, the conductance of the current cell's lower face. It counts as 0 on a side that is not periodic.
    pub faces: Vec<Expr>,
    /// For each axis, the conductance from the current cell to the sides and walls across that axis.
    pub sides: Vec<Expr>,
    /// What the cell loses within, in proportion to its value.
    pub sink: Expr,
}

impl Matrix {
    /// The matrix with these entries.
    pub fn new(faces: Vec<Expr>, sides: Vec<Expr>, sink: Expr) -> Self {
        Self { faces, sides, sink }
    }

    fn entries(&self) -> impl Iterator<Item = Expr> + '_ {
        self.faces.iter().chain([&self.sink]).chain(&self.sides).copied()
    }
}

/// Equations for the components of one field, in f64.
#[derive(Clone)]
#[non_exhaustive]
pub struct System {
    /// The unknowns. A solve starts from their present values.
    pub field: Field,
    /// Their ghosts, which must be linear in them.
    pub boundary: Boundary,
    /// For each unknown, what is zero at the solution.
    pub residuals: Vec<Expr>,
    /// For each unknown, roughly minus the derivative of `volume` times its residual by it. Either sign will do for the
    /// whole matrix; sinks and sides whose sign is not that of the faces are left out.
    pub matrices: Vec<Matrix>,
    /// The relative size of the current cell, or 0 if it takes no part. It is 1 by default.
    pub volume: Expr,
    /// Whether the derivative is symmetric, which allows conjugate gradients. False by default.
    pub is_symmetric: bool,
    /// For each unknown, whether a constant may be added to it if its matrix has neither sinks nor sides. Its mean is
    /// then removed, and so is that of its residual. False by default.
    pub may_float: Vec<bool>,
    /// Whether the matrices stay the same from one solve to the next, until [`Solver::forget`]. False by default.
    pub is_constant: bool,
    /// The error that may remain, relative to the solution. It is 1e-8 by default.
    pub tolerance: f64,
    /// The most cycles in one solve. It is 1000 by default.
    pub max_cycles: u64,
}

impl System {
    /// A system with the defaults.
    pub fn new(field: Field, boundary: Boundary, residuals: Vec<Expr>, matrices: Vec<Matrix>) -> Self {
        let (may_float, volume) = (vec![false; field.components()], 1.0.into());
        let (is_symmetric, is_constant, tolerance, max_cycles) = (false, false, 1e-8, 1000);
        Self {
            field,
            boundary,
            residuals,
            matrices,
            volume,
            is_symmetric,
            may_float,
            is_constant,
            tolerance,
            max_cycles,
        }
    }
}

/// A kernel outside the schedule that writes some fields.
fn update(program: &mut ProgramBuilder, name: &str, stores: &[(Field, &[Expr])]) -> Kernel {
    stores.iter().fold(program.kernel(name).auxiliary(), |kernel, &(field, values)| kernel.store(field, values)).add()
}

/// The greatest size of each value over the grid.
fn greatest_sizes(values: impl IntoIterator<Item = Expr>) -> Vec<Reduce> {
    values.into_iter().map(|value| Reduce::Max(value.abs())).collect()
}

/// The greatest of some sizes, or NaN if one is.
fn greatest(sizes: impl IntoIterator<Item = f64>) -> f64 {
    sizes.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}
