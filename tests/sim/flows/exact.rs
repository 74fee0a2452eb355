//! Viscous flows with exact solutions. Quoted errors are those of a separate implementation of the scheme.

use std::f64::consts::PI;

use ndarray::Array1;
use sim::Case;
use sim_store::Writer;

use super::{assert_within, compiled, root};
use crate::support::inline::{at_end, finished};
use crate::support::{Result, Sandbox, assert_near, max_abs};

const COUETTE: &str = "
model = 'euler'
grid.upper = [100, 1]
boundary.x = 'periodic'
time = { cfl = 1, end = 80 }
euler = { viscosity = '0.05 * temperature', flux = 'hybrid', weights = 'z' }
initial = { density = 1, pressure = 1 }
output.fields = ['temperature']
";

/// From rest to the steady flow under a lid at Mach 2. Returns the greatest errors of the velocity and the temperature.
fn couette_errors(cells: usize, is_adiabatic: bool) -> Result<[f64; 2]> {
    let (speed, lower) = (2.0 * 1.4_f64.sqrt(), if is_adiabatic { "" } else { ", temperature=1" });
    let walls = format!(
        "boundary.y=[{{kind='no_slip_wall', name='floor'{lower}}}, \
         {{kind='no_slip_wall', name='lid', temperature=1, velocity_x={speed}}}]"
    );
    let mut case = compiled(COUETTE, &[&format!("grid.cells=[1, {cells}]"), &walls])?;
    let heating = 0.72 * speed * speed / 7.0;
    let temperature = |v: f64| 1.0 + heating * if is_adiabatic { 1.0 - v * v } else { v * (1.0 - v) };
    let integral = |v: f64| v + heating * (if is_adiabatic { v } else { v * v / 2.0 } - v.powi(3) / 3.0);
    let height = |cell: usize| (cell as f64 + 0.5) / cells as f64;
    let exact = Array1::from_shape_fn(cells, |cell| root(|v| integral(v) / integral(1.0) - height(cell), 0.0, 1.0));

    let (loads, shear) = (case.diagnostics()?, 0.05 * speed * integral(1.0));
    assert_within("the shear on the floor", loads["force_x_floor"] / 100.0, shear, 1e-3);
    assert_within("the shear on the lid", loads["force_x_lid"] / 100.0, -shear, 1e-3);
    // The floor takes half of the lid's work as heat, or none.
    let heat = if is_adiabatic { 0.0 } else { 0.5 * shear * speed };
    assert_near("the heat into the floor", loads["heat_floor"] / 100.0, heat, 1e-3 * shear * speed);
    let column = |case: &mut Case, name| -> Result<Array1<f64>> { Ok(case.field(name)?.into_iter().collect()) };
    Ok([
        max_abs(&(column(&mut case, "velocity_x")? / speed - &exact)),
        max_abs(&(column(&mut case, "temperature")? - exact.mapv(temperature))),
    ])
}

fn assert_couette(cases: &[(usize, bool, [f64; 2])]) -> Result {
    for &(cells, is_adiabatic, expected) in cases {
        for (found, expected) in couette_errors(cells, is_adiabatic)?.into_iter().zip(expected) {
            assert_within(&format!("an error on {cells} cells, adiabatic: {is_adiabatic}"), found, expected, 0.02);
        }
    }
    Ok(())
}

#[test]
fn couette_flow_at_mach_2_has_its_profile_shear_and_heat() -> Result {
    assert_couette(&[(16, true, [4.83e-4, 1.04e-3])])
}

#[test]
#[ignore = "takes a minute"]
fn couette_flow_converges_at_second_order() -> Result {
    assert_couette(&[
        (32, true, [1.15e-4, 2.49e-4]),
        (64, true, [2.80e-5, 6.06e-5]),
        (16, false, [1.45e-4, 3.72e-4]),
        (32, false, [3.54e-5, 9.09e-5]),
        (64, false, [8.71e-6, 2.24e-5]),
    ])
}

