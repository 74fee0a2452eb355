//! Tests of the library through its public interface. The comparison with boxtree's data is in the root package.

mod accuracy;
mod answers;
mod coverage;
mod fields;
mod fuzzing;
mod reading;

use proptest::test_runner::{Config, RngSeed};
use sim_fmm::particles::{Distribution, uniform_values};
use sim_fmm::{ListOptions, Particles, TreeOptions};

type Result<T = ()> = std::result::Result<T, sim_fmm::Error>;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() }
}

/// Normally distributed sources and as many targets, which have radii below 0.05 if `well_sep_is_n_away` is 2.
fn standard_case(dimensions: usize, count: usize, away: usize) -> Result<(Particles, TreeOptions, ListOptions)> {
    let points = |seed| Distribution::Normal.points(dimensions, count, seed);
    let radii = (away == 2).then(|| uniform_values(count, 0.0, 0.05, 22));
    Ok((
        Particles::with_targets(points(15)?, points(18)?, radii)?,
        TreeOptions { stick_out_factor: 0.15, ..TreeOptions::new(30) },
        ListOptions { well_sep_is_n_away: away, ..ListOptions::default() },
    ))
}
