//! Ghosts and messages of a grid that is cut, with threads for ranks.

use sim_backend_cpu::Reference;
use sim_conformance::channels::on_ranks;
use sim_conformance::checks::halos::{Kind, assert_ghosts};
use sim_conformance::checks::levels::{CELLS, assert_down_and_up};
use sim_conformance::checks::ranks::{assert_parts, smear};
use sim_conformance::support::PRECISIONS;
use sim_core::{Action, Boundary, Grid, Precision, Program, Reduce, Result, Schedule, Simulation, along};

#[test]
fn every_ghost_of_a_part_is_that_of_the_whole_under_any_sides_and_cut() -> Result<()> {
    let grid = Grid::with_unit_spacing(&[7, 6, 6])?;
    for number in 0..27 {
        let kinds =
            [1, 3, 9].map(|unit| [Kind::Periodic, Kind::WallAndOutflow, Kind::InflowAndWall][number / unit % 3]);
        for cuts in 1..8 {
            let parts = [0, 1, 2].map(|axis| 1 + (cuts >> axis & 1));
            on_ranks(&grid, parts, |part, link| assert_ghosts(&Reference, part, kinds, Some(link)))?;
        }
    }
    Ok(())
}

#[test]
fn ranks_on_cpus_meet_once_for_a_step_of_two_kernels() -> Result<()> {
    on_ranks(&Grid::with_unit_spacing(&[12, 11, 6])?, [2, 1, 1], |part, link| {
        let log = link.log.clone();
        smear(&Reference, part, Some(link))?;
        // Each step sends one face of `u` and two of `v`. The reduction reads no ghost that is sent.
        assert_eq!(*log.lock().unwrap(), [3; 3]);
        Ok(())
    })
}

#[test]
fn a_field_is_sent_again_only_if_it_may_have_changed() -> Result<()> {
    on_ranks(&Grid::with_unit_spacing(&[8])?, [2, 1, 1], |part, link| {
        let (log, cells) = (link.log.clone(), part.part());
        let mut program = Program::builder(part, Precision::F64);
        let field = program.field("u", ["u"]);
        let double = Action::Launch(program.kernel("double").store(field, &[2.0 * field.get(0)]).add());
        let fill = Action::Fill(program.fill(field, &Boundary::periodic()));
        let [own, next] = [0, 1].map(|cells| program.reduction("sum", &[Reduce::Sum(field.at(0, along(0, cells)))]));
        let mut simulation = Simulation::with_halo(&Reference, program.finish()?, &Schedule::default(), Some(link))?;
        let sum_and_exchanges = |simulation: &mut Simulation, actions: &[Action], reduction| {
            simulation.run(actions)?;
            Result::Ok((simulation.reduce(reduction)?[0], std::mem::take(&mut *log.lock().unwrap()).len()))
        };
        simulation.write(field, 0, cells, &[1.0; 4])?;
        assert_eq!(sum_and_exchanges(&mut simulation, &[fill], own)?, (8.0, 0));
        assert_eq!(sum_and_exchanges(&mut simulation, &[fill, fill], next)?, (8.0, 1));
        if cells.lower[0] == 0 {
            simulation.write(field, 0, cells, &[2.0; 4])?;
        }
        simulation.forbid_writes(true);
        assert_eq!(sum_and_exchanges(&mut simulation, &[fill], next)?, (12.0, 1));
        assert_eq!(sum_and_exchanges(&mut simulation, &[fill], next)?, (12.0, 0));
        assert_eq!(sum_and_exchanges(&mut simulation, &[double, fill], next)?, (24.0, 1));
        simulation.forbid_writes(false);
        assert_eq!(sum_and_exchanges(&mut simulation, &[fill], next)?, (24.0, 1));
        Ok(())
    })
}

#[test]
fn levels_do_not_depend_on_the_cut() -> Result<()> {
    let (grid, cuts) =
        (Grid::with_unit_spacing(&CELLS)?, [[2, 1, 1], [3, 1, 1], [2, 2, 1], [2, 2, 2], [1, 1, 5], [8, 1, 1]]);
    for (parts, precision) in cuts.into_iter().zip(PRECISIONS.into_iter().cycle()) {
        on_ranks(&grid, parts, |part, link| assert_down_and_up(&Reference, part, precision, Some(link)))?;
    }
    Ok(())
}

#[test]
fn uneven_parts_compute_the_bits_of_the_whole() -> Result<()> {
    [[2, 3, 2], [1, 2, 1]].into_iter().try_for_each(|parts| assert_parts(&Reference, parts))
}
