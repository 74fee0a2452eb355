//! A gas in any units, and open ends where the section changes.

use crate::support::inline::{at_end, finished};
use crate::support::{Result, Sandbox, assert_near, assert_same_output, max_abs};

const CONTACT: &str = "
model = 'euler'
grid = { cells = [100], upper = [1.0] }
boundary.x = 'periodic'
time = { cfl = 0.5, end = 0.3 }
define.unit = 1e-5
initial = { density = 'unit * if(0.2 < x < 0.5, 4, 1)', velocity_x = 1, pressure = 'unit' }
";

#[test]
fn a_contact_stays_sharp_and_level_in_small_and_large_units() -> Result {
    let small = finished(CONTACT, &[])?.field("density")? / 1e-5;
    assert_near("the least density", -max_abs(&(&small - 10.0)) + 10.0, 0.99977, 2e-5);
    assert_near("the greatest density", max_abs(&small), 4.00035, 4e-5);
    for (unit, precision, tolerance) in [(1e-12, "f64", 1e-12), (1e7, "f64", 1e-12), (1e-10, "f32", 1e-4)] {
        let settings = [&*format!("define.unit={unit}"), &format!("precision={precision}")];
        let other = finished(CONTACT, &settings)?.field("density")? / unit;
        assert_near(&format!("the difference in units of {unit}"), max_abs(&(other - &small)), 0.0, tolerance);
    }
    // A given epsilon stays absolute, and this one switches the weights off.
    assert!(at_end(CONTACT, &["euler.epsilon=1e-6"], "max(density) / unit")? > 4.2);
    Ok(())
}

#[test]
fn the_units_are_chosen_once_also_for_a_state_from_a_file() {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", CONTACT);
    // The heating takes the pressure from below the range of an absolute epsilon into it.
    let gas =
        ["--backend=reference", "--set=define.unit=1", "--set=initial.pressure=0.05", "--set=euler.source.energy=3"];
    let run = |out: &str, more: &[&str]| sandbox.run("case.toml", out, &[&gas, more].concat());
    run("broken", &["--set=time.end=0.1"]);
    run("start", &["--set=time.steps=0"]);
    let whole = run("whole", &[]);
    assert_same_output(&run("broken", &["--resume"]), &whole, "resumed");
    assert_same_output(&run("file", &["--set=initial={file='start/run.h5'}"]), &whole, "from a file");
}

#[test]
fn a_pulse_leaves_a_duct_whose_section_changes_at_its_open_ends() -> Result {
    let settings = [
        "grid = { cells = [32, 4], lower = [0.0, -0.1], upper = [2.0, 0.1], map = ['x', 'y * (1 + 0.3*sin(pi*x))'] }",
        "boundary = { x = 'outflow', y = 'slip_wall' }",
        "initial = { density = 1, pressure = '1 + 0.01*exp(-50*(x - 1)^2)' }",
        "diagnostics = { off = 'max(abs(pressure - 1))', speed = 'max(abs(velocity_x))' }",
        "time.end = 20",
    ];
    let mut case = sim::Scenario::parse(CONTACT, "case.toml", &settings)?.start(crate::support::cpu())?;
    case.finish()?;
    let found = case.diagnostics()?;
    assert!(found["off"] < 1e-6 && found["speed"] < 1e-6, "{found:?}");
    Ok(())
}
