//! What the scheme keeps to rounding.

use super::small_case;
use crate::support::inline::{at_end, finished, started};
use crate::support::{Result, assert_near, max_abs};

const JITTERED: &str = "
model = 'euler'
grid = { cells = [7, 6, 5], spacing = 1, map = ['x + 0.2 * uniform()', 'y + 0.2 * uniform()', 'z + 0.2 * uniform()'] }
time = { cfl = 0.5, steps = 2 }
boundary = { x = { kind = 'inflow', density = 1, velocity_x = 0.5, velocity_y = -0.3, velocity_z = 0.2, pressure = 1 }, y = 'periodic', z = 'periodic' }
euler = { viscosity = 0.1, flux = 'hybrid' }
initial = { density = 1, velocity_x = 0.5, velocity_y = -0.3, velocity_z = 0.2, pressure = 1 }
";

const BOX: &str = "
model = 'euler'
grid = { cells = [15, 13], upper = [1, 1], map = ['x + 0.02 * sin(6*x + 1) * sin(6*y)', 'y + 0.02 * sin(6*x) * sin(6*y + 1)'] }
time = { cfl = 0.5, steps = 12 }
boundary = { x = 'no_slip_wall', y = 'no_slip_wall' }
initial = { density = '1 + uniform()', velocity_x = 'uniform() - 0.5', pressure = '1 + uniform()', dye = 'x > 0.4', even = 0.3 }

[euler]
viscosity = '0.01 * temperature'
flux = 'hybrid'
tracers = ['dye', 'even']
bodies = [{ name = 'stone', distance = 'sqrt((x - 0.45)^2 + (y - 0.5)^2) - 0.2' }]
";

/// At the inflows the flux is WENO's, and a low enough threshold lets rounding blend the two.
#[test]
fn uniform_flow_stays_uniform_on_a_jittered_grid_with_any_blend() -> Result {
    for threshold in ["euler.shock_threshold=1e-3", "euler.shock_threshold=1e-17"] {
        let drift = "max(abs(density - 1) + abs(velocity_x - 0.5) + abs(velocity_y + 0.3) + abs(pressure - 1))";
        assert_near(threshold, at_end(JITTERED, &[threshold], drift)?, 0.0, 1e-13);
    }
    Ok(())
}

#[test]
fn gas_stays_at_rest_around_a_body_on_a_wavy_grid() -> Result {
    for viscosity in ["euler.viscosity=0", "euler.viscosity=0.01"] {
        let settings = [viscosity, "initial={density=1.3, pressure=0.7}", "boundary={x='slip_wall', y='slip_wall'}"];
        assert_near(viscosity, at_end(BOX, &settings, "max(mach + abs(pressure - 0.7))")?, 0.0, 1e-13);
    }
    Ok(())
}

#[test]
fn adiabatic_walls_and_bodies_keep_mass_energy_and_tracers() -> Result {
    for limiter in ["euler.positivity_limiter=false", "euler.positivity_limiter=true"] {
        let mut case = started(BOX, &[limiter])?;
        let before = case.diagnostics()?;
        case.finish()?;
        let after = case.diagnostics()?;
        for name in ["mass", "energy", "mass_dye"] {
            assert_near(name, after[name], before[name], 1e-13);
        }
        assert!(after["kinetic_energy"] != before["kinetic_energy"]);
        assert_near("a constant tracer", max_abs(&(case.field("even")? - 0.3)), 0.0, 1e-13);
    }
    Ok(())
}

/// Two streams that part along cold walls leave a near vacuum, in which the limiter acts on the walls' own faces.
#[test]
fn the_limiter_lets_no_mass_through_a_no_slip_wall() -> Result {
    let config = "
        model = 'euler'
        grid = { cells = [24], upper = [1] }
        time = { cfl = 0.5, steps = 40 }
        boundary.x = { kind = 'no_slip_wall', temperature = 0.01 }
        euler = { viscosity = 1e-5, positivity_limiter = true, weights = 'z' }
        initial = { density = 1, velocity_x = 'if(x < 0.5, 9, -9)', pressure = 0.1 }
    ";
    assert_near("the mass", finished(config, &[])?.diagnostics()?["mass"], 1.0, 1e-13);
    Ok(())
}

#[test]
fn a_source_of_mass_leaves_a_constant_tracer_constant() -> Result {
    assert_near("the tracer", at_end(BOX, &["euler.source.density='x'"], "max(abs(even - 0.3))")?, 0.0, 1e-13);
    Ok(())
}

#[test]
fn a_tracer_never_changes_the_flow() -> Result {
    let config = std::fs::read_to_string(small_case("walls_2d"))?;
    let traced = finished(&config, &["euler.tracers=['dye']", "initial.dye='x > y'"])?.field("energy")?;
    assert!(traced == finished(&config, &[])?.field("energy")?);
    Ok(())
}

/// With a pressure too small to do work, nothing but the time steps changes the kinetic energy.
#[test]
fn the_central_flux_keeps_the_kinetic_energy_of_rough_data() -> Result {
    let config = "
        model = 'euler'
        grid = { cells = [9, 7], spacing = 1 }
        time = { dt = 1e-4, steps = 5 }
        boundary = { x = 'periodic', y = 'periodic' }
        euler.flux = 'central'
        initial = { density = '1 + uniform()', velocity_x = 'uniform()', velocity_y = 'uniform()', pressure = 1e-6 }
    ";
    let mut case = started(config, &[])?;
    let (before, density) = (case.diagnostics()?["kinetic_energy"], case.field("density")?);
    case.finish()?;
    assert!(max_abs(&(case.field("density")? - density)) > 1e-4);
    assert_near("the kinetic energy", case.diagnostics()?["kinetic_energy"], before, 1e-11);
    Ok(())
}
