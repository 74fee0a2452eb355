//! The shipped problems against exact and fine-grid solutions, and against the errors that a separate implementation of
//! the scheme measured.

use ndarray::{Array1, ArrayD, Axis};
use sim::Case;

use super::{WEIGHTS, data, wavy_map};
use crate::support::{Result, assert_near, finished, max_abs, started};

/// Frames would shorten some steps, and so change the errors.
fn solved(name: &str, weights: &str, changes: &[&str]) -> Result<Case> {
    finished(&format!("euler_{name}"), &[&["output={}", &format!("euler.weights='{weights}'")], changes].concat())
}

#[track_caller]
fn assert_error(what: &str, difference: &ArrayD<f64>, expected: f64) {
    assert_near(what, difference.abs().mean().unwrap_or(f64::NAN), expected, 0.01 * expected);
}

fn assert_conserved(before: &mut Case, after: &mut Case, totals: &[&str]) -> Result {
    let (before, after) = (before.diagnostics()?, after.diagnostics()?);
    totals
        .iter()
        .for_each(|&total| assert_near(total, after[total], before[total], 1e-13 * before[total].abs().max(1.0)));
    Ok(())
}

#[test]
fn riemann_problems_have_the_known_errors() -> Result {
    for (name, steps, errors) in [
        ("sod", Some(174), [3.076e-3, 2.471e-3]),
        ("lax", Some(245), [9.969e-3, 7.813e-3]),
        ("einfeldt_123", Some(165), [5.235e-3, 4.259e-3]),
        // The separate implementation keeps a first step at a CFL number of 1.5, and gets 1.064e-3 and 9.223e-4.
        ("leblanc", None, [9.703e-4, 7.962e-4]),
    ] {
        let exact = data("solutions")?.read::<f64>(&format!("{name}/primitive"))?.index_axis_move(Axis(0), 0);
        for (weights, error) in WEIGHTS.into_iter().zip(errors) {
            let mut case = solved(name, weights, &[])?;
            assert_error(&format!("the error of {name} with {weights}"), &(case.field("density")? - &exact), error);
            assert!(weights == "z" || steps.is_none_or(|steps| steps == case.step()), "{name}: {} steps", case.step());
        }
    }
    Ok(())
}

#[test]
fn the_hybrid_flux_loses_nothing_at_shocks() -> Result {
    let density = |name| -> Result<_> { Ok(solved(name, "z", &["euler.flux='hybrid'"])?.field("density")?) };
    for (name, error) in [("sod", 2.496e-3), ("lax", 7.804e-3), ("einfeldt_123", 4.511e-3)] {
        let exact = data("solutions")?.read::<f64>(&format!("{name}/primitive"))?.index_axis_move(Axis(0), 0);
        assert_error(name, &(density(name)? - exact), error);
    }
    let fine = data("solutions")?.values::<f64>("shu_osher/density")?;
    let means: Array1<f64> =
        fine.chunks(fine.len() / 400).map(|cells| cells.iter().sum::<f64>() / cells.len() as f64).collect();
    assert_error("shu_osher", &(density("shu_osher")? - means), 1.349e-2);
    Ok(())
}

#[test]
fn shock_interactions_are_near_the_fine_solutions() -> Result {
    for (name, errors) in [("shu_osher", [2.275e-2, 1.418e-2]), ("woodward_colella", [8.050e-2, 6.256e-2])] {
        let fine = data("solutions")?.values::<f64>(&format!("{name}/density"))?;
        let averaged: Array1<f64> = fine.chunks(4).map(|four| four.iter().sum::<f64>() / 4.0).collect();
        for (weights, error) in WEIGHTS.into_iter().zip(errors) {
            let difference = solved(name, weights, &[])?.field("density")? - &averaged;
            assert_error(&format!("the error of {name} with {weights}"), &difference, error);
        }
    }
    assert_conserved(
        &mut started("euler_woodward_colella", &[])?,
        &mut solved("woodward_colella", "js", &[])?,
        &["mass", "energy"],
    )
}

#[test]
fn a_smooth_wave_converges_at_fifth_order() -> Result {
    let tables = [[2.946e-4, 9.205e-6, 2.863e-7, 8.852e-9], [5.073e-5, 1.533e-6, 4.788e-8, 1.497e-9]];
    for (weights, errors) in WEIGHTS.into_iter().zip(tables) {
        for (cells, error) in [20, 40, 80, 160].into_iter().zip(errors) {
            let found = solved("density_wave", weights, &[&format!("define.cells={cells}")])?.diagnostics()?["error"];
            assert_near(&format!("the error on {cells} cells with {weights}"), found, error, 0.01 * error);
        }
    }
    Ok(())
}

