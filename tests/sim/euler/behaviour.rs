//! Units, sources, short axes, failures and refusals.

use ndarray::{ArrayD, Axis};
use sim::{Case, Scenario};

use super::{WEIGHTS, relative_error};
use crate::support::{
    Result, Sandbox, assert_near, assert_refused, assert_same_output, backends, config, finished, max_abs,
};

/// Small cases finish sooner on the interpreter than a compiler would.
fn interpreted(name: &str, changes: &[&str]) -> Result<Case> {
    let mut case = Scenario::load(config(name), changes)?.start(backends().next().ok_or("no backend")?)?;
    case.finish()?;
    Ok(case)
}

#[test]
fn single_precision_stays_near_double_in_si_units() -> Result {
    for weights in WEIGHTS {
        let solve = |precision: &str| {
            let changes = [
                &format!("precision='{precision}'"),
                &format!("euler.weights='{weights}'"),
                "time={dt=1e-6, steps=300}",
                "initial={density='if(x < 0.5, 116, 1.16)', pressure='if(x < 0.5, 1e7, 1e5)'}",
            ];
            finished("euler_sod", &changes)
        };
        let (mut single, mut double) = (solve("f32")?, solve("f64")?);
        for name in ["density", "velocity_x", "pressure"] {
            let error = relative_error(&single.field(name)?, &double.field(name)?);
            assert!(error < 1e-3, "{name} with {weights}: {error:e}");
        }
    }
    Ok(())
}

#[test]
fn axes_shorter_than_the_halo_change_nothing() -> Result {
    let time = "time={dt=0.002, steps=10}";
    let line = interpreted("euler_sod", &["grid.cells=[24]", time])?.field("density")?;
    let changes = [
        "grid={cells=[2, 1, 24], upper=[1, 1, 1]}",
        "boundary={x='periodic', y='slip_wall', z='outflow'}",
        "initial={density='if(z < 0.5, 1, 0.125)', pressure='if(z < 0.5, 1, 0.1)'}",
        time,
    ];
    let block = interpreted("euler_sod", &changes)?.field("density")?;
    assert!(max_abs(&(block.reversed_axes() - line)) < 1e-14);

    // A wave of two cells has the same neighbours as three such waves in a row.
    let waves = |count: usize| -> Result<ArrayD<f64>> {
        let grid = format!("grid={{cells=[{}], upper=[{count}]}}", 2 * count);
        let initial = "initial={density='2 + sin(2*pi*x)', velocity_x=1, pressure=1}";
        Ok(interpreted("euler_sod", &[&grid, "boundary.x='periodic'", initial, time])?.field("density")?)
    };
    assert!(max_abs(&(waves(1)? - waves(3)?.slice_axis(Axis(0), (2..4).into()))) < 1e-14);
    Ok(())
}

#[test]
fn gravity_and_sources_act_as_written() -> Result {
    let changes = [
        "grid.cells=[4]",
        "boundary.x='periodic'",
        "time={dt=0.01, steps=50}",
        "initial={density=2, pressure=1}",
        "euler.gravity=[-3]",
        "euler.source={energy='3*t^2 - pressure'}",
    ];
    let mut case = interpreted("euler_sod", &changes)?;
    // The gas falls freely, and p' = 0.4 (3 t² - p). The steps are third-order accurate.
    let t = case.time();
    assert_near("the velocity", case.field("velocity_x")?[0], -3.0 * t, 1e-13);
    assert_near(
        "the pressure",
        case.field("pressure")?[0],
        3.0 * t * t - 15.0 * t + 37.5 - 36.5 * (-0.4 * t).exp(),
        1e-6,
    );
    Ok(())
}

#[test]
fn a_slanted_channel_carries_flow_along_its_walls_and_conserves_what_hits_them() -> Result {
    let turned = [
        "grid={cells=[9, 7], upper=[1, 1], map=['0.8*x - 0.6*y', '0.6*x + 0.8*y']}",
        "boundary={x='periodic', y='slip_wall'}",
    ];
    let flow = |velocity: &str| {
        let initial = format!("initial={{density=1, pressure=1, {velocity}}}");
        interpreted("euler_sod", &[&turned[..], &["time={cfl=0.5, steps=8}", &initial]].concat())
    };
    assert!(max_abs(&(flow("velocity_x=0.8, velocity_y=0.6")?.field("density")? - 1.0)) < 1e-13);
    let totals = flow("velocity_y=0.5")?.diagnostics()?;
    assert!(totals["min_density"] < 0.9, "the gas leaves one wall");
    assert_near("the mass", totals["mass"], 1.0, 1e-13);
    assert_near("the energy", totals["energy"], 2.625, 1e-13);
    Ok(())
}

