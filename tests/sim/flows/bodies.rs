//! The forces on bodies, and their heat.

use super::{assert_within, compiled};
use crate::support::inline::{finished, started};
use crate::support::{Result, assert_near};

#[test]
fn a_wedge_feels_the_pressure_behind_its_oblique_shock() -> Result {
    let config = "
        model = 'euler'
        grid = { cells = [60, 40], upper = [1.5, 1] }
        time = { cfl = 0.8, end = 1.6 }
        boundary.x = [{ kind = 'inflow', density = 1.4, velocity_x = 3, pressure = 1 }, 'outflow']
        boundary.y = ['slip_wall', 'outflow']
        euler.bodies = [{ name = 'wedge', distance = 'y * cos(pi/12) - (x - 0.25) * sin(pi/12)' }]
        initial = { density = 1.4, velocity_x = 3, pressure = 1 }
    ";
    assert_within("the drag", compiled(config, &[])?.diagnostics()?["force_x_wedge"], 0.9451, 0.005);
    Ok(())
}

/// The series of Sangani and Acrivos (1982) gives 24.81 for cylinders that fill a tenth of the plane.
#[test]
#[ignore = "takes a quarter of a minute"]
fn an_array_of_cylinders_has_the_drag_of_stokes_flow() -> Result {
    let config = "
        model = 'euler'
        grid.upper = [1, 1]
        time = { cfl = 1, end = 11 }
        boundary = { x = 'periodic', y = 'periodic' }
        euler = { viscosity = 0.03, flux = 'hybrid', weights = 'z', source = { momentum_x = 1e-4, energy = '1e-4 * velocity_x' } }
        initial = { density = 1, pressure = 1 }
        diagnostics.drag = '1e-4 / (0.03 * integral(velocity_x))'
    ";
    let body = "euler.bodies=[{name='rod', distance='sqrt((x - 0.5)^2 + (y - 0.5)^2) - sqrt(0.1/pi)', temperature=1}]";
    for (cells, expected) in [("grid.cells=[16, 16]", 23.39), ("grid.cells=[32, 32]", 24.98)] {
        assert_within(cells, compiled(config, &[cells, body])?.diagnostics()?["drag"], expected, 0.002);
    }
    Ok(())
}

const ROW: &str = "
model = 'euler'
grid = { cells = [24, 11], upper = [2, 1] }
time = { dt = 0.002, steps = 5 }
boundary = { x = 'periodic', y = 'periodic' }
initial = { density = 1, velocity_x = 0.4, velocity_y = 0.1, pressure = 1 }

[[euler.bodies]]
name = 'first'
distance = 'sqrt((x - 0.52)^2 + (y - 0.47)^2) - 0.24'

[[euler.bodies]]
name = 'second'
distance = 'sqrt((x - 1.52)^2 + (y - 0.47)^2) - 0.24'
";

#[test]
fn each_of_two_bodies_in_a_row_feels_what_one_does_in_half_the_period() -> Result {
    let half = [
        "grid={cells=[12, 11], upper=[1, 1]}",
        "euler.bodies=[{name='only', distance='sqrt((x - 0.52)^2 + (y - 0.47)^2) - 0.24'}]",
    ];
    for viscosity in ["euler.viscosity=0", "euler.viscosity=0.02"] {
        let both = finished(ROW, &[viscosity])?.diagnostics()?;
        let alone = finished(ROW, &[half[0], half[1], viscosity])?.diagnostics()?;
        assert!(alone["force_x_only"] > 0.1, "{alone:?}");
        for (axis, body) in ["x", "y"].into_iter().flat_map(|axis| [(axis, "first"), (axis, "second")]) {
            assert_near(viscosity, both[&format!("force_{axis}_{body}")], alone[&format!("force_{axis}_only")], 1e-12);
        }
    }
    Ok(())
}

/// The third body overlaps the first, and the fourth reaches through a wall.
#[test]
fn bodies_and_walls_take_just_the_momentum_and_the_energy_that_the_gas_loses() -> Result {
    let settings = [
        "euler.viscosity=0.02",
        "euler.bodies=[{name='hot', distance='sqrt((x - 0.52)^2 + (y - 0.47)^2) - 0.24', temperature=2}, \
         {name='cold', distance='sqrt((x - 1.52)^2 + (y - 0.47)^2) - 0.24', temperature=0.5}, \
         {name='arm', distance='max(abs(x - 0.8) - 0.2, abs(y - 0.5) - 0.1)'}, \
         {name='stump', distance='max(abs(x - 1.1) - 0.1, y - 0.2)', temperature=1.1}]",
        "boundary.y=[{kind='no_slip_wall', name='walls', temperature=1.2, velocity_x=1}, {kind='slip_wall', name='walls'}]",
        "time.dt=1e-6",
    ];
    let mut case = started(ROW, &settings)?;
    let before = case.diagnostics()?;
    case.advance(1)?;
    let after = case.diagnostics()?;
    assert!(before["heat_hot"] < -0.1 && before["heat_cold"] > 0.1 && before["heat_arm"] == 0.0, "{before:?}");
    for (total, load) in [("momentum_x", "force_x"), ("momentum_y", "force_y"), ("energy", "heat")] {
        let names = ["hot", "cold", "arm", "stump", "walls"].map(|name| format!("{load}_{name}"));
        let taken: f64 = names.iter().map(|name| 0.5 * (before[name] + after[name])).sum();
        assert_near(total, (before[total] - after[total]) / 1e-6, taken, 1e-7);
    }
    Ok(())
}

#[test]
fn solid_cells_keep_their_state_and_count_for_nothing() -> Result {
    let settings = [
        "euler={gravity=[0, -1], bodies=[{name='slab', distance='y - 3/11'}]}",
        "boundary.y='slip_wall'",
        "initial.density='if(y < 3/11, 0.01, 1)'",
        "diagnostics={area='integral(1)', thinnest='min(density)', heat_slab='7'}",
    ];
    let mut case = finished(ROW, &settings)?;
    let series = case.diagnostics()?;
    assert_near("the area", series["area"], 16.0 / 11.0, 1e-14);
    assert_near("the mass", series["mass"], 16.0 / 11.0, 1e-14);
    assert!(series["thinnest"] > 0.9 && series["min_density"] > 0.9 && series["heat_slab"] == 7.0, "{series:?}");
    assert_eq!((case.field("solid")?.sum(), case.field("momentum_y")?[[2, 5]]), (72.0, 0.01 * 0.1));
    Ok(())
}
