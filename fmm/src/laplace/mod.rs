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

mod circular;
mod direct;
mod exchange;
mod geometry;
mod operators;
mod series;
mod simd;
mod spherical;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use rayon::prelude::*;

use self::circular::Circular;
use self::geometry::Geometry;
use self::operators::Operators;
use self::series::Series;
use self::simd::{MAX_LANES, Supported};
use self::spherical::Spherical;
use crate::driver::{self, Solution};
use crate::error::ensure;
use crate::{BoxId, Clock, Counts, Error, List, Lists, Node, Orders, Particles};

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
    let tree = lists.tree();
    particles.check_charges(charges)?;
    ensure!(orders.highest() <= MAX_ORDER, "the solver's highest order is {MAX_ORDER}, not {}", orders.highest());
    ensure!(
        (tree.source_order().len(), tree.target_order().len(), tree.dimensions())
            == (particles.sources().len(), particles.targets().len(), particles.dimensions()),
        "the lists belong to other particles"
    );
    let solve = if particles.dimensions() == 2 { solve_with::<Circular> } else { solve_with::<Spherical> };
    solve(Supported::best(), particles, lists, orders, charges, clock)
}

fn solve_with<S: Series>(
    simd: Supported,
    particles: &Particles,
    lists: &Lists,
    orders: &Orders,
    charges: &[f64],
    clock: Clock,
) -> Result<Solution, Error> {
    let geometry = Geometry::new(lists.tree(), particles);
    let operators = Operators { geometry, series: S::new(orders.highest()), orders, simd };
    let mut solution = driver::run(lists, &operators, charges, clock)?;
    solution.potentials.iter_mut().for_each(|potential| *potential *= S::KERNEL_FACTOR);
    Ok(solution)
}

/// The relative l2 error of the `potentials` against the direct sum, at up to `samples` evenly spaced targets.
pub fn sampled_error(particles: &Particles, charges: &[f64], potentials: &[f64], samples: usize) -> f64 {
    let count = particles.targets().len();
    let samples = samples.min(count);
    let rows: Vec<_> = (0..samples).map(|sample| (2 * sample + 1) * count / (2 * samples)).collect();
    let targets: Vec<_> = rows.iter().map(|&row| particles.targets()[row]).collect();
    let sum = if particles.dimensions() == 2 { direct_sum::<Circular> } else { direct_sum::<Spherical> };
    let exact = sum(particles.sources(), charges, &targets);
    let error = norm(&rows.iter().zip(&exact).map(|(&row, exact)| potentials[row] - exact).collect::<Vec<_>>());
    if error == 0.0 { 0.0 } else { error / norm(&exact) }
}

/// The l2 norm, without overflow. Calling `hypot` would make the binary need glibc 2.35.
fn norm(values: &[f64]) -> f64 {
    let scale = values.iter().fold(f64::MIN_POSITIVE, |scale, value| scale.max(value.abs()));
    scale * values.iter().map(|value| (value / scale).powi(2)).sum::<f64>().sqrt()
}

fn direct_sum<S: Series>(sources: &[[f64; 3]], charges: &[f64], targets: &[[f64; 3]]) -> Vec<f64> {
    let simd = Supported::best();
    let mut sums = vec![0.0; targets.len()];
    (targets.par_chunks(MAX_LANES), sums.par_chunks_mut(MAX_LANES)).into_par_iter().for_each(|(targets, sums)| {
        direct::add::<S>(simd, std::iter::once((sources, charges)), targets, sums);
    });
    sums.into_iter().map(|sum| sum * S::KERNEL_FACTOR).collect()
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
