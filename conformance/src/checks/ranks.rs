//! A grid that is cut into parts, whose ghosts travel in messages.

use sim_backend_cpu::Reference;
use sim_core::{
    Action, Backend, Boundary, Expr, Grid, Halo, Param, Precision, Program, Reduce, Result, Schedule, Simulation,
    Stage, along,
};

use super::halos::{Kind, boundary};
use crate::channels::on_ranks;
use crate::support::{Subjects, assert_same_bits, is_variant, label, paint_noise, values};

/// Steps of two fields, as in the phase field: one kernel reads corners of its own field and no ghost of the other.
/// It returns this rank's values, then the sum and greatest of all.
pub fn smear(backend: &dyn Backend, grid: Grid, halo: Option<Box<dyn Halo>>) -> Result<Vec<Vec<f64>>> {
    let mut program = Program::builder(grid, Precision::F64);
    let (u, v) = (program.field("u", ["a", "b"]), program.field("v", ["c"]));
    let (next_u, next_v) = (program.twin(u), program.twin(v));
    let flux = Stage::on_faces(1, &[u.at(0, [1, 0, -2]) * u.at(1, [-1, -1, 1]) + Expr::index(1)]);
    let smeared = [flux.difference(0) + v.get(0), u.at(0, along(0, -2)) - u.at(1, [1, 1, 1])];
    let first = program.kernel("smear").store(next_u, &smeared).add();
    let around: Expr = (0..3).map(|axis| v.at(0, along(axis, 1)) - v.at(0, along(axis, -1))).sum();
    let second = program.kernel("follow").store(next_v, &[around + u.at(1, [0, 1, 0])]).add();
    let sides = boundary([Kind::InflowAndWall, Kind::Periodic, Kind::WallAndOutflow]);
    let fills = [program.fill(u, &sides), program.fill(v, &Boundary::periodic())].map(Action::Fill);
    let reduction = program.reduction("totals", &[Reduce::Sum(v.get(0)), Reduce::Max(v.at(0, [0, 1, 0]))]);
    let mut simulation = Simulation::with_halo(backend, program.finish()?, &Schedule::default(), halo)?;
    paint_noise(&mut simulation, u)?;
    paint_noise(&mut simulation, v)?;
    simulation.run(&fills)?;
    for step in 0..3 {
        simulation.set(Param::TIME, step.into());
        simulation.run(&[Action::Launch(first), Action::Swap(u, next_u), fills[0]])?;
        simulation.run(&[Action::Launch(second), Action::Swap(v, next_v), fills[1]])?;
    }
    Ok([values(&mut simulation, u)?, values(&mut simulation, v)?, vec![simulation.reduce(reduction)?]].concat())
}

pub fn parts_of_a_grid_compute_the_bits_of_the_whole(backends: Subjects) -> Result<()> {
    let mut distinct = backends.iter().enumerate().filter(|&(number, _)| !is_variant(backends, number));
    distinct.try_for_each(|(_, backend)| assert_parts(&**backend, [2, 1, 2]))
}

pub fn assert_parts(backend: &dyn Backend, parts: [usize; 3]) -> Result<()> {
    // Half a row leaves an interior between the two borders of a GPU.
    let grid = Grid::with_unit_spacing(&[150, 11, 16])?;
    let whole = smear(&Reference, grid.clone(), None)?;
    on_ranks(&grid, parts, |grid, link| {
        let part = grid.part();
        let position =
            |index| part.cell(index).iter().zip([1, 150, 150 * 11]).map(|(index, stride)| index * stride).sum::<i64>();
        let own = |all: &Vec<f64>| (0..part.len()).map(|index| all[position(index) as usize]).collect();
        let expected = [own(&whole[0]), own(&whole[1]), own(&whole[2]), whole[3].clone()];
        let context = format!("{} in {part:?} of {parts:?}", label(backend));
        assert_same_bits(&smear(backend, grid, Some(link))?, &expected, &context);
        Ok(())
    })
}
