//! Ghost cells, against a plain recursive definition, also when threads stand in for ranks.

use std::sync::mpsc::{Receiver, Sender, channel};

use sim_backend_cpu::Reference;
use sim_core::backend::Fold;
use sim_core::{
    Action, Backend, Boundary, Expr, GhostRule, Grid, Halo, Message, Param, Precision, Program, Reduce, Region, Result,
    Schedule, Simulation, Stage, along,
};

use crate::support::{all_backends, assert_same_bits, compiled_backends, label, noise, paint_noise, values};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Periodic,
    /// Mirrored with a change of sign below, and the nearest cell above.
    WallAndOutflow,
    /// A function of position and time below, and mirrored above.
    InflowAndWall,
}

const TIME: f64 = 0.25;

fn boundary(kinds: [Kind; 3]) -> Boundary {
    let inflow = Expr::index(0) + 32.0 * Expr::index(1) + 1024.0 * Expr::index(2) + Param::TIME;
    let negated = GhostRule::new(|ghost| ghost.mirrored().into_iter().map(|value| -value).collect());
    (0..3).fold(Boundary::periodic(), |boundary, axis| match kinds[axis] {
        Kind::Periodic => boundary,
        Kind::WallAndOutflow => boundary.with(axis, negated.clone(), GhostRule::nearest()),
        Kind::InflowAndWall => boundary.with(axis, GhostRule::given(vec![inflow; 2]), GhostRule::mirrored()),
    })
}

/// The value in any cell: wrapped on the periodic axes, then by the rule of the last axis that it lies beyond.
fn expected(kinds: [Kind; 3], cells: [usize; 3], cell: [i64; 3], component: usize) -> f64 {
    let cells = cells.map(|count| count as i64);
    let cell: [i64; 3] = std::array::from_fn(|axis| {
        if kinds[axis] == Kind::Periodic { cell[axis].rem_euclid(cells[axis]) } else { cell[axis] }
    });
    let Some(axis) = (0..3).rev().find(|&axis| !(0..cells[axis]).contains(&cell[axis])) else {
        return noise(cell, component);
    };
    let at = |index: i64| {
        expected(
            kinds,
            cells.map(|count| count as usize),
            std::array::from_fn(|a| if a == axis { index } else { cell[a] }),
            component,
        )
    };
    match (kinds[axis], cell[axis] < 0) {
        (Kind::WallAndOutflow, true) => -at(-1 - cell[axis]),
        (Kind::WallAndOutflow, false) => at(cells[axis] - 1),
        (_, true) => (cell[0] + 32 * cell[1] + 1024 * cell[2]) as f64 + TIME,
        (_, false) => at(2 * cells[axis] - 1 - cell[axis]),
    }
}

#[test]
fn every_ghost_is_right_in_corners_and_on_axes_shorter_than_the_halo() -> Result<()> {
    use Kind::*;
    let cases = [
        ([13, 17, 19], [InflowAndWall, Periodic, WallAndOutflow]),
        ([1, 1, 33], [Periodic, WallAndOutflow, InflowAndWall]),
        ([2, 1, 2], [WallAndOutflow, InflowAndWall, Periodic]),
    ];
    for ((cells, kinds), backend) in
        cases.into_iter().flat_map(|case| all_backends().map(move |backend| (case, backend)))
    {
        let mut program = Program::builder(Grid::with_unit_spacing(&cells)?, Precision::F64);
        let field = program.field("u", ["a", "b"]);
        let twin = program.twin(field);
        program.kernel("reader").store(twin, &field.all_at([3, -3, 3])).add();
        let fill = program.fill(field, &boundary(kinds));
        let mut simulation = Simulation::new(backend, program.finish()?, &Schedule::default())?;
        paint_noise(&mut simulation, field)?;
        simulation.run(&[Action::Set(Param::TIME, TIME), Action::Fill(fill)])?;

        let padded = Region::of_size(cells).grown([3; 3]);
        let mut found = vec![0.0; padded.len()];
        simulation.read(field, 1, padded, &mut found)?;
        let expected = (0..padded.len()).map(|index| expected(kinds, cells, padded.cell(index), 1)).collect();
        assert_same_bits(&[found], &[expected], &format!("{} on {cells:?}", label(backend)));
    }
    Ok(())
}

/// Ranks as threads. Messages between two of them arrive in order.
struct Channels {
    senders: Vec<Sender<Message>>,
    receivers: Vec<Receiver<Message>>,
}

