//! Each instruction set of this processor against plain scalar arithmetic.

use super::problem::Care;
use super::simd::{Lanes, Task};
use super::*;
use crate::particles::{Distribution, uniform_values};
use crate::{ListOptions, Tree, TreeOptions};

struct Functions(f64);

impl Task for Functions {
    type Output = [f64; 2];

    fn run<V: Lanes>(self) -> [f64; 2] {
        [V::splat(self.0).ln().lanes()[0], V::splat(self.0).inverse_sqrt().lanes()[V::WIDTH - 1]]
    }
}

#[test]
fn logarithm_and_inverse_root_are_right_to_rounding() {
    let spread = uniform_values(2000, -700.0, 700.0, 1).into_iter().map(f64::exp);
    let edges = [0.75, 1.0, 1.5, f64::MIN_POSITIVE].into_iter().flat_map(|x: f64| [x, x.next_up()]);
    for x in spread.chain(uniform_values(2000, 0.5, 2.0, 2)).chain(edges).chain([1.5f64.next_down()]) {
        for simd in Supported::all() {
            for (value, exact) in simd.run(Functions(x)).into_iter().zip([x.ln(), 1.0 / x.sqrt()]) {
                assert!((value - exact).abs() <= 3.0 * f64::EPSILON * exact.abs(), "{simd:?} at {x}: {value} {exact}");
            }
        }
    }
}

#[test]
fn high_orders_reach_rounding_error_with_every_instruction_set() -> Result<(), Error> {
    // Orders that rise and fall make each translation both lengthen and shorten an expansion.
    let orders = Orders::by_level(vec![0, 3, 38, 41, 37, 40])?;
    for dimensions in [2, 3] {
        let particles = Particles::new(Distribution::Plummer.points(dimensions, 120, 3)?);
        let charges = uniform_values(120, -1.0, 1.0, 4);
        let tree = Tree::new(&particles, TreeOptions::new(12))?;
        let lists = Lists::new(&tree, ListOptions { well_sep_is_n_away: 2, ..ListOptions::default() })?;
        let problem = Problem {
            particles: &particles,
            charges: &charges,
            gradient: true,
            clock: Clock::Wall,
            stop: Stop::never(),
        };
        for (simd, gradient) in Supported::all().into_iter().flat_map(|simd| [(simd, false), (simd, true)]) {
            let field = Problem { gradient, ..problem }.solve_with(simd, &lists, &orders, Care::Checked)?;
            let error = sampled_error(&particles, &charges, &field.potentials, 120);
            assert!(error < 1e-13, "{simd:?} in {dimensions}D: {error:e}");
            assert!(
                field.accuracy.iter().all(|of| of.error < 1e-13),
                "{simd:?} in {dimensions}D: {:?}",
                field.accuracy
            );
        }
    }
    Ok(())
}
