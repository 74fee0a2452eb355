//! The Laplace FMM against a plain direct sum.

use std::f64::consts::PI;

use sim_fmm::particles::{Distribution, uniform_values};
use sim_fmm::{Clock, ListOptions, Lists, MAX_LEVEL, Orders, Particles, Points, Tree, TreeOptions, laplace};

use crate::{Result, standard_case};

fn direct_sum(particles: &Particles, charges: &[f64]) -> Vec<f64> {
    let kernel = |x: &[f64; 3], y: &[f64; 3]| match (0..3).map(|axis| (x[axis] - y[axis]).powi(2)).sum::<f64>().sqrt() {
        0.0 => 0.0,
        distance if particles.dimensions() == 3 => 1.0 / (4.0 * PI * distance),
        distance => -distance.ln() / (2.0 * PI),
    };
    let at =
        |target| particles.sources().iter().zip(charges).map(|(source, charge)| charge * kernel(target, source)).sum();
    particles.targets().iter().map(at).collect()
}

fn relative_error(values: &[f64], exact: &[f64]) -> f64 {
    values.iter().zip(exact).map(|(value, exact)| value - exact).fold(0.0, f64::hypot)
        / exact.iter().copied().fold(0.0, f64::hypot)
}

fn potentials(
    particles: &Particles,
    tree: &Tree,
    lists: ListOptions,
    order: usize,
    charges: &[f64],
) -> Result<Vec<f64>> {
    Ok(laplace::solve(particles, &Lists::new(tree, lists)?, &Orders::uniform(order), charges, Clock::Wall)?.potentials)
}

#[test]
fn errors_fall_with_the_order_as_an_independent_implementation_found() -> Result {
    let table: [(usize, usize, &[f64]); 4] = [
        (2, 1, &[1.7e-3, 1.4e-4, 5.4e-7, 5.4e-9, 6.4e-11]),
        (2, 2, &[1.8e-4, 9.2e-6, 2.1e-8, 1.4e-10, 1.4e-12]),
        (3, 1, &[1.1e-3, 1.2e-4, 1.3e-6, 3.5e-8]),
        (3, 2, &[1.5e-4, 1.0e-5, 1.1e-7, 2.0e-9]),
    ];
    let charges = uniform_values(2000, -1.0, 1.0, 1);
    for (dimensions, away, expected) in table {
        let (particles, options, lists) = standard_case(dimensions, 2000, away)?;
        let tree = Tree::new(&particles, options)?;
        let exact = direct_sum(&particles, &charges);
        for (order, expected) in [3, 5, 10, 15, 20].into_iter().zip(expected) {
            let potentials = potentials(&particles, &tree, lists, order, &charges)?;
            let error = relative_error(&potentials, &exact);
            // Each figure of the table is one sample of other random points, hence the factor.
            assert!(error < 5.0 * expected, "{dimensions}D, n = {away}, p = {order}: {error:e}, not {expected:e}");
            let sampled = laplace::sampled_error(&particles, &charges, &potentials, 2000);
            assert!((sampled / error - 1.0).abs() < 0.01, "the solver's own check says {sampled:e}, not {error:e}");
        }
    }
    Ok(())
}

#[test]
fn clusters_and_scales_far_from_one_lose_no_accuracy() -> Result {
    for dimensions in [2, 3] {
        for (scale, cluster) in [(1.0, 1e-6), (1.0, 1e-11), (1.0, 1e-15), (1e-60, 1e-3), (1e60, 1e-3)] {
            let wide = Distribution::Normal.points(dimensions, 100, 1)?;
            let tight = Distribution::Normal.points(dimensions, 400, 2)?.placed(cluster, [0.3, -0.7, 0.2])?;
            let both = wide.positions().iter().chain(tight.positions()).flat_map(|point| &point[..dimensions]);
            let particles = Particles::new(Points::new(dimensions, &both.map(|x| scale * x).collect::<Vec<_>>())?);
            let charges = uniform_values(500, -1.0, 1.0, 3);
            let tree = Tree::new(&particles, TreeOptions::new(10))?;
            let potentials = potentials(&particles, &tree, ListOptions::default(), 20, &charges)?;
            let error = relative_error(&potentials, &direct_sum(&particles, &charges));
            assert!(error < 1e-8, "{dimensions}D, a cluster of {cluster:e} at scale {scale:e}: {error:e}");
        }
    }
    Ok(())
}

#[test]
fn coincident_points_fill_one_leaf_and_do_not_act_on_each_other() -> Result {
    for (coincident, others) in [(1, 0), (100, 0), (100, 1)] {
        let coordinates = [[0.5, 2.0, -1.0].repeat(coincident), [2.5, 2.0, -1.0].repeat(others)].concat();
        let particles = Particles::new(Points::new(3, &coordinates)?);
        let charges = vec![1.0; coincident + others];
        let tree = Tree::new(&particles, TreeOptions::new(30))?;
        assert!(tree.levels() <= MAX_LEVEL + 1);
        assert!(tree.nodes().iter().any(|node| node.sources().len() == coincident));
        let potentials = potentials(&particles, &tree, ListOptions::default(), 40, &charges)?;
        for (potential, exact) in potentials.iter().zip(direct_sum(&particles, &charges)) {
            assert!((potential - exact).abs() <= 1e-9 * exact, "{potential} for {exact}");
        }
    }
    Ok(())
}
