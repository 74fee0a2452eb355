//! The early parts of the shipped benchmarks; `bench/equations/pfhub.py` runs them to their ends.
//! The expected values are those uploaded to PFHub (NIST and CHiMaD, public domain).

use sim::{BackendChoice, Case, Scenario};

use super::{assert_order, series};
use crate::support::{Result, Sandbox, assert_near, checkout, config, last_field};

fn started(name: &str, settings: &[&str]) -> Result<Case> {
    Ok(Scenario::load(config(name), settings)?.start(&*BackendChoice::Cpu.open()?)?)
}

fn final_value(name: &str, settings: &[&str], wanted: &str) -> Result<f64> {
    let mut case = started(name, settings)?;
    case.finish()?;
    series(&mut case, wanted)
}

#[test]
fn spinodal_decomposition_follows_memphis() -> Result {
    // At t = 1, 5, 10 and 20. The uploads part as coarsening goes on.
    let tolerances = [(1, 0.05), (5, 0.05), (10, 0.9), (20, 4.2)];
    for (name, steps_per_time, energies) in
        [("pfhub_1a", 20, [318.86, 316.42, 297.76, 209.2]), ("spinodal", 400, [318.84, 317.02, 304.08, 206.0])]
    {
        let mut case = started(name, &[])?;
        let start = case.diagnostics()?;
        assert!((start["mean_c"] - 0.502523).abs() < 1e-6, "{name}: {start:?}");
        for ((time, tolerance), expected) in tolerances.into_iter().zip(energies) {
            case.advance(time * steps_per_time - case.step())?;
            let found = case.diagnostics()?;
            assert!((found["free_energy"] - expected).abs() < tolerance, "{name} at t = {time}: {found:?}");
            assert!((found["mean_c"] - start["mean_c"]).abs() < 1e-14, "{name} at t = {time}: {found:?}");
        }
    }
    Ok(())
}

#[test]
fn ostwald_ripening_starts_as_in_moose_and_fenics() -> Result {
    let energy = final_value("pfhub_2a", &["time.end=1"], "free_energy")?;
    assert!((energy / 3485.0 - 1.0).abs() < 0.01, "F(1) = {energy}");
    Ok(())
}

#[test]
#[ignore = "takes over ten seconds"]
fn the_dendrite_grows_as_in_moose_and_ampe() -> Result {
    // By t = 300 the heat has not spread beyond this corner, which is a 25th of the benchmark's domain.
    let mut case = started("pfhub_3a", &["define.size=192", "time.end=300"])?;
    let enthalpy = series(&mut case, "enthalpy")?;
    case.finish()?;
    let found = case.diagnostics()?;
    assert!((found["enthalpy"] - enthalpy).abs() < 1e-12, "the enthalpy was {enthalpy}: {found:?}");
    for (solid_fraction, tip) in [(0.002763, 86.4), (0.002765, 84.0)] {
        assert!((found["solid_fraction"] / 25.0 / solid_fraction - 1.0).abs() < 0.03, "{found:?}");
        assert!((found["tip"] / tip - 1.0).abs() < 0.04, "{found:?}");
    }
    Ok(())
}

#[test]
fn the_variation_of_an_anisotropic_energy_is_the_published_equation() -> Result {
    let by_hand = [
        "define.theta = atan2(d_dy(phi), d_dx(phi))",
        "define.W = 1 + 0.05 * cos(4*theta)",
        "define.slope = diff(W, theta)",
        "equations.phi = (phi - coupling*U*(1 - phi^2)) * (1 - phi^2) \
           + d_dx(W^2*d_dx(phi) - W*slope*d_dy(phi)) + d_dy(W^2*d_dy(phi) + W*slope*d_dx(phi))",
    ];
    let tip =
        |settings: &[&str]| final_value("pfhub_3a", &[&["define.size=32", "time.end=5"], settings].concat(), "tip");
    let (derived, typed) = (tip(&[])?, tip(&by_hand)?);
    // The config drops the anisotropy where the gradient is below 1e-6.
    assert!((derived - typed).abs() < 1e-6 && typed > 12.0, "{derived} against {typed}");
    Ok(())
}

