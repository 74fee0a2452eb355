//! The multigrid cycle alone, and how many of them hard grids and materials take.

use sim_core::{Expr, Grid, Precision, Program, Schedule, Simulation, along};
use sim_models::solver::{Matrix, Multigrid};

use super::{ZERO, in_box};
use crate::support::{Result, Sandbox, assert_near, backends, checkout, cpu};

#[test]
fn one_cycle_is_as_stored() -> Result {
    let stored = sim_store::Reader::open(checkout("tests/data/equations/steady.h5"))?;
    let stored = |name: &str| stored.values::<f64>(&format!("cycle/{name}"));
    let grid = Grid::new(&[13, 7], &[0.0; 2], &[0.1, 0.35])?;
    let mut program = Program::builder(grid.clone(), Precision::F64);
    let data = program.field("data", ["k", "sink", "inside"]);
    let (k, is_inside) = (data.get(0), data.get(2).gt(0.0));
    let [faces, sides] = [true, false].map(|is_face| {
        let entry = |axis: usize| {
            let (scale, [before, after]) = (grid.spacing()[axis].powi(-2), [-1, 1].map(|cell| along(axis, cell)));
            let harmonic = 2.0 * k * k.shifted(before) / (k + k.shifted(before));
            let is_closed = Expr::index(0).equals(12.0) & Expr::from(axis == 0);
            let walls = [!is_inside.shifted(before), !is_inside.shifted(after) & !is_closed];
            let to_walls: Expr = walls.into_iter().map(|is_wall| is_wall.select(2.0 * k, 0.0)).sum();
            is_inside
                .select(if is_face { is_inside.shifted(before).select(harmonic, 0.0) } else { to_walls } * scale, 0.0)
        };
        vec![entry(0), entry(1)]
    });
    let matrix = Matrix::new(faces, sides, is_inside.select(data.get(1), 0.0));
    let multigrid = Multigrid::new(&mut program, "u", &[matrix], [false, true, true]);
    let outside = sim_core::GhostRule::untouched();
    let fill = program.fill(data, &sim_core::Boundary::periodic().with(0, outside.clone(), outside));

    let mut simulation =
        Simulation::new(backends().next().ok_or("no backend")?, program.finish()?, &Schedule::default())?;
    for (component, name) in ["k", "sink", "inside"].into_iter().enumerate() {
        simulation.write(data, component, grid.whole(), &stored(name)?)?;
    }
    simulation.run(&[&[sim_core::Action::Fill(fill)], multigrid.rebuild()].concat())?;
    simulation.write(multigrid.rhs(), 0, grid.whole(), &stored("r")?)?;
    simulation.run(multigrid.cycle())?;
    let expected = stored("z")?.into_iter().zip(stored("inside")?).map(|(z, inside)| z * inside);
    for (&found, expected) in simulation.array(multigrid.solution(), 0)?.iter().zip(expected) {
        assert_near("the cycle's result", found, expected, 1e-14);
    }
    Ok(())
}

const NOISE: [&str; 3] = ["equations.f = 0", "initial.f = normal()", "steady.u = laplace(u) + f + 3 * cos(3*x)"];

#[track_caller]
fn assert_cycles(config: &str, settings: &[&str], expected: u64) -> Result {
    let scenario = sim::Scenario::parse(config, "case.toml", settings)?;
    let is_large = scenario.program().grid().whole().len() > 10_000;
    let backend = if is_large { cpu() } else { backends().next().ok_or("no backend")? };
    let taken = scenario.start(backend)?.solver_cycles().ok_or("nothing was solved")?;
    assert!(10 * taken <= 13 * expected, "{taken} cycles, not {expected}, for {settings:?} in\n{config}");
    Ok(())
}

/// Each row has the cells, and the cycles of a separate implementation with sides of a value, closed and periodic.
fn assert_table(rows: &[(&[usize], [u64; 3])]) -> Result {
    for (cells, counts) in rows {
        for (side, &count) in [ZERO, "'no_flux'", "'periodic'"].into_iter().zip(counts).filter(|&(_, &count)| count > 0)
        {
            assert_cycles(&in_box(cells, side), &NOISE, count)?;
        }
    }
    Ok(())
}

