//! The scenarios `configs/flow_…` at their full length.

use super::assert_within;
use crate::support::{Result, finished, max_abs, started};

/// A separate implementation of the scheme gives these figures. No outside result was compared.
#[test]
fn the_forward_step_has_its_known_force_and_densities() -> Result {
    let mut case = finished("flow_forward_step", &[])?;
    let series = case.diagnostics()?;
    assert_within("the force", series["force_x_step"], 2.258, 0.01);
    assert_within("the least density", series["min_density"], 0.656, 0.01);
    assert_within("the greatest density", max_abs(&case.field("density")?), 6.51, 0.01);
    assert_eq!(case.field("solid")?.sum(), 768.0);
    Ok(())
}

/// On a fitted grid of 48 by 96 cells the shock stands off by 0.685.
#[test]
#[ignore = "takes some seconds"]
fn the_bow_shock_has_its_place_and_the_pitot_pressure() -> Result {
    let pressure = finished("flow_bow_shock", &[])?.field("pressure")?;
    let cell = (0..44).find(|&cell| pressure[[0, cell]] > 5.667).ok_or("no shock")?;
    let (before, behind) = (pressure[[0, cell - 1]], pressure[[0, cell]]);
    assert_within(
        "the stand-off",
        1.0 - 0.05 * (cell as f64 - 0.5 + (5.667 - before) / (behind - before)),
        0.700,
        0.01,
    );
    assert_within("the greatest pressure", max_abs(&pressure), 12.06, 0.01);
    Ok(())
}

/// The similarity equations give 0.664 and 1.678.
#[test]
#[ignore = "takes some seconds"]
fn the_flat_plate_has_the_friction_and_the_temperature_of_its_boundary_layer() -> Result {
    let mut case = finished("flow_flat_plate", &[])?;
    let (speed, temperature) = (case.field("velocity_x")?[[0, 44]], case.field("temperature")?[[0, 44]]);
    let height = 0.4 * (4.5_f64 / 80.0).sinh() / 4.5_f64.sinh();
    assert_within("the friction", 2e-5 * temperature * speed / height * 0.79e5_f64.sqrt(), 0.656, 0.01);
    assert_within("the wall's temperature", temperature, 1.678, 0.01);
    Ok(())
}

/// The benchmark has 5.58, without sound and with a channel of full length.
#[test]
#[ignore = "takes some seconds"]
fn the_cylinder_in_a_channel_has_its_known_drag() -> Result {
    let (mut case, mut drags) = (started("flow_channel_cylinder", &[])?, Vec::new());
    while !case.is_finished() {
        case.advance(10)?;
        drags.extend(
            (case.time() > 3.0).then(|| case.diagnostics()).transpose()?.map(|series| series["force_x_cylinder"]),
        );
    }
    assert_within("the drag coefficient", drags.iter().sum::<f64>() / drags.len() as f64 / 0.002, 5.93, 0.02);
    Ok(())
}

/// The energies are those of a separate implementation at the same resolution.
#[test]
#[ignore = "takes a minute"]
fn both_taylor_green_vortices_lose_the_known_energy() -> Result {
    for (name, end, energy) in [("flow_taylor_green", 8, 0.09247), ("flow_taylor_green_supersonic", 14, 0.0530)] {
        let series = finished(name, &[&format!("time.end={end}")])?.diagnostics()?;
        assert_within(name, series["mean_kinetic_energy"], energy, 0.01);
    }
    Ok(())
}
