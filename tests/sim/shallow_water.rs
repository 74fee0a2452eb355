//! The model `shallow_water` against exact solutions.

#[path = "../../models/src/shallow_water/mod.rs"]
mod outside_its_crate;
mod terrain;

use sim::Scenario;
use sim_config::Config;
use sim_models::Registry;

use crate::support::{Result, Sandbox, assert_near, assert_refused, backends, config, cpu, finished, max_abs, started};

/// The relative error in depth at the end of a run that loses no water.
fn error(name: &str, changes: &[&str]) -> Result<f64> {
    let mut case = started(&format!("shallow_water_{name}"), changes)?;
    let volume = case.diagnostics()?["volume"];
    case.finish()?;
    let series = case.diagnostics()?;
    assert_near("the volume", series["volume"], volume, 1e-13 * volume);
    Ok(series["error"])
}

#[test]
fn dam_breaks_are_as_accurate_as_with_kurganov_and_petrovas_own_scheme() -> Result {
    // The bounds are the errors of a separate implementation of that scheme.
    for (name, bounds) in [("stoker", [3.9e-3, 2.0e-3, 9.3e-4]), ("ritter", [4.1e-3, 2.1e-3, 1.1e-3])] {
        for (cells, bound) in [200, 400, 800].into_iter().zip(bounds) {
            let error = error(name, &[&format!("grid.cells=[{cells}]")])?;
            assert!(error < bound, "{name} on {cells} cells: {error:e}");
        }
    }
    Ok(())
}

/// Asserts that halving the cells cuts the error to a third, down to a bound. The shore keeps it from a quarter.
fn assert_converges(coarse: &str, fine: &str, changes: &[&str], bound: f64) -> Result {
    let [coarse, fine] = [coarse, fine].map(|cells| error("thacker", &[&[cells], changes].concat()));
    let (coarse, fine) = (coarse?, fine?);
    assert!(fine < bound && fine < coarse / 3.0, "the error goes from {coarse:e} to {fine:e}");
    Ok(())
}

#[test]
fn thackers_tilted_lake_circles_in_its_bowl() -> Result {
    assert_converges("grid.cells=[53, 47]", "grid.cells=[106, 94]", &[], 0.025)
}

#[test]
fn thackers_curved_lake_swells_and_sinks() -> Result {
    let changes = [
        "define.omega='sqrt(8 * 9.81 * h0)'",
        "define.swing='0.36 / 1.64'",
        "define.squeeze='(1 - swing^2) / (1 - swing*cos(omega*t))^2'",
        "define.level='h0 * (sqrt(squeeze) - 1 - (x^2 + y^2) * (squeeze - 1))'",
        "initial.velocity_y=0",
    ];
    assert_converges("grid.cells=[53, 47]", "grid.cells=[106, 94]", &changes, 0.03)
}

#[test]
fn thackers_lake_sloshes_in_a_channel() -> Result {
    let changes = [
        "grid.lower=[-2]",
        "grid.upper=[2]",
        "boundary={x='slip_wall'}",
        "time.end='5 * period'",
        "define.h0=0.5",
        "define.bowl='h0 * (x^2 - 1)'",
        "define.level='-h0 * cos(omega*t) * (x + cos(omega*t) / 4)'",
        "initial={bed='bowl', surface='level'}",
    ];
    assert_converges("grid.cells=[200]", "grid.cells=[400]", &changes, 0.002)
}

#[test]
fn a_lake_stays_at_rest_around_an_island_and_above_it() -> Result {
    for (surface, is_island) in [(0.1, true), (0.5, false)] {
        let mut lake = started("shallow_water_lake_at_rest", &[&format!("initial.surface={surface}")])?;
        let depth = lake.field("depth")?;
        assert_eq!(depth.iter().any(|&depth| depth == 0.0), is_island);
        lake.finish()?;
        // The pressure and the bed's slope cancel exactly, so only rounding may remain.
        assert_near("the discharge", lake.diagnostics()?["unrest"], 0.0, 1e-14);
        assert_near("the change of depth", max_abs(&(lake.field("depth")? - depth)), 0.0, 1e-14);
    }
    Ok(())
}

#[test]
fn an_inflow_floods_a_dry_channel_at_its_own_rate() -> Result {
    let inflow = "boundary.x=[{kind='inflow', depth=0.01, velocity_x=0.5}, 'slip_wall']";
    let mut channel = finished("shallow_water_ritter", &[inflow, "initial.depth=0"])?;
    // The flow is faster than its waves, so nothing downstream acts on the inlet.
    assert_near("the volume", channel.diagnostics()?["volume"], 0.01 * 0.5 * 6.0, 1e-14);
    Ok(())
}

#[test]
fn a_flood_over_rough_ground_keeps_its_water_and_loses_energy() -> Result {
    for (seed, precision, tolerance) in [(1, "f64", 1e-13), (2, "f32", 1e-5)] {
        let mut flood = started(
            "shallow_water_lake_at_rest",
            &[
                &format!("seed={seed}"),
                &format!("precision='{precision}'"),
                "boundary.y='periodic'",
                "time.end=20",
                "initial={bed='uniform() - 0.2*x', depth='if(x < 6, 2*uniform(), 0)', velocity_y='normal()'}",
            ],
        )?;
        let before = flood.diagnostics()?;
        flood.finish()?;
        let after = flood.diagnostics()?;
        assert_near("the volume", after["volume"] / before["volume"], 1.0, tolerance);
        assert!(
            after["energy"] < before["energy"] && after["wet_area"] > before["wet_area"],
            "{before:?} became {after:?}"
        );
    }
    Ok(())
}

#[test]
fn every_backend_and_a_copy_of_the_model_outside_its_crate_give_the_same_bits() -> Result {
    let changes = ["grid.cells=[37, 19]", "time.end=8", "output={}"];
    let mut registry = Registry::built_in();
    registry.add::<outside_its_crate::ShallowWater>();
    let mut copy = Scenario::new(Config::load(config("shallow_water_island"), &changes.map(String::from))?, &registry)?
        .start(cpu())?;
    copy.finish()?;
    assert!(copy.diagnostics()?["run_up"] > 0.01, "the wave has come in");
    for backend in backends() {
        let mut case = Scenario::load(config("shallow_water_island"), &changes)?.start(backend)?;
        case.finish()?;
        for name in copy.field_names() {
            assert!(case.field(&name)? == copy.field(&name)?, "{name} on {}", backend.name());
        }
    }
    Ok(())
}

#[test]
fn mistakes_are_refused_or_reported_with_their_place() {
    assert_refused("shallow_water_ritter", &["initial.depth=-1"], &["initial.depth", "cannot be negative"]);
    assert_refused("shallow_water_ritter", &["initial={bed=1}"], &["`depth`, or `surface`"]);
    assert_refused("shallow_water_ritter", &["shallow_water.theta=3"], &["between 1 and 2"]);
    assert_refused("shallow_water_ritter", &["grid={cells=[4, 4, 4], spacing=1}"], &["one or two axes"]);
    let run = |change| {
        Sandbox::new().sim(&["run", &config("shallow_water_ritter"), "--backend", "reference", "--set", change])
    };
    run("initial.depth='5 - x'").exits(2, &["`depth` is negative in cell [200]"]);
    run("time.dt=0.5").exits(1, &["`depth` is negative in cell [", "at step 0", "lower time.dt"]);
    run("boundary.x={kind='inflow', depth='0.005 * (1 - t)'}").exits(1, &["in cell [0]", "inflow"]);
}