#[test]
fn small_and_thin_grids_take_about_ten_cycles() -> Result {
    assert_table(&[(&[64, 64], [9, 9, 9]), (&[1021, 3], [8, 9, 9])])
}

#[test]
#[ignore = "compiles the kernels of many grids"]
fn large_odd_and_prime_grids_take_about_ten_cycles() -> Result {
    assert_table(&[
        (&[256, 256], [9, 9, 9]),
        (&[1024, 1024], [9, 0, 0]),
        (&[257, 257], [10, 11, 11]),
        (&[251, 127], [10, 10, 10]),
        (&[32, 32, 32], [10, 8, 9]),
        (&[65, 65, 65], [10, 12, 14]),
        (&[61, 37, 53], [10, 10, 12]),
    ])
}

#[test]
fn stretched_cells_symmetry_and_a_disc_take_no_more() -> Result {
    let held = in_box(&[48, 48], ZERO);
    let axis = "boundary.x = ['no_flux', { kind = 'value', value = 0 }]";
    for (settings, count) in [
        (&["grid.spacing = [0.02, 0.028]"][..], 10),
        (&["grid.spacing = [0.02, 200]"], 10),
        (&["grid.symmetry = cylindrical", axis], 10),
        (&["domain.inside = (x - 0.5)^2 + (y - 0.5)^2 < 0.2", "boundary.wall = { kind = 'value', value = 0 }"], 12),
    ] {
        assert_cycles(&held, &[&NOISE[..], settings].concat(), count)?;
    }
    Ok(())
}

/// White noise is smoothed by diffusing it, for the time that gives a Gaussian of three cells.
#[test]
#[ignore = "takes a thousand cycles on 40,000 cells"]
fn jumps_in_the_conductivity_take_the_stated_cycles() -> Result {
    let (sandbox, config) = (Sandbox::new(), in_box(&[200, 200], "'no_flux'"));
    let smoothing = "equations.f = 'laplace(f) / 200^2'\ninitial.f = 'normal()'\ntime = { dt = 0.1, end = 4.5 }";
    sandbox.write("blobs.toml", config.clone() + smoothing);
    sandbox.run("blobs.toml", "blobs", &["--backend=reference"]);
    let blobs = format!("initial.f = {{ file = '{}' }}", sandbox.path("blobs/run.h5").display());
    for (shape, counts) in [
        ("initial.f = 0.07 - (x - 0.45)^2 - (y - 0.55)^2", [15, 15, 15, 15]),
        ("initial.f = 0.1 - (mod(5*x, 1) - 0.5)^2 - (mod(5*y, 1) - 0.5)^2", [13, 39, 88, 127]),
        // Blobs and the rest are alike, so which of the two extremes is the harder depends on the draw.
        (&blobs, [204, 43, 141, 204]),
    ] {
        for (contrast, count) in ["1e-6", "1e2", "1e4", "1e6"].into_iter().zip(counts) {
            let equation = format!("steady.u = div(harmonic(if(f > 0, {contrast}, 1)) * grad(u))");
            let sides = "boundary.fields.u.x = [{ kind = 'value', value = 0 }, { kind = 'value', value = 1 }]";
            assert_cycles(&config, &["equations.f = 0", shape, sides, &equation], count)?;
        }
    }
    Ok(())
}

#[test]
fn one_field_takes_at_most_twelve_numbers_a_cell() -> Result {
    let reference = backends().next().ok_or("no backend")?;
    for cells in [&[2048, 2048][..], &[256, 256, 256]] {
        for equation in
            ["laplace(u) + 1", "div(exp(x * y) * grad(u)) + d_dx(u) - u + 1", "div((1 + u^2) * grad(u)) - exp(u)"]
        {
            let scenario =
                sim::Scenario::parse(&in_box(cells, ZERO), "case.toml", &[&format!("steady.u = {equation}")])?;
            let bytes = reference.memory_needed(&scenario.program(), &scenario.schedule);
            let numbers = bytes as f64 / 8.0 / cells.iter().product::<usize>() as f64;
            assert!(numbers <= 12.0, "{equation} on {cells:?} takes {numbers} numbers a cell");
        }
    }
    Ok(())
}