impl Channels {
    fn connect(ranks: usize) -> Vec<Self> {
        let mut all: Vec<_> = (0..ranks).map(|_| Self { senders: Vec::new(), receivers: Vec::new() }).collect();
        for (from, to) in (0..ranks).flat_map(|from| (0..ranks).map(move |to| (from, to))) {
            let (sender, receiver) = channel();
            all[from].senders.push(sender);
            all[to].receivers.push(receiver);
        }
        all
    }
}

impl Halo for Channels {
    fn exchange(&mut self, outgoing: &[Message], incoming: &mut [Message], meanwhile: &mut dyn FnMut()) -> Result<()> {
        outgoing.iter().for_each(|message| self.senders[message.rank].send(message.clone()).unwrap());
        meanwhile();
        for rank in incoming.iter().map(|message| message.rank).collect::<Vec<_>>() {
            let arrived = self.receivers[rank].recv().unwrap();
            let slot = incoming.iter_mut().find(|message| (message.rank, message.tag) == (rank, arrived.tag)).unwrap();
            slot.bytes.copy_from_slice(&arrived.bytes);
        }
        Ok(())
    }

    fn combine(&mut self, fold: Fold, values: &mut [u64]) -> Result<()> {
        let bytes: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        let outgoing: Vec<_> =
            (0..self.senders.len()).map(|rank| Message { rank, tag: 0, bytes: bytes.clone() }).collect();
        let mut incoming = outgoing.clone();
        self.exchange(&outgoing, &mut incoming, &mut || ())?;
        for (index, value) in values.iter_mut().enumerate() {
            let words =
                incoming.iter().map(|message| u64::from_le_bytes(message.bytes[8 * index..][..8].try_into().unwrap()));
            *value = words.fold(0, |all, word| fold.apply(all, word));
        }
        Ok(())
    }
}

/// Three steps of a stencil that reads corners. It returns this rank's values, then the sum and greatest of all.
fn smear(backend: &dyn Backend, grid: Grid, halo: Option<Box<dyn Halo>>) -> Result<Vec<Vec<f64>>> {
    let mut program = Program::builder(grid, Precision::F64);
    let field = program.field("u", ["a", "b"]);
    let twin = program.twin(field);
    let flux = Stage::on_faces(1, &[field.at(0, [1, 0, -2]) * field.at(1, [-1, -1, 1]) + Expr::index(1)]);
    let kernel = program
        .kernel("smear")
        .store(twin, &[flux.difference(0), field.at(0, along(0, -2)) - field.at(1, [1, 1, 1])])
        .add();
    let fill = program.fill(field, &boundary([Kind::InflowAndWall, Kind::Periodic, Kind::WallAndOutflow]));
    let reduction = program.reduction("totals", &[Reduce::Sum(field.get(0)), Reduce::Max(field.at(1, [1, 1, 0]))]);
    let mut simulation = Simulation::with_halo(backend, program.finish()?, &Schedule::default(), halo)?;
    paint_noise(&mut simulation, field)?;
    simulation.run(&[Action::Fill(fill)])?;
    for step in 0..3 {
        simulation.run(&[
            Action::Set(Param::TIME, step.into()),
            Action::Launch(kernel),
            Action::Swap(field, twin),
            Action::Fill(fill),
        ])?;
    }
    Ok([values(&mut simulation, field)?, vec![simulation.reduce(reduction)?]].concat())
}

#[test]
fn parts_of_a_grid_compute_the_bits_of_the_whole() -> Result<()> {
    let grid = Grid::with_unit_spacing(&[75, 11, 15])?;
    let whole = smear(&Reference, grid.clone(), None)?;
    let cases =
        [(&Reference as &dyn Backend, [2, 3, 2]), (&Reference, [1, 2, 1]), (&*compiled_backends()[0], [2, 1, 2])];
    for (backend, parts) in cases {
        let (grid, whole) = (&grid, &whole);
        std::thread::scope(|scope| {
            for (rank, link) in Channels::connect(parts.iter().product()).into_iter().enumerate() {
                scope.spawn(move || {
                    let grid = grid.split(parts, rank).unwrap();
                    let part = grid.part();
                    let position = |index| {
                        part.cell(index).iter().zip([1, 75, 75 * 11]).map(|(index, stride)| index * stride).sum::<i64>()
                    };
                    let own = |all: &Vec<f64>| (0..part.len()).map(|index| all[position(index) as usize]).collect();
                    let expected = [own(&whole[0]), own(&whole[1]), whole[2].clone()];
                    assert_same_bits(
                        &smear(backend, grid, Some(Box::new(link))).unwrap(),
                        &expected,
                        &format!("rank {rank} of {parts:?}"),
                    );
                });
            }
        });
    }
    Ok(())
}