/// Density, velocity and pressure in Becker's shock at Mach 2, which is exact for a Prandtl number of 3/4.
fn becker(x: f64) -> [f64; 3] {
    let (before, after) = (2.0 * 1.4_f64.sqrt(), 0.75 * 1.4_f64.sqrt());
    let (width, jump) = (8.0 * 1.4 * 0.03 / (3.0 * 2.4 * before), before - after);
    let place =
        |u: f64| width * (before * (2.0 * (before - u) / jump).ln() - after * (2.0 * (u - after) / jump).ln()) / jump;
    let u = root(|u| x - place(u), after, before);
    [before / u, u, before / u * (1.0 + (before * before - u * u) / 7.0)]
}

/// The mean error of the density once the shock has drifted by 0.05.
fn becker_error(cells: usize, flux: &str) -> Result<f64> {
    let (sandbox, x) = (Sandbox::new(), Array1::from_shape_fn(cells, |cell| (cell as f64 + 0.5) / cells as f64 - 0.5));
    let file = Writer::create(sandbox.path("shock.h5"))?;
    for (part, name) in ["density", "velocity_x", "pressure"].into_iter().enumerate() {
        file.write_array(name, x.mapv(|x| becker(x)[part] + if part == 1 { 0.5 } else { 0.0 }).view())?;
    }
    file.finish()?;
    let config = format!(
        "model = 'euler'
        grid = {{ cells = [{cells}], lower = [-0.5], upper = [0.5] }}
        boundary.x = [{{ kind = 'inflow', density = 1, velocity_x = '2 * sqrt(1.4) + 0.5', pressure = 1 }}, 'outflow']
        time = {{ cfl = 0.5, end = 0.1 }}
        euler = {{ viscosity = 0.03, prandtl = 0.75, weights = 'z', flux = '{flux}' }}
        initial = {{ density.file = {0:?}, velocity_x.file = {0:?}, pressure.file = {0:?} }}",
        sandbox.path("shock.h5")
    );
    let density = if cells > 100 { compiled } else { finished }(&config, &[])?.field("density")?;
    Ok((density - x.mapv(|x| becker(x - 0.05)[0])).abs().sum() / cells as f64)
}

fn assert_becker(cases: &[(usize, [f64; 2])]) -> Result {
    for &(cells, errors) in cases {
        for (flux, expected) in ["weno", "hybrid"].into_iter().zip(errors) {
            assert_within(&format!("the error of {flux} on {cells} cells"), becker_error(cells, flux)?, expected, 0.02);
        }
    }
    Ok(())
}

#[test]
fn a_viscous_shock_keeps_beckers_profile() -> Result {
    assert_becker(&[(50, [7.29e-4, 8.47e-4])])
}

#[test]
#[ignore = "takes a quarter of a minute"]
fn a_viscous_shock_converges_at_fourth_order() -> Result {
    assert_becker(&[(100, [5.07e-5, 6.21e-5]), (200, [2.02e-6, 8.20e-7]), (400, [8.80e-8, 5.74e-8])])
}

/// Stokes' second problem, for air in SI units: a plate that swings at 1 MHz, and slowly beside the speed of sound.
#[test]
fn a_swinging_plate_drags_its_layer_along() -> Result {
    let config = "
        model = 'euler'
        grid.upper = ['100 * depth', '8 * depth']
        time = { cfl = 1, end = '2.5 / omega' }
        boundary = { x = 'periodic', y = [{ kind = 'no_slip_wall', velocity_x = 'cos(omega * t)' }, 'slip_wall'] }
        euler = { viscosity = '1.458e-6 * temperature^1.5 / (temperature + 110.4)', gas_constant = 287 }
        initial = { density = 'rho', velocity_x = 'exact', pressure = 'rho * 287 * temperature' }
        [define]
        temperature = 300
        rho = 1.2
        omega = '2e6 * pi'
        depth = 'sqrt(2 * 1.846e-5 / (rho * omega))'
        exact = 'exp(-y / depth) * cos(omega * t - y / depth)'
    ";
    let error = |cells: &str, precision: &str| at_end(config, &[cells, precision], "max(abs(velocity_x - exact))");
    let (coarse, fine) =
        (error("grid.cells=[1, 12]", "precision='f64'")?, error("grid.cells=[1, 24]", "precision='f64'")?);
    assert!(fine < 0.02 && coarse > 3.0 * fine, "{coarse:e} and {fine:e}");
    assert_near("the error in f32", error("grid.cells=[1, 12]", "precision='f32'")?, coarse, 1e-4);
    Ok(())
}