fn check_vortex(cells: usize, uniform: [f64; 2], wavy: [f64; 2]) -> Result {
    let size = format!("define.cells={cells}");
    let map = wavy_map(0.05, &[-10.0; 2], &[10.0; 2]);
    // The known errors are means over points, not over volume.
    let exact_at_end = "initial.density='(1 - 0.4/2.8 * (5/(2*pi))^2 * exp(1 - (x - 0.25)^2 - (y - 0.25)^2))^2.5'";
    for (changes, errors) in [(vec![&*size], uniform), (vec![&*size, &map], wavy)] {
        let exact = started("euler_vortex", &[&changes[..], &[exact_at_end]].concat())?.field("density")?;
        for (weights, error) in WEIGHTS.into_iter().zip(errors) {
            let difference = solved("vortex", weights, &changes)?.field("density")? - &exact;
            assert_error(&format!("the error with {weights} and {changes:?}"), &difference, error);
        }
    }
    Ok(())
}

#[test]
#[ignore = "takes over ten seconds"]
fn the_vortex_has_the_known_errors_on_both_grids() -> Result {
    check_vortex(160, [9.422e-7, 4.779e-7], [2.551e-6, 1.552e-6])
}

#[test]
#[ignore = "takes half a minute"]
fn the_vortex_converges_at_fifth_order() -> Result {
    check_vortex(80, [1.716e-5, 7.815e-6], [2.695e-5, 1.204e-5])?;
    check_vortex(320, [1.960e-8, 1.268e-8], [5.313e-8, 6.417e-8])
}

#[test]
fn uniform_flow_stays_uniform_on_jittered_and_wavy_grids() -> Result {
    for changes in [vec![], vec![&*wavy_map(0.05, &[0.0; 3], &[1.0; 3])]] {
        let (mut before, mut after) =
            (started("euler_free_stream", &changes)?, finished("euler_free_stream", &changes)?);
        for name in super::state_names(3) {
            assert_near(name, max_abs(&(after.field(name)? - before.field(name)?)), 0.0, 1e-13);
        }
    }
    Ok(())
}

#[test]
fn four_shocks_stay_symmetric_about_the_diagonal() -> Result {
    let density = solved("riemann_2d", "js", &[])?.field("density")?;
    assert_near("the mean density", density.sum() / density.len() as f64, 0.89989, 1e-4);
    assert_near("the peak density", max_abs(&density), 1.7581, 1e-3);
    assert_near("the asymmetry", max_abs(&(&density - &density.t())), 0.0, 1e-9);
    Ok(())
}

#[test]
fn the_double_mach_reflection_has_its_shocks_in_place() -> Result {
    let density = solved("double_mach", "js", &[])?.field("density")?;
    assert_near("the mean density", density.sum() / density.len() as f64, 7.8585, 1e-3);
    assert_near("the peak density", max_abs(&density), 20.43, 0.1);
    for (row, expected) in [(0, 2.758), (59, 3.042)] {
        let shock = (0..240).rfind(|&i| density[[row, i]] > 4.7).ok_or("no shock")?;
        assert_near("the shock's position", (shock as f64 + 0.5) / 60.0, expected, 1.0 / 60.0);
    }
    Ok(())
}

#[test]
fn a_blast_on_a_wavy_grid_stays_positive_and_conserves_everything() -> Result {
    let (mut before, mut after) = (started("euler_blast_wavy", &[])?, solved("blast_wavy", "z", &[])?);
    assert_near("the charge", before.diagnostics()?["energy"], 0.5, 1e-6);
    assert_near("the peak density", max_abs(&after.field("density")?), 4.24, 0.02 * 4.24);
    assert_conserved(&mut before, &mut after, &["mass", "momentum_x", "momentum_y", "energy"])
}

fn check_taylor_green(weights: &str, energies: &[f64]) -> Result {
    let mut case = started("euler_taylor_green", &[&format!("euler.weights='{weights}'")])?;
    for &expected in energies {
        case.advance(250)?;
        let mean = case.diagnostics()?["kinetic_energy"] / std::f64::consts::TAU.powi(3);
        assert_near(&format!("the kinetic energy at t = {}", case.time()), mean, expected, 1e-7);
    }
    Ok(())
}

#[test]
fn the_taylor_green_vortex_loses_the_known_energy() -> Result {
    check_taylor_green("js", &[0.12470390])
}

#[test]
#[ignore = "takes half a minute"]
fn the_taylor_green_vortex_keeps_to_its_known_decay() -> Result {
    check_taylor_green("js", &[0.12470390, 0.12272128, 0.11533420, 0.10054948])?;
    check_taylor_green("z", &[0.12493156, 0.12437786, 0.12146554, 0.11349251])
}
