//! The shipped scenarios, against a separate implementation and against outside truth.

use std::f64::consts::PI;

use ndarray::ArrayD;
use sim::{Case, Scenario};

use crate::support::{self, Result, assert_near, backends, checkout, config, max_abs};

fn stored(dataset: &str) -> Result<ArrayD<f64>> {
    Ok(sim_store::Reader::open(checkout("tests/data/equations/steady.h5"))?.read(dataset)?)
}

fn interpreted(name: &str, changes: &[&str]) -> Result<Case> {
    Ok(Scenario::load(config(name), changes)?.start(backends().next().ok_or("no reference backend")?)?)
}

fn assert_as_stored(case: &mut Case, name: &str, field: &str, tolerance: f64) -> Result {
    let expected = stored(&format!("{name}/{field}"))?;
    let error = max_abs(&(case.field(field)? - &expected)) / max_abs(&expected);
    assert_near(&format!("the error of {field} in {name}"), error, 0.0, tolerance);
    Ok(())
}

#[test]
fn each_steady_scenario_is_as_stored_within_its_cycles_and_near_the_truth() -> Result {
    for (name, fields, tolerance, most_cycles, (diagnostic, truth, within)) in [
        ("solve_poisson", &["u"][..], 1e-6, 13, ("error", 0.0, 2.7e-4)),
        ("solve_composite", &["u"], 1e-6, 17, ("conductivity", 1.8577, 2e-3)),
        ("solve_cooled_sphere", &["u"], 1e-6, 22, ("error", 0.0, 1.9e-4)),
        ("solve_double_layer", &["u"], 1e-6, 32, ("error", 0.0, 4.7e-3)),
        ("solve_eshelby", &["u", "v"], 1e-5, 36, ("strain", 0.008824, 3.1e-5)),
        ("solve_beam", &["u", "v"], 1e-5, 60, ("curvature", 1.0, 0.013)),
    ] {
        let mut case = interpreted(name, &[])?;
        fields.iter().try_for_each(|field| assert_as_stored(&mut case, name, field, tolerance))?;
        assert!(case.solver_cycles().is_some_and(|cycles| cycles <= most_cycles), "{name}: {:?}", case.solver_cycles());
        assert_near(&format!("{diagnostic} in {name}"), case.diagnostics()?[diagnostic], truth, within);
    }
    let volume = interpreted("solve_cooled_sphere", &[])?.diagnostics()?["volume"];
    assert_near("the sphere's volume", volume, 4.0 * PI / 3.0, 1e-14);
    Ok(())
}

/// Ghia, Ghia and Shin, J. Comput. Phys. 48 (1982) 387: u on the line x = 1/2, and v on y = 1/2.
#[test]
#[ignore = "takes ten thousand solves"]
fn the_cavity_is_as_stored_and_as_published() -> Result {
    let mut case = support::finished("solve_cavity", &[])?;
    for (field, tolerance) in [("u", 1e-4), ("v", 1e-4), ("p", 1e-3)] {
        assert_as_stored(&mut case, "solve_cavity", field, tolerance)?;
    }
    assert!(case.solver_cycles() <= Some(3 * (3 * case.step() + 1)), "{:?} cycles", case.solver_cycles());
    let (u, v) = (case.field("u")?, case.field("v")?.reversed_axes());
    let on_centre_line = |values: &ArrayD<f64>, place: f64| {
        let (cell, share) = ((place * 64.0 - 0.5) as usize, (place * 64.0 - 0.5).fract());
        let at = |cell: usize| (values[[cell, 31]] + values[[cell, 32]]) / 2.0;
        at(cell) * (1.0 - share) + at(cell + 1) * share
    };
    for (y, expected) in
        [(0.0547, -0.03717), (0.2813, -0.15662), (0.4531, -0.2109), (0.7344, 0.00332), (0.9531, 0.68717)]
    {
        assert_near(&format!("u at y = {y}"), on_centre_line(&u, y), expected, 0.0035);
    }
    for (x, expected) in [(0.0625, 0.09233), (0.2344, 0.17527), (0.5, 0.05454), (0.8047, -0.24533), (0.9531, -0.08864)]
    {
        assert_near(&format!("v at x = {x}"), on_centre_line(&v, x), expected, 0.009);
    }
    Ok(())
}

fn assert_energies_of_6a_until(last: f64) -> Result<Case> {
    let mut case = support::started("solve_pfhub_6a", &[])?;
    let mean = case.diagnostics()?["mean_c"];
    let rows = stored("solve_pfhub_6a/time")?.into_iter().zip(stored("solve_pfhub_6a/free_energy")?);
    for (time, energy) in rows.filter(|&(time, _)| time <= last) {
        while case.time() < time {
            case.advance(1)?;
        }
        let found = case.diagnostics()?;
        assert_near(&format!("the energy at t = {time}"), found["free_energy"], energy, 0.02);
        assert_near("the mean", found["mean_c"], mean, 1e-12);
    }
    Ok(case)
}

#[test]
fn a_charged_mixture_starts_to_separate_as_stored() -> Result {
    assert_energies_of_6a_until(10.0).map(drop)
}

#[test]
#[ignore = "takes a thousand solves"]
fn a_charged_mixture_ends_as_stored() -> Result {
    let difference = assert_energies_of_6a_until(400.0)?.field("c")? - stored("solve_pfhub_6a/c")?;
    assert_near("the RMS error of c", difference.pow2().mean().ok_or("no cells")?.sqrt(), 0.0, 1e-3);
    Ok(())
}

#[test]
#[ignore = "takes 1500 solves"]
fn a_channel_has_the_pressure_of_poiseuille_and_of_its_depth() -> Result {
    let found = support::finished("solve_pfhub_5a", &[])?.diagnostics()?;
    assert_near("the slope along the channel", found["slope_x"], -0.002, 2e-5);
    assert_near("the slope across it", found["slope_y"], -0.1, 1e-7);
    Ok(())
}

/// In an infinite crystal, a round misfit of the profile h has the energy ⟨B⟩/2 × ∫h², where B(n) is the energy of a plate
/// with the normal n. Khachaturyan, Theory of Structural Transformations in Solids (1983), chapter 8. Free sides release
/// a part that goes with the share of the area.
#[test]
fn a_round_precipitate_has_the_elastic_energy_of_khachaturyan() -> Result {
    let (c11, c12, c44, misfit) = (250.0, 150.0, 100.0, 0.005_f64);
    let plate = |angle: f64| {
        let (y, x) = angle.sin_cos();
        let (xx, yy, xy) = (c11 * x * x + c44 * y * y, c11 * y * y + c44 * x * x, (c12 + c44) * x * y);
        let compliance = (yy * x * x + xx * y * y - 2.0 * xy * x * y) / (xx * yy - xy * xy);
        misfit.powi(2) * (c11 + c12) * (2.0 - (c11 + c12) * compliance)
    };
    let mean = (0..90).map(|degree| plate(f64::from(degree).to_radians())).sum::<f64>() / 90.0;
    let changes = ["define.size = 128", "define.radius = 10", "diagnostics.squares = 4 * integral(share^2)"];
    let found = interpreted("solve_pfhub_4a", &changes)?.diagnostics()?;
    assert_near("the energy over the exact one", found["elastic_energy"] / (mean / 2.0 * found["squares"]), 1.0, 0.03);
    Ok(())
}
