use super::{Frame, Measured, assert_as_with_short_steps, assert_same_in, for_any};
use crate::support::assert_near;

/// Ponds and dry land on a rough slope, with every force and every kind of side.
const RIVER: &str = "
model = 'shallow_water'
time = { cfl = 0.45, end = '0.6 * T' }
boundary.@a = @({ kind = 'discharge', value = '0.2 * b * L^2/T' }; 'outflow')@
boundary.@b = [{ where = 'a < 2', then = { kind = 'level', surface = '0.9 * L' }, else = 'slip_wall' }, 'outflow']
shallow_water = { gravity = '9.81 * L/T^2', dry_depth = '1e-6 * L', manning = '0.05 * r3 * T / L^(1/3)', rain = '0.01 * L/T' }
initial = { bed = '(r0 - a/9) * L', depth = 'max(0, r1 - 0.3) * L', velocity_@a = '(r2 - 0.5) * S * L/T' }
";

#[test]
fn the_units_and_the_order_of_the_axes_do_not_matter() {
    let discharge = |frame: Frame| frame.length.powi(2) / frame.time;
    let fields: [Measured; 3] =
        [("depth", |frame| frame.length), ("discharge_@a", discharge), ("discharge_@b", discharge)];
    for_any(4, |seed, frame| assert_same_in(frame, RIVER, seed, &fields, 1e-9));
}

#[test]
fn a_closed_basin_keeps_its_water_and_gains_no_energy() {
    for_any(8, |seed, _| {
        let scheme = format!("shallow_water = {{ theta = {} }}", [1.0, 1.3, 2.0][seed as usize % 3]);
        let bed = format!("initial.bed = {} * (r0 + (4.5 - a)/2)", [0.1, 1.0, 5.0, 30.0][seed as usize / 3 % 4]);
        let closed = ["boundary = { x = 'slip_wall', y = 'periodic' }", &scheme, &bed, "time.end = 4"];
        let mut basin = Frame::PLAIN.start(RIVER, seed, &closed)?;
        let first = basin.diagnostics()?;
        let mut least = first["energy"];
        while !basin.is_finished() {
            basin.advance(5)?;
            let now = basin.diagnostics()?;
            assert_near("the volume", now["volume"] / first["volume"], 1.0, 1e-13);
            // The scheme has no strict inequality, so the energy may rise a little in passing.
            assert!(now["energy"] < least + 0.007 * first["energy"], "the energy has risen from {least} to {now:?}");
            least = least.min(now["energy"]);
        }
        assert!(basin.diagnostics()?["energy"] < first["energy"]);
        Ok(())
    });
}

#[test]
fn a_lake_stays_at_rest_between_any_sides() {
    for_any(4, |seed, _| {
        let sides = "boundary = { x = [{ kind = 'discharge', value = 0 }, 'outflow'], y = [{ kind = 'level', surface = 0.5 }, 'slip_wall'] }";
        let still = [sides, "shallow_water.rain = 0", "initial = { bed = 'r0 - a/9', surface = 0.5 }", "time.end = 3"];
        let mut lake = Frame::PLAIN.start(RIVER, seed, &still)?;
        let depth = lake.field("depth")?;
        lake.finish()?;
        super::assert_agree("the depth", &lake.field("depth")?, &depth, 1e-13);
        Ok(())
    });
}

#[test]
fn the_cfl_step_agrees_with_a_short_one() {
    // With a jump at every face the steps are only first order, so a single cell may be off by a few percent.
    for_any(3, |seed, _| assert_as_with_short_steps(RIVER, seed, (200, 0.5), "depth", 0.05));
}
