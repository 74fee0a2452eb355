//! `[diagnostics]` in the built-in models, against their own series and their fields.

use std::collections::BTreeMap;

use sim::{BackendChoice, Case, Scenario};

use crate::support::{Result, config};

fn after_three_steps(name: &str, settings: &[&str]) -> Result<(Case, BTreeMap<String, f64>)> {
    let mut case = Scenario::load(config(name), settings)?.start(&*BackendChoice::Reference.open()?)?;
    case.advance(3)?;
    let diagnostics = case.diagnostics()?;
    Ok((case, diagnostics))
}

#[test]
fn derived_quantities_and_stencils_are_known_in_a_shock_tube() -> Result {
    let series = "diagnostics = { thinnest = 'min(density)', fastest = 'max(velocity_x)', clock = 't', \
                  drop = 'integral(d_dx(pressure))', middle = 'mean(x)' }";
    let (mut case, found) = after_three_steps("euler_sod", &[series])?;
    assert_eq!(found["thinnest"], case.field("density")?.fold(f64::INFINITY, |least, &value| least.min(value)));
    assert_eq!(found["fastest"], case.field("velocity_x")?.fold(0.0, |most: f64, &value| most.max(value)));
    assert_eq!(found["clock"], case.time());
    assert!((found["drop"] + 0.9).abs() < 1e-14 && (found["middle"] - 0.5).abs() < 1e-15, "{found:?}");
    Ok(())
}

#[test]
fn a_curvilinear_grid_weighs_its_cells_and_refuses_stencils() -> Result {
    let series = "diagnostics = { matter = 'integral(density)', average = 'mean(density)', area = 'integral(1)' }";
    let (_, found) = after_three_steps("euler_vortex_wavy", &["grid.cells=[37, 29]", series])?;
    assert!((found["matter"] / found["mass"] - 1.0).abs() < 1e-14 && (found["area"] - 400.0).abs() < 1e-9, "{found:?}");
    assert!((found["average"] * found["area"] / found["mass"] - 1.0).abs() < 1e-14, "{found:?}");

    let refusal = after_three_steps("euler_vortex_wavy", &["diagnostics.a=max(d_dx(density))"]).err();
    assert!(refusal.is_some_and(|error| error.to_string().contains("need a uniform grid")));
    Ok(())
}

#[test]
fn phases_and_compositions_are_known_in_the_phase_field_model() -> Result {
    let series = "diagnostics = { solid = 'mean(phi_left)', richest = 'max(c_solute)', edge = 'integral(norm(grad(phi_liquid)))' }";
    let (mut case, found) = after_three_steps("phasefield_31", &["grid.cells=[320, 24]", series])?;
    assert!((found["solid"] - found["fraction_left"]).abs() < 1e-15, "{found:?}");
    assert!((found["richest"] - case.field("c_solute")?.fold(0.0, |most: f64, &value| most.max(value))).abs() < 1e-15);
    // Two half circles of radius 10, which are still jagged.
    assert!((found["edge"] / (20.0 * std::f64::consts::PI) - 1.0).abs() < 0.15, "{found:?}");
    Ok(())
}