#[test]
fn the_limiter_retries_a_step_that_is_too_long() -> Result {
    let first_step = |cfl: f64| interpreted("euler_leblanc", &[&format!("time={{cfl={cfl}, steps=1}}"), "output={}"]);
    let (safe, mut bold) = (first_step(0.5)?.time(), first_step(16.0)?);
    let halvings = (32.0 * safe / bold.time()).log2();
    assert!(halvings > 0.5 && (halvings - halvings.round()).abs() < 1e-9, "{halvings}");
    let direct = interpreted("euler_leblanc", &[&format!("time={{dt={:e}, steps=1}}", bold.time()), "output={}"])?
        .field("energy")?;
    assert!(relative_error(&bold.field("energy")?, &direct) < 1e-12, "the failed attempts left a trace");
    Ok(())
}

#[test]
fn a_run_that_loses_positivity_names_the_place_and_keeps_its_frames() {
    let sandbox = Sandbox::new();
    let unlimited = ["--set", "euler.weights='z'", "--set", "euler.positivity_limiter=false", "--backend", "cpu"];
    sandbox
        .sim(&[&["run", &config("euler_woodward_colella"), "--out", "out"], &unlimited[..]].concat())
        .exits(1, &["not a positive number in cell [", "at step ", "(t = 0.027", "positivity_limiter", "smaller"]);
    assert_eq!(sandbox.output("out").times(), [0.0, 0.0095, 0.019]);
}

#[test]
fn a_resumed_run_with_a_changing_inflow_has_the_same_bits() {
    let (sandbox, config) = (Sandbox::new(), config("euler_double_mach"));
    // The default cap on the step would follow from the first end.
    let options =
        |end| ["--backend=reference", "--set=grid.cells=[24, 7]", "--set=time.max_dt=0.01", "--set", end, "--resume"];
    let whole = sandbox.run(&config, "whole", &options("time.end=0.05"));
    sandbox.run(&config, "parts", &options("time.end=0.025"));
    assert_same_output(&sandbox.run(&config, "parts", &options("time.end=0.05")), &whole, "the resumed run");
}

#[test]
fn mistakes_are_refused_with_their_place() {
    let refused = |change: &str, phrases: &[&str]| assert_refused("euler_sod", &[change], phrases);
    refused("initial.pressure=-1", &["initial.pressure", "must be positive"]);
    refused("initial.pressure='0.5 - x'", &["initial.pressure", "not a positive number in cell [100]"]);
    refused("initial.density='sqrt(x - 0.1)'", &["initial.density", "cell [0]"]);
    refused("initial.velocity_y=1", &["1D grid has no axis for `initial.velocity_y`"]);
    refused("boundary.x=['periodic', 'outflow']", &["partner"]);
    refused("boundary.x={kind='inflow', density=0, pressure=1}", &["density", "must be positive"]);
    refused("grid.map=['x + 0.3*sin(2*pi*x)']", &["grid.map", "folded", "cell [68]"]);
    refused("euler.gamma=1", &["`gamma` must be above 1"]);
    refused("euler.gravity=[0, -1]", &["needs 1 entry"]);
    assert_refused("euler_density_wave", &["grid.map=['x + 0.1*x^2']"], &["periodic, but the grid does not repeat"]);
}

#[test]
fn mistakes_between_the_sampled_cells_are_refused_at_the_start() {
    let refused = |change: &str, phrases: &[&str]| {
        let options = ["--backend", "reference", "--set", "grid.cells=[200, 200]", "--set", change];
        Sandbox::new().sim(&[&["run", &config("euler_riemann_2d")], &options[..]].concat()).exits(2, phrases);
    };
    refused(
        "initial.pressure='if(abs(x - 0.0075) + abs(y - 0.0125) < 0.001, -1, 1)'",
        &["initial.pressure", "cell [1, 2]"],
    );
    refused("grid.map=['if(abs(x - 0.0225) + abs(y - 0.0075) < 0.001, x - 0.01, x)', 'y']", &["folded", "cell [3, 1]"]);
    refused("boundary.x={kind='inflow', density='y - 0.5', pressure=1}", &["inflow is not positive", "cell [0, 0]"]);
}
