//! Gradients, tolerances and the solver's own check, against a plain direct sum at every target.

use std::f64::consts::PI;
use std::sync::atomic::AtomicBool;

use proptest::prelude::*;
use sim_fmm::laplace::{Field, Problem, Setting, Tolerance};
use sim_fmm::particles::{Distribution, uniform_values};
use sim_fmm::{Clock, Error, List, ListOptions, Lists, Orders, Particles, Points, Stop, Tree, TreeOptions};

use crate::{Result, seeded, standard_case};

fn problem<'a>(particles: &'a Particles, charges: &'a [f64]) -> Problem<'a> {
    Problem { particles, charges, gradient: true, clock: Clock::Wall, stop: Stop::never() }
}

fn within(problem: Problem, tolerance: f64, leaf_size: usize) -> Result<(Setting, Field)> {
    let plant = |_, _: &Orders| Tree::new(problem.particles, TreeOptions::new(leaf_size));
    problem.solve_within(Tolerance::new(tolerance)?, ListOptions::default(), plant)
}

/// The potential and the gradient at each target.
fn direct_sum(Problem { particles, charges, .. }: Problem) -> Vec<[f64; 4]> {
    let at = |target: &[f64; 3]| {
        let mut sums = [0.0; 4];
        for (source, charge) in particles.sources().iter().zip(charges).filter(|(source, _)| *source != target) {
            let [x, y, z] = [target[0] - source[0], target[1] - source[1], target[2] - source[2]];
            let r = (x * x + y * y + z * z).sqrt();
            let (kernel, derivative) = match particles.dimensions() {
                2 => (-r.ln() / (2.0 * PI), -1.0 / (2.0 * PI * r)),
                _ => (1.0 / (4.0 * PI * r), -1.0 / (4.0 * PI * r * r)),
            };
            let pull = charge * derivative / r;
            sums = [sums[0] + charge * kernel, sums[1] + pull * x, sums[2] + pull * y, sums[3] + pull * z];
        }
        sums
    };
    particles.targets().iter().map(at).collect()
}

/// The relative l2 errors of the potential and of the gradient.
fn errors(field: &Field, exact: &[[f64; 4]]) -> [f64; 2] {
    let gradients = field.gradients.as_ref().expect("it was asked for");
    let found = || field.potentials.iter().zip(gradients).map(|(&potential, &[x, y, z])| [potential, x, y, z]);
    [0..1, 1..4].map(|columns| {
        let pairs = || found().zip(exact).flat_map(|(found, exact)| columns.clone().map(move |c| (found[c], exact[c])));
        pairs().map(|(found, exact)| found - exact).fold(0.0, f64::hypot)
            / pairs().map(|pair| pair.1).fold(0.0, f64::hypot)
    })
}

fn points(dimensions: usize, positions: impl IntoIterator<Item = [f64; 3]>) -> Result<Points> {
    Points::new(dimensions, &positions.into_iter().flat_map(|x| x.into_iter().take(dimensions)).collect::<Vec<_>>())
}