#[test]
fn the_manufactured_solution_has_the_errors_of_fipy() -> Result {
    for (spacing, published) in [(0.01, 6.752e-3), (0.005, 1.389e-3)] {
        let error = final_value("pfhub_7a", &[&format!("define.spacing={spacing}")], "error")?;
        assert!((error / published - 1.0).abs() < 0.01, "the error with spacing {spacing} is {error:e}");
    }
    Ok(())
}

#[test]
fn heat_in_a_cube_converges() -> Result {
    let error = |cells| final_value("heat", &[&format!("define.cells={cells}")], "error");
    assert_order([error(16)?, error(32)?], 2.0, "heat");
    Ok(())
}

#[test]
fn gray_scott_matches_a_plain_loop() -> Result {
    let mut case = started("gray_scott", &["grid.cells=[37, 29]"])?;
    let (mut u, mut v) = (case.field("u")?, case.field("v")?);
    let laplace = |w: &ndarray::ArrayD<f64>| {
        ndarray::ArrayD::from_shape_fn(w.shape(), |at| {
            let (j, i) = (at[0], at[1]);
            (w[[j, (i + 1) % 37]] + w[[j, (i + 36) % 37]] - 2.0 * w[[j, i]]) * (37.0_f64 / 2.5).powi(2)
                + (w[[(j + 1) % 29, i]] + w[[(j + 28) % 29, i]] - 2.0 * w[[j, i]]) * (29.0_f64 / 2.5).powi(2)
        })
    };
    for _ in 0..100 {
        let reaction = &u * &v * &v;
        (u, v) = (
            &u + 2e-5 * laplace(&u) - &reaction + 0.037 * (1.0 - &u),
            &v + 1e-5 * laplace(&v) + &reaction - 0.097 * &v,
        );
    }
    case.advance(100)?;
    let worst = (case.field("v")? - &v).fold(0.0, |worst: f64, difference| worst.max(difference.abs()));
    assert!(worst < 1e-13 && v.iter().any(|&v| v > 0.2), "they differ by {worst:e}");
    Ok(())
}

/// Runs a config against its group in the reference data, and returns the evaluations of its rates.
fn assert_as_stored(name: &str, energy_tolerance: f64, field_tolerance: f64) -> Result<u64> {
    let (sandbox, stored) = (Sandbox::new(), sim_store::Reader::open(checkout("tests/data/equations/pfhub.h5"))?);
    let report =
        sandbox.sim(&["run", &config(name), "--out=out", "--backend=cpu", "--threads=1", "--json"]).succeeds().json();
    let (output, stored) = (sandbox.output("out"), |dataset| stored.values::<f64>(&format!("{name}/{dataset}")));
    let [times, energies, means] = ["time", "free_energy", "mean_c"].map(|series| output.diagnostic(series));
    let (times, energies, means) = (times?, energies?, means?);
    for (time, expected) in stored("time")?.into_iter().zip(stored("free_energy")?) {
        let row = times.iter().position(|&own| own == time).ok_or("no diagnostics at that time")?;
        assert_near(&format!("the energy at t = {time}"), energies[row], expected, energy_tolerance);
        assert_near("the mean", means[row], means[0], 1e-12);
    }
    let (found, expected) = (last_field(&output, "c"), stored("c")?);
    let squares = found.iter().zip(&expected).map(|(found, expected)| (found - expected).powi(2)).sum::<f64>();
    let inside = expected.iter().filter(|&&c| c != 0.0).count();
    assert_near("the RMS error of c", (squares / inside as f64).sqrt(), 0.0, field_tolerance);
    Ok(report["rate_evaluations"].as_u64().ok_or("no count")?)
}

#[test]
fn spinodal_decomposition_in_a_t_is_as_stored() -> Result {
    assert_as_stored("solve_pfhub_1c", 0.01, 1e-3).map(drop)
}

#[test]
#[ignore = "takes over ten seconds"]
fn late_coarsening_under_error_control_is_as_stored() -> Result {
    let evaluations = assert_as_stored("solve_pfhub_1b", 0.02, 5e-4)?;
    assert!(evaluations < 160_000, "it took {evaluations} evaluations");
    Ok(())
}
