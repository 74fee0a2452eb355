//! Ghosts and messages of a grid that is cut, with threads for ranks.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use sim_backend_cpu::Reference;
use sim_core::backend::Fold;
use sim_core::{
    Action, Backend, Boundary, Expr, Grid, Halo, Message, Param, Precision, Program, Reduce, Result, Schedule,
    Simulation, Stage, along,
};

use super::launches::Counting;
use super::{Kind, assert_ghosts, boundary};
use crate::support::{assert_same_bits, compiled_backends, label, paint_noise, values};

type Log = Arc<Mutex<Vec<usize>>>;

/// Ranks as threads. Messages between two of them arrive in order.
#[derive(Default)]
pub struct Channels {
    senders: Vec<Sender<Message>>,
    receivers: Vec<Receiver<Message>>,
    /// The number of messages in each exchange of halos.
    log: Log,
}

impl Channels {
    fn connect(ranks: usize) -> Vec<Self> {
        let mut all: Vec<_> = (0..ranks).map(|_| Self::default()).collect();
        for (from, to) in (0..ranks).flat_map(|from| (0..ranks).map(move |to| (from, to))) {
            let (sender, receiver) = channel();
            all[from].senders.push(sender);
            all[to].receivers.push(receiver);
        }
        all
    }

    fn swap(&mut self, outgoing: &[Message], incoming: &mut [Message], meanwhile: &mut dyn FnMut()) {
        outgoing.iter().for_each(|message| self.senders[message.rank].send(message.clone()).unwrap());
        meanwhile();
        for rank in incoming.iter().map(|message| message.rank).collect::<Vec<_>>() {
            let arrived = self.receivers[rank].recv().unwrap();
            let slot = incoming.iter_mut().find(|message| (message.rank, message.tag) == (rank, arrived.tag)).unwrap();
            slot.bytes.copy_from_slice(&arrived.bytes);
        }
    }
}

impl Halo for Channels {
    fn exchange(&mut self, outgoing: &[Message], incoming: &mut [Message], meanwhile: &mut dyn FnMut()) -> Result<()> {
        self.log.lock().unwrap().push(outgoing.len());
        self.swap(outgoing, incoming, meanwhile);
        Ok(())
    }

    fn combine(&mut self, fold: Fold, values: &mut [u64]) -> Result<()> {
        let bytes: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        let outgoing: Vec<_> =
            (0..self.senders.len()).map(|rank| Message { rank, tag: 0, bytes: bytes.clone() }).collect();
        let mut incoming = outgoing.clone();
        self.swap(&outgoing, &mut incoming, &mut || ());
        for (index, value) in values.iter_mut().enumerate() {
            let words =
                incoming.iter().map(|message| u64::from_le_bytes(message.bytes[8 * index..][..8].try_into().unwrap()));
            *value = words.fold(0, |all, word| fold.apply(all, word));
        }
        Ok(())
    }
}

pub fn on_ranks(grid: &Grid, parts: [usize; 3], work: impl Fn(Grid, Box<Channels>) -> Result<()> + Sync) {
    std::thread::scope(|scope| {
        for (rank, link) in Channels::connect(parts.iter().product()).into_iter().enumerate() {
            let work = &work;
            scope.spawn(move || work(grid.split(parts, rank).unwrap(), Box::new(link)).unwrap());
        }
    });
}

#[test]
fn every_ghost_of_a_part_is_that_of_the_whole_under_any_sides_and_cut() -> Result<()> {
    let grid = Grid::with_unit_spacing(&[7, 6, 6])?;
    for number in 0..27 {
        let kinds =
            [1, 3, 9].map(|unit| [Kind::Periodic, Kind::WallAndOutflow, Kind::InflowAndWall][number / unit % 3]);
        for cuts in 1..8 {
            let parts = [0, 1, 2].map(|axis| 1 + (cuts >> axis & 1));
            on_ranks(&grid, parts, |part, link| assert_ghosts(&Reference, part, kinds, Some(link)));
        }
    }
    Ok(())
}

/// Steps of two fields, as in the phase field: one kernel reads corners of its own field and no ghost of the other.
/// It returns this rank's values, then the sum and greatest of all.
fn smear(backend: &dyn Backend, grid: Grid, halo: Option<Box<dyn Halo>>) -> Result<Vec<Vec<f64>>> {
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

#[test]
fn parts_of_a_grid_compute_the_bits_of_the_whole() -> Result<()> {
    // Half a row leaves an interior between the two borders of a GPU.
    let grid = Grid::with_unit_spacing(&[150, 11, 16])?;
    let whole = smear(&Reference, grid.clone(), None)?;
    let mut cases: Vec<(Arc<dyn Backend>, _)> =
        vec![(Arc::new(Reference), [2, 3, 2]), (Arc::new(Reference), [1, 2, 1])];
    cases.push((compiled_backends()[0].clone(), [2, 1, 2]));
    for backend in compiled_backends() {
        if let Some(device) = backend.device() {
            // The second device has no mirror, like one that a user has written.
            cases.extend([(backend.clone(), [2, 1, 2]), (Counting::around(device).1, [2, 1, 2])]);
        }
    }
    for (backend, parts) in cases {
        on_ranks(&grid, parts, |grid, link| {
            let part = grid.part();
            let position = |index| {
                part.cell(index).iter().zip([1, 150, 150 * 11]).map(|(index, stride)| index * stride).sum::<i64>()
            };
            let own = |all: &Vec<f64>| (0..part.len()).map(|index| all[position(index) as usize]).collect();
            let expected = [own(&whole[0]), own(&whole[1]), own(&whole[2]), whole[3].clone()];
            let context = format!("{} in {part:?} of {parts:?}", label(&*backend));
            assert_same_bits(&smear(&*backend, grid, Some(link))?, &expected, &context);
            Ok(())
        });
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
    });
    Ok(())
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
    });
    Ok(())
}
