//! An FMM for the Laplace equation, with the kernel `1 / (4 pi r)` in 3D and `-log(r) / (2 pi)` in 2D.
//!
//! Pairs at distance zero add nothing. Target radii shape the tree and lists only.
//!
//! ```
//! use sim_fmm::particles::{Distribution, uniform_values};
//! use sim_fmm::{Clock, ListOptions, Lists, Orders, Particles, Tree, TreeOptions, laplace};
//!
//! let particles = Particles::new(Distribution::Sphere.points(3, 5_000, 1)?);
//! let charges = uniform_values(5_000, -1.0, 1.0, 2);
//! let tree = Tree::new(&particles, TreeOptions::new(100))?;
//! let lists = Lists::new(&tree, ListOptions::default())?;
//! let solution = laplace::solve(&particles, &lists, &Orders::uniform(10), &charges, Clock::Wall)?;
//! assert!(laplace::sampled_error(&particles, &charges, &solution.potentials, 100) < 1e-5);
//! # Ok::<(), sim_fmm::Error>(())
//! ```

mod check;
mod circular;
mod direct;
mod exchange;
mod geometry;
mod mutual;
mod operators;
mod problem;
mod reference;
mod series;
mod simd;
mod spherical;
mod suspicion;
#[cfg(test)]
mod tests;
mod tolerance;
#[cfg(target_arch = "x86_64")]
mod x86;

#[doc(hidden)]
pub use self::{check::Accuracy, problem::Field, problem::Problem, tolerance::Setting, tolerance::Tolerance};

use self::check::norm;
use self::circular::Circular;
use self::reference::Reference;
use self::series::Series;
use self::simd::Supported;
use self::spherical::Spherical;
use crate::driver::Solution;
use crate::{BoxId, Clock, Counts, Error, List, Lists, Node, Orders, Particles, Stop};

/// The highest expansion order. Rounding limits the accuracy before that.
pub const MAX_ORDER: usize = 60;

/// The potential of the `charges` at each target. The `lists` must come from a tree of these `particles`.
pub fn solve(
    particles: &Particles,
    lists: &Lists,
    orders: &Orders,
    charges: &[f64],
    clock: Clock,
) -> Result<Solution, Error> {
    let problem = Problem { particles, charges, gradient: false, clock, stop: Stop::never() };
    let Field { potentials, seconds, .. } = problem.solve_unchecked(lists, orders)?;
    Ok(Solution { potentials, seconds })
}

/// The relative l2 error of the `potentials` against the direct sum, at up to `samples` evenly spaced targets.
pub fn sampled_error(particles: &Particles, charges: &[f64], potentials: &[f64], samples: usize) -> f64 {
    let count = particles.targets().len();
    let samples = samples.min(count);
    let rows: Vec<_> = (0..samples).map(|sample| (2 * sample + 1) * count / (2 * samples)).collect();
    let targets: Vec<_> = rows.iter().map(|&row| particles.targets()[row]).collect();
    let sum = if particles.dimensions() == 2 { direct_sum::<Circular> } else { direct_sum::<Spherical> };
    let exact = sum(particles.sources(), charges, &targets);
    let error = norm(rows.iter().zip(&exact).map(|(&row, exact)| potentials[row] - exact));
    if error == 0.0 { 0.0 } else { error / norm(exact.iter().copied()) }
}

fn direct_sum<S: Series>(sources: &[[f64; 3]], weights: &[f64], targets: &[[f64; 3]]) -> Vec<f64> {
    let (simd, stop) = (Supported::best(), Stop::never());
    let reference = Reference { sources, weights, length: 1.0, gradient: false, simd, stop };
    reference.at::<S>(targets).iter().map(|exact| exact.values[0] * S::KERNEL_FACTOR).collect()
}

/// About how many bytes the [`Lists`] and [`solve`] take for these counts.
pub fn bytes_needed(counts: &Counts, orders: &Orders) -> f64 {
    let tree = counts.tree();
    let terms = if tree.dimensions() == 2 { Circular::terms } else { Spherical::terms };
    let of_box = |(id, node): (BoxId, &Node)| {
        let entries: usize = List::ALL.iter().map(|&list| counts.size(id, list)).sum();
        // Two expansions of complex terms, and for each particle a position and two numbers.
        entries * size_of::<BoxId>()
            + 32 * terms(orders.at(node.level()))
            + 40 * (node.sources().len() + node.targets().len())
    };
    (0..).zip(tree.nodes()).map(of_box).sum::<usize>() as f64
}

/// How many operations the solver does at once on this processor.
pub fn lanes() -> usize {
    Supported::best().lanes()
}
