use super::{Measured, assert_as_with_short_steps, assert_same_in, for_any};
use crate::support::assert_near;

/// A gas whose numbers are far from 1, with a jump at every face.
const GAS: &str = "
model = 'euler'
time = { cfl = 0.5, end = '0.2 * T' }
boundary.@a = @({ kind = 'inflow', density = '1e-9 * M', velocity_@a = '2 * S * L/T', pressure = '1e-9 * M * (L/T)^2' }; 'outflow')@
boundary.@b = ['slip_wall', 'outflow']
euler = { positivity_limiter = true, gravity = @[0; '-L/T^2'] }

[initial]
density = '1e-9 * M * 30^r0'
velocity_@a = '(2*r1 - 1) * S * L/T'
velocity_@b = '(2*r2 - 1) * L/T'
pressure = '1e-9 * M * (L/T)^2 * 30^r3'
";

#[test]
fn the_units_and_the_order_of_the_axes_do_not_matter() {
    let fields: [Measured; 3] = [
        ("density", |frame| frame.amount),
        ("velocity_@a", |frame| frame.length / frame.time),
        ("pressure", |frame| frame.amount * (frame.length / frame.time).powi(2)),
    ];
    for_any(3, |seed, frame| assert_same_in(frame, GAS, seed, &fields, 1e-9));
}

#[test]
fn a_closed_box_keeps_its_mass_and_energy_and_loses_no_entropy() {
    for_any(3, |seed, frame| {
        let weights =
            format!("euler = {{ positivity_limiter = true, weights = '{}' }}", ["js", "z"][seed as usize % 2]);
        let entropy = "diagnostics.entropy = integral(density * log(pressure / density^1.4)) / integral(density)";
        let mut gas = frame.start(GAS, seed, &["boundary = { x = 'periodic', y = 'slip_wall' }", &weights, entropy])?;
        let before = gas.diagnostics()?;
        gas.finish()?;
        let after = gas.diagnostics()?;
        for name in ["mass", "energy", "momentum_x"] {
            assert_near(name, after[name] / before[name], 1.0, 1e-11);
        }
        assert!(after["entropy"] > before["entropy"], "{before:?} became {after:?}");
        Ok(())
    });
}

#[test]
fn the_cfl_step_agrees_with_a_short_one() {
    for_any(2, |seed, _| assert_as_with_short_steps(GAS, seed, (40, 0.1), "density", 0.01));
}

#[test]
fn nor_do_they_with_viscosity_walls_a_body_and_a_tracer() {
    let fields: [Measured; 3] =
        [("density", |frame| frame.amount), ("velocity_@b", |frame| frame.length / frame.time), ("dye", |_| 1.0)];
    for_any(1, |seed, frame| {
        let (keys, sensor) = ("euler = { positivity_limiter = true,", ["jump", "ducros"][seed as usize % 2]);
        let more = format!(
            "{keys} flux = 'hybrid', shock_sensor = '{sensor}', tracers = ['dye'], \
             gas_constant = '(L/T)^2', viscosity = '1e-10 * M * L^2/T * sqrt(temperature)', \
             bodies = [{{ name = 'rock', distance = '(a - 2.6)^2 + (b - 2.9)^2 - 0.6', temperature = 2 }}],"
        );
        let wall = "{ kind = 'no_slip_wall', velocity_@a = 'S * L/T * sin(a + t/T)', temperature = '1 + a/9' }";
        // Where two sides meet, the later axis fills the corner, so one of the two is periodic.
        let sides = format!("boundary = {{ @a = 'periodic', @b = [{wall}, 'outflow'] }}");
        let lines: Vec<_> = GAS.lines().filter(|line| !line.starts_with("boundary")).collect();
        let problem = format!("{sides}{}\ndye = 'r4'", lines.join("\n").replace(keys, &more));
        assert_same_in(frame, &problem, seed, &fields, 1e-9)
    });
}