/// Problems on which FMMs tend to miss their tolerance.
fn hard_cases(dimensions: usize, count: usize) -> Result<Vec<(&'static str, Particles, Vec<f64>)>> {
    let drawn = |distribution: Distribution, seed| distribution.points(dimensions, count, seed);
    let own = |positions: Vec<[f64; 3]>| points(dimensions, positions).map(Particles::new);
    let (cube, signed) = (drawn(Distribution::Uniform, 1)?, uniform_values(count, -1.0, 1.0, 2));
    let alternating = |count| (0..count).map(|index| if index % 2 == 0 { 1.0 } else { -1.0 }).collect::<Vec<_>>();

    // With an odd side the signs alternate along each axis, and with this one the ions sit in the corners of boxes.
    let side: usize = if dimensions == 2 { 33 } else { 9 };
    let ions = side.pow(dimensions as u32);
    let lattice = (0..ions).map(|index| [1, side, side * side].map(|stride| (index / stride % side) as f64));
    let clustered =
        cube.positions().iter().enumerate().map(|(index, x)| x.map(|x| 0.3 + x * 0.1f64.powi(index as i32 % 6)));
    let coincident = cube.positions().iter().map(|x| x.map(|x| (4.0 * x).round()));
    let mut cornered = cube.positions().to_vec();
    cornered[..3].copy_from_slice(&[[0.2501; 3], [0.0; 3], [1.0; 3]]);
    let one_heavy = signed.iter().enumerate().map(|(index, charge)| if index == 0 { 1.0 } else { 1e-6 * charge });
    let afar = drawn(Distribution::Uniform, 3)?.placed(1.0, [3.0; 3])?;
    Ok(vec![
        ("uniform", Particles::new(cube.clone()), signed.clone()),
        ("a star cluster", Particles::new(drawn(Distribution::Plummer, 4)?), vec![2e30; count]),
        ("a surface", Particles::new(drawn(Distribution::Sphere, 5)?), signed.clone()),
        ("nested clusters", own(clustered.collect())?, signed.clone()),
        ("rock salt", own(lattice.collect())?, alternating(ions)),
        ("coincident", own(coincident.collect())?, signed.clone()),
        ("one heavy charge in a corner", own(cornered)?, one_heavy.collect()),
        ("neutral, from afar", Particles::with_targets(cube, afar, None)?, alternating(count)),
    ])
}