/// With a constant conductivity the temperature of gas at rest is harmonic.
pub const WARM_FLOOR: &str = "
model = 'euler'
time = { cfl = 1, end = 0.5 }
boundary.x = 'periodic'
boundary.y = [
  { kind = 'no_slip_wall', name = 'floor', temperature = 'exact' },
  { kind = 'no_slip_wall', name = 'ceiling', temperature = 1 },
]
euler = { viscosity = 0.2, flux = 'central' }
initial = { density = '1 / exact', pressure = 1 }
define.exact = '1 + 0.5 * (1 - y) + 0.4 * sin(pi * x) * sinh(pi * (1 - y)) / sinh(pi)'
diagnostics.error = 'mean(abs(temperature - exact))'
";

#[test]
fn heat_crosses_from_a_wall_whose_temperature_varies() -> Result {
    let solve = |cells: usize| -> Result<_> {
        Ok(finished(WARM_FLOOR, &[&format!("grid={{cells=[{}, {cells}], upper=[2, 1]}}", 2 * cells)])?.diagnostics()?)
    };
    let (coarse, fine) = (solve(5)?, solve(10)?);
    assert!(fine["error"] < 1e-3 && coarse["error"] > 3.0 * fine["error"], "{coarse:?} and {fine:?}");
    let heat = 0.2 * 3.5 / 0.72;
    assert_within("the heat into the ceiling", fine["heat_ceiling"], heat, 2e-3);
    assert_within("the heat into the floor", fine["heat_floor"], -heat, 2e-3);
    Ok(())
}

#[test]
fn a_tracer_drifts_and_diffuses_by_its_schmidt_number() -> Result {
    let config = "
        model = 'euler'
        grid = { cells = [32], upper = [1] }
        time = { cfl = 0.5, end = 0.3 }
        boundary.x = 'periodic'
        euler = { viscosity = 0.02, schmidt = 0.5, tracers = ['unused', 'dye'], weights = 'z' }
        initial = { density = 2, velocity_x = 1, pressure = 1, dye = '1 + sin(2 * pi * x)' }
    ";
    let decay = (-0.02 * 4.0 * PI * PI * 0.3).exp();
    let error = at_end(config, &[], &format!("max(abs(dye - 1 - {decay} * sin(2 * pi * (x - t))) + abs(unused))"))?;
    assert!(error < 1e-4, "{error:e}");
    Ok(())
}

#[test]
fn a_duct_takes_the_velocity_and_the_tracer_of_its_inflow_and_the_pressure_of_its_outflow() -> Result {
    let config = "
        model = 'euler'
        grid = { cells = [8], upper = [1] }
        time = { cfl = 1, end = 24 }
        boundary.x = [{ kind = 'inflow', density = 2, velocity_x = 0.5, dye = 0.25 }, { kind = 'outflow', pressure = 1.5 }]
        euler = { tracers = ['dye'], viscosity = 0.1 }
        initial = { density = 1, pressure = 1 }
    ";
    let error =
        at_end(config, &[], "max(abs(density - 2) + abs(velocity_x - 0.5) + abs(pressure - 1.5) + abs(dye - 0.25))")?;
    assert!(error < 1e-2, "{error:e}");
    // A supersonic outflow does not feel its back pressure.
    let fast = ["initial={density=1, velocity_x=-2, pressure=1}", "time.steps=5"];
    let sides = "boundary.x=[{kind='outflow', pressure=3}, {kind='inflow', density=1, velocity_x=-2}]";
    assert!(at_end(config, &[fast[0], fast[1], sides], "max(abs(pressure - 1))")? < 1e-14);
    Ok(())
}
