//! Rough beds, friction, rain and the sides of rivers.

use sim::Scenario;
use sim_store::Reader;

use crate::support::inline::{assert_refused, at_end, finished, started};
use crate::support::{Result, Sandbox, assert_near, checkout, cpu, max_abs};

const CHANNEL: &str = "
model = 'shallow_water'
grid = { cells = [50], upper = [20.0] }
boundary.x = 'slip_wall'
time = { cfl = 0.45, end = 20 }
initial.depth = 0
";

#[test]
fn water_that_runs_over_a_brink_gains_no_energy() -> Result {
    let brink = "initial = { bed = 'if(x < 10, max(10 - x/2, 5.6), 0)', depth = 'if(3 < x < 6, 0.1, 0)' }";
    let ripples = "initial = { bed = '(1000 - x)/10 + 0.6*sin(x/7)', depth = 'if(x < 100, 0.2, 0)' }";
    for (settings, fall) in [
        (&["grid.cells=[20]", "time.dt=0.01", brink][..], 8.4),
        (&["grid.cells=[20]", "shallow_water.theta=2", brink], 8.4),
        (&["grid = { cells = [100], spacing = 10 }", "time.end=150", ripples], 100.0),
    ] {
        let mut case = started(CHANNEL, &[settings, &["diagnostics.speed = max(abs(velocity_x))"]].concat())?;
        let first = case.diagnostics()?["energy"];
        while !case.is_finished() {
            case.advance(10)?;
            let now = case.diagnostics()?;
            assert!(now["energy"] < first && now["speed"] < (2.0 * 9.81_f64 * fall).sqrt(), "{settings:?}: {now:?}");
        }
    }
    Ok(())
}

#[test]
fn a_pit_of_one_cell_comes_to_rest() -> Result {
    let pit = "initial = { bed = 'if(abs(x - 10.2) < 0.2, -1, 0)', surface = -0.5, velocity_x = 0.3 }";
    assert_near("the speed", at_end(CHANNEL, &[pit, "time.end=10"], "max(abs(velocity_x))")?, 0.0, 1e-12);
    Ok(())
}

#[test]
#[ignore = "takes over ten seconds"]
fn a_lake_with_open_ends_keeps_its_level_over_a_sloping_bed() -> Result {
    for (surface, friction, tolerance) in
        [("1", 0.0, 1e-13), ("1 + 0.01*exp(-(x - 9)^2)", 0.0, 2e-6), ("1", 0.03, 1e-13)]
    {
        let initial = format!("initial = {{ bed = '0.3 * sin(x)', surface = '{surface}' }}");
        let settings = [&initial, "boundary.x=outflow", "time.end=120", &format!("shallow_water.manning={friction}")];
        assert_near(surface, at_end(CHANNEL, &settings, "max(abs(bed + depth - 1))")?, 0.0, tolerance);
    }
    Ok(())
}