fn assert_tolerances_are_met(count: usize, leaf_size: usize, tolerances: &[f64]) -> Result {
    for dimensions in [2, 3] {
        for (name, particles, charges) in hard_cases(dimensions, count)? {
            let problem = problem(&particles, &charges);
            let exact = direct_sum(problem);
            for &tolerance in tolerances {
                let (setting, field) = within(problem, tolerance, leaf_size)?;
                let case = format!("{name} in {dimensions}D at {tolerance:e}");
                assert!(setting.tree.levels() > 2, "{case} has no far field");
                let errors = errors(&field, &exact);
                assert!(errors.iter().all(|&error| error <= tolerance), "{case}: {errors:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn tolerances_are_met_on_hard_data() -> Result {
    assert_tolerances_are_met(800, 60, &[1e-3, 1e-7, 1e-12])
}

#[test]
#[ignore = "takes a minute"]
fn every_tolerance_is_met_on_more_hard_data() -> Result {
    assert_tolerances_are_met(5000, 80, &(3..=12).map(|digits| 0.1f64.powi(digits)).collect::<Vec<_>>())
}

#[test]
fn the_check_finds_errors_that_few_targets_hold() -> Result {
    for (dimensions, order) in [(2, 20), (3, 30)] {
        for (name, particles, charges) in hard_cases(dimensions, 2000)?.into_iter().skip(4).take(3) {
            let (problem, tree) = (problem(&particles, &charges), Tree::new(&particles, TreeOptions::new(60))?);
            let field = problem.solve(&Lists::new(&tree, ListOptions::default())?, &Orders::uniform(order))?;
            assert!(field.samples < particles.targets().len() / 5);
            for (error, estimate) in errors(&field, &direct_sum(problem)).into_iter().zip(&field.accuracy) {
                // A tolerance leaves a factor of two for this.
                assert!(
                    (estimate.error / error - 1.0).abs() < 0.3,
                    "{name} in {dimensions}D: {estimate:?} for {error:e}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn gradients_pass_through_every_list() -> Result {
    for dimensions in [2, 3] {
        let (particles, options, list_options) = standard_case(dimensions, 1000, 2)?;
        let charges = uniform_values(1000, -1.0, 1.0, 1);
        let tree = Tree::new(&particles, TreeOptions { max_particles_in_box: 10, ..options })?;
        let lists = Lists::new(&tree, list_options)?;
        for list in List::ALL {
            assert!((0..tree.nodes().len() as u32).any(|id| !lists.get(id, list).is_empty()), "no {}", list.name());
        }
        let problem = problem(&particles, &charges);
        let errors = errors(&problem.solve(&lists, &Orders::by_level(vec![0, 1, 21, 23, 22])?)?, &direct_sum(problem));
        // Each order gains half a digit, and a gradient loses one.
        assert!(errors.iter().all(|&error| error < 1e-9), "{dimensions}D: {errors:?}");
    }
    Ok(())
}

#[test]
fn fields_have_the_same_bits_on_any_threads() -> Result {
    let (particles, charges) =
        (Particles::new(Distribution::Plummer.points(3, 4000, 1)?), uniform_values(4000, -1.0, 1.0, 2));
    // The larger leaves are cut into tiles.
    for leaf_size in [40, 1500] {
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads start");
            let (_, field) = pool.install(|| within(problem(&particles, &charges), 1e-5, leaf_size))?;
            Ok::<_, Error>(Field { seconds: [0.0; 8], ..field })
        };
        let alone = on(1)?;
        assert!(alone == on(5)?);
        assert!(errors(&alone, &direct_sum(problem(&particles, &charges))).iter().all(|&error| error < 1e-5));
    }
    Ok(())
}

#[test]
fn cancelling_charges_are_summed_directly_or_refused() -> Result {
    // Inside a ring of equal charges the gradient is zero, and a stray charge adds its own.
    let ring = || (0..400).map(|index| (f64::from(index) * PI / 200.0).sin_cos()).map(|(x, y)| [2.0 * x, 2.0 * y, 0.0]);
    let inside = Distribution::Uniform.points(2, 300, 1)?;
    let particles = Particles::with_targets(points(2, ring().chain([[5.0, 0.0, 0.0]]))?, inside, None)?;
    let solve = |stray, tolerance| within(problem(&particles, &[vec![1.0; 400], vec![stray]].concat()), tolerance, 20);

    let (setting, field) = solve(0.0, 1e-6)?;
    assert!(setting.tree.levels() == 1 && field.accuracy[1].vanishes() && !field.accuracy[0].vanishes());
    assert!(field.gradients.iter().flatten().flatten().all(|component| component.abs() < 1e-13));

    let (_, field) = solve(1e-6, 1e-6)?;
    for (target, gradient) in particles.targets().iter().zip(field.gradients.iter().flatten()) {
        let exact = 1e-6 * (5.0 - target[0]) / (2.0 * PI * ((5.0 - target[0]).powi(2) + target[1].powi(2)));
        assert!((gradient[0] / exact - 1.0).abs() < 1e-5, "{gradient:?} for {exact:e}");
    }
    let refusal = solve(1e-6, 1e-12).map(drop);
    assert!(matches!(&refusal, Err(Error::Failed(text)) if text.contains("direct sum of the gradient")), "{refusal:?}");
    Ok(())
}

#[test]
fn a_stopped_or_overflowing_solver_returns_no_field() -> Result {
    let particles = Particles::new(Points::new(3, &[0.0, 0.0, 0.0, 1e-120, 0.0, 0.0, 1.0, 1.0, 1.0])?);
    let (problem, stop) = (problem(&particles, &[1.0; 3]), AtomicBool::new(true));
    assert!(matches!(within(Problem { stop: Stop(&stop), ..problem }, 1e-6, 9), Err(Error::Stopped)));
    assert!(matches!(within(problem, 1e-6, 9), Err(Error::Failed(text)) if text.contains("target 1 is not finite")));
    Ok(())
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn any_units_and_leaf_size_meet_the_tolerance(
        dimensions in 2usize..4,
        (count, leaf_size) in (2usize..400, 8usize..60),
        (length, charge, digits) in (-60i32..60, -80i32..80, 2i32..9),
        (has_targets, seed) in (any::<bool>(), 0u64..1000),
    ) {
        let drawn = |seed| Distribution::Plummer.points(dimensions, count, seed)?.placed(10f64.powi(length), [0.0; 3]);
        let sources = drawn(seed)?;
        let particles = if has_targets { Particles::with_targets(sources, drawn(seed + 1)?, None)? } else { Particles::new(sources) };
        let charges = uniform_values(count, -10f64.powi(charge), 10f64.powi(charge), seed);
        let (problem, tolerance) = (problem(&particles, &charges), 0.1f64.powi(digits));
        let errors = errors(&within(problem, tolerance, leaf_size)?.1, &direct_sum(problem));
        prop_assert!(errors.iter().all(|&error| error <= tolerance), "{errors:?}");
    }
}
