//! Mistakes in the keys of real flows, and the names that their datasets and series take.

use crate::support::inline::{at_end, finished, started};
use crate::support::{Result, Sandbox, assert_near};

const PLAIN: &str = "model = 'euler'
grid = { cells = [12, 9], upper = [1, 1] }
time = { cfl = 0.5, steps = 2 }
boundary.x = 'periodic'
boundary.y = 'slip_wall'
initial = { density = 1, pressure = '1 + x' }
[euler]
";

/// Asserts that `sim check` or `sim run` refuses the config with these lines added, and points at the last of them.
#[track_caller]
fn assert_refused_at_line(verb: &str, config: &str, lines: &str, phrase: &str) {
    let (sandbox, text) = (Sandbox::new(), format!("{config}{lines}"));
    sandbox.write("case.toml", &text);
    let line = format!("case.toml:{}:", text.lines().count());
    sandbox.sim(&[verb, "case.toml", "--backend=reference"]).exits(2, &[phrase, &line]);
}

#[test]
fn mistakes_are_refused_with_their_line() {
    let refused = |lines: &str, phrase: &str| assert_refused_at_line("check", PLAIN, lines, phrase);
    let body = |keys: &str| format!("bodies = [{{ name = 'rock', {keys} }}]");
    refused("viscosity = -1e-3", "must be zero or more");
    refused("viscosity = '1.5 - temperature'", "negative or not a number in cell [6, 0]");
    refused("viscosity = 'x'", "cannot depend on");
    refused(&body("distance = 'x + 1'"), "`rock` covers no cell");
    refused(&body("distance = 'x - 1'"), "`rock` covers every cell");
    refused(&body("distance = 'log(x - 0.5)'"), "not a finite number");
    refused(&body("distance = 'x - 0.5 * t'"), "cannot depend on");
    refused(&body("distance = 'x - 0.5', temperature = 1"), "without a viscosity");
    refused("bodies = [{ name = 'a', distance = 'x - 0.2' }, { name = 'a', distance = '0.8 - x' }]", "already a body");
    for name in ["pressure", "mach", "velocity_z", "gradient"] {
        refused(&format!("tracers = ['{name}']"), "already a dataset");
    }
    refused("tracers = ['dye', 'dye']", "already a dataset `dye`");
    refused("tracers = ['time']", "another meaning");
    refused("tracers = ['CO-2']", "could not refer to it");

    let open = PLAIN.replace("boundary.y = 'slip_wall'\n", "").replace("[euler]\n", "");
    let refused = |lines: &str, phrase: &str| assert_refused_at_line("check", &open, lines, phrase);
    refused("boundary.y = 'no_slip_wall'", "needs a viscosity");
    refused("euler.viscosity = 0\nboundary.y = 'no_slip_wall'", "needs a viscosity");
    refused("euler.viscosity = 1\nboundary.y = { kind = 'no_slip_wall', temperature = -5 }", "must be positive");
    refused("boundary.y = { kind = 'outflow', pressure = 0 }", "must be positive");
    refused("euler.tracers = ['dye']\nboundary.y = { kind = 'inflow', density = 1, die = 1 }", "did you mean `dye`");
    refused("boundary.y = { kind = 'inflow', density = 1, presure = 1 }", "did you mean `pressure`");
    refused("boundary.y = 'outflow'\noutput.fields = ['vorticty_z']", "did you mean `vorticity_z`");
}

#[test]
fn what_only_all_cells_can_show_is_refused_at_the_start() {
    let large = PLAIN.replace("[12, 9]", "[1200, 1200]").replace("steps = 2", "steps = 0");
    let speck = "bodies = [{ name = 'speck', distance = 'sqrt((x - 0.5)^2 + (y - 0.5)^2) - 1e-4' }]";
    assert_refused_at_line("run", &large, speck, "`speck` covers no cell");
    let refused = |lines: &str, phrase: &str| assert_refused_at_line("run", PLAIN, lines, phrase);
    refused("bodies = [{ name = 'a', distance = 'x - 0.6' }, { name = 'b', distance = '0.4 - x' }]", "together");
    refused("bodies = [{ name = 'a', distance = 'sqrt(y) - 0.5' }]", "three cells beyond");
}

#[test]
fn a_side_or_a_viscosity_that_turns_bad_stops_the_run() {
    let fails = |settings: &[&str], phrase: &str| {
        let Err(error) = finished(PLAIN, settings) else { panic!("{settings:?} ran to its end") };
        assert!(error.to_string().contains(phrase), "{phrase} in {error}");
    };
    fails(
        &["euler.viscosity=0.1", "boundary.y={kind='no_slip_wall', temperature='x - 0.5'}"],
        "temperature of the wall",
    );
    fails(&["boundary.y={kind='outflow', pressure='x - 0.5'}"], "pressure of the outflow");
    let heated = ["euler={viscosity='0.01 * (2 - temperature)', source.energy=30}", "time={dt=0.005, steps=20}"];
    fails(&heated, "`euler.viscosity` is negative");
    fails(&["euler.tracers=['dye']", "initial.dye='log(x - 0.5)'"], "`dye` is not finite");
}

#[test]
fn a_definition_hides_a_dataset_everywhere_but_in_the_viscosity() -> Result {
    let settings =
        ["define={temperature=300, scale='3 / temperature'}", "euler.viscosity='scale * temperature'", "time.steps=0"];
    assert_eq!(at_end(PLAIN, &settings, "mean(temperature)")?, 300.0);
    assert_near("the viscosity", at_end(PLAIN, &settings, "mean(viscosity)")?, 0.015, 1e-15);
    Ok(())
}

#[test]
fn derived_datasets_are_written_only_on_request() -> Result {
    let usual = ["density", "momentum_x", "momentum_y", "energy", "pressure", "velocity_x", "velocity_y"];
    assert_eq!(started(PLAIN, &["euler.viscosity=1"])?.field_names(), usual);
    let with_body = started(PLAIN, &["euler.bodies=[{name='rock', distance='x - 0.3'}]"])?.field_names();
    assert_eq!(with_body, [&usual[..], &["solid"]].concat());
    Ok(())
}