#[test]
#[ignore = "takes over ten seconds"]
fn macdonalds_channels_fill_from_dry_to_their_steady_flows() -> Result {
    let (sandbox, data) = (Sandbox::new(), Reader::open(checkout("tests/data/shallow_water/macdonald.h5"))?);
    let discharge = |value: f64| format!("{{ kind = 'discharge', value = {value} }}");
    let level = |surface: f64| format!("{{ kind = 'level', surface = {surface} }}");
    let supercritical = "{ kind = 'inflow', depth = 0.543791, discharge_x = 2 }".to_owned();
    for (name, [inlet, outlet], manning, rain, errors) in [
        ("subcritical", [discharge(2.0), level(0.748324)], 0.033, 0.0, [6.4e-4, 1.9e-4, 1.3e-4]),
        ("transcritical", [discharge(2.0), "'outflow'".into()], 0.0218, 0.0, [2.4e-3, 7.6e-4, 2.2e-4]),
        ("jump", [supercritical, level(1.33475)], 0.0218, 0.0, [6.2e-3, 1.9e-3, 6.7e-4]),
        ("rain", [discharge(1.0), level(0.748324)], 0.033, 0.001, [9.0e-4, 2.0e-4, 8.6e-5]),
    ] {
        for (cells, expected) in [50, 100, 200].into_iter().zip(errors) {
            let rows = data.values::<f64>(&format!("{name}_{cells}"))?;
            let ((bed, exact), dry) = (rows.split_at(cells), vec![0.0; cells]);
            let file = hdf5::File::create(sandbox.path("dry.h5"))?;
            for (name, values) in [("bed", bed), ("depth", &dry), ("discharge_x", &dry)] {
                file.new_dataset_builder().with_data(values).create(name)?;
            }
            file.close()?;
            let settings = [
                &format!("grid = {{ cells = [{cells}], upper = [1000] }}"),
                &format!("boundary.x = [{inlet}, {outlet}]"),
                &format!("shallow_water = {{ manning = {manning}, rain = {rain} }}"),
                "initial = { file = 'dry.h5' }",
                "time.end = 3000",
            ];
            let mut case = Scenario::parse(CHANNEL, sandbox.path("case.toml"), &settings)?.start(cpu())?;
            case.finish()?;
            let difference: f64 =
                case.field("depth")?.iter().zip(exact).map(|(found, exact)| (found - exact).abs()).sum();
            let error = difference / exact.iter().sum::<f64>();
            assert!(error < 1.1 * expected, "{name} on {cells} cells: the error is {error:e}, not {expected:e}");
        }
    }
    Ok(())
}

#[test]
fn friction_slows_a_sheet_as_mannings_law_says() -> Result {
    let settings = [
        "grid = { cells = [2, 3], spacing = 100 }",
        "boundary = { x = 'periodic', y = 'periodic' }",
        "shallow_water.manning = 0.05",
        "initial = { depth = 0.2, velocity_x = 3, velocity_y = -4 }",
        "time = { dt = 0.001, end = 1 }",
    ];
    let slowing = 1.0 + 9.81 * 0.05_f64.powi(2) * 5.0 / 0.2_f64.powf(4.0 / 3.0);
    assert_near("the velocity", at_end(CHANNEL, &settings, "mean(velocity_y)")?, -4.0 / slowing, 2e-3);
    Ok(())
}

#[test]
fn a_basin_holds_all_the_rain_and_all_that_a_stretch_of_its_side_lets_in() -> Result {
    let settings = [
        "grid = { cells = [11, 10], spacing = 2 }",
        "boundary.y = 'slip_wall'",
        "boundary.x = ['slip_wall', { where = 'y < 6', then = { kind = 'discharge', value = '0.01 * t' }, else = 'slip_wall' }]",
        "shallow_water = { rain = 'if(x < 10, 1e-3, 0)', manning = '0.02 + y/1000' }",
        "initial = { bed = 'uniform() + x/10', depth = 0 }",
    ];
    let expected = 1e-3 * 200.0 * 20.0 + 6.0 * 0.01 * 20.0 * 20.0 / 2.0;
    assert_near("the volume", finished(CHANNEL, &settings)?.diagnostics()?["volume"], expected, 1e-12);
    Ok(())
}

#[test]
fn a_level_side_floods_a_dry_shore_up_to_itself() -> Result {
    let settings = [
        "grid.cells = [20]",
        "boundary.x = [{ kind = 'level', surface = 0.5 }, { kind = 'discharge', value = 0 }]",
        "shallow_water.manning = 0.3",
        "initial = { bed = 'x/100', depth = 0 }",
        "time.end = 400",
    ];
    let mut case = finished(CHANNEL, &settings)?;
    assert_near("the surface", max_abs(&(case.field("depth")? + case.field("bed")? - 0.5)), 0.0, 2e-3);
    Ok(())
}

#[test]
fn negative_friction_and_discharge_are_refused() {
    assert_refused(CHANNEL, &["shallow_water.manning=-0.1"], &["cannot be negative"]);
    assert_refused(CHANNEL, &["shallow_water.manning='t'"], &["cannot depend on the time"]);
    assert_refused(CHANNEL, &["boundary.x={kind='discharge', value=-1}"], &["counts inward"]);
}
