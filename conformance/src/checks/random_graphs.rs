//! Seeded random kernels with nested stages and guards, under every schedule.

use std::sync::Arc;

use sim_backend_cpu::Reference;
use sim_core::random::philox;
use sim_core::{
    Action, Backend, Boundary, Expr, Field, GhostRule, Grid, Offset, Param, Placement, Program, Result, Schedule,
    Simulation, Stage, along, when,
};

use crate::support::{PRECISIONS, Subjects, assert_same_bits, is_variant, label, paint_noise, values};

const GRIDS: [&[usize]; 6] = [&[13, 17, 19], &[1, 1, 33], &[37, 23], &[150, 31, 30], &[2101], &[5, 40]];

struct Generator {
    seed: u32,
    draws: u32,
    dimensions: usize,
    field: Field,
    stages: Vec<Stage>,
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.draws += 1;
        philox([self.draws, 0, 0, 0], [self.seed, 7])[0] as usize % bound
    }

    /// Mostly along one axis, as in real stencils, which is what lets a GPU keep a stage in registers.
    fn offset(&mut self, favourite: usize) -> Offset {
        let is_diagonal = self.below(6) == 0;
        std::array::from_fn(|axis| {
            if axis == favourite || (is_diagonal && axis < self.dimensions) { self.below(3) as i32 - 1 } else { 0 }
        })
    }

    fn leaf(&mut self) -> Expr {
        let axis = self.below(self.dimensions);
        match self.below(11) {
            10 => (Expr::index(self.dimensions - 1) * 0.21 - Param::TIME).sin(),
            0 => (Expr::index(axis) * 0.37 + Param::TIME).sqrt().max(0.1),
            1 => (self.below(9) as f64 / 4.0 - 1.0).into(),
            2..5 if !self.stages.is_empty() => {
                let number = self.below(self.stages.len());
                self.stages[number].at(self.below(2), self.offset(self.dimensions - 1 - number % self.dimensions))
            }
            _ => self.field.at(self.below(2), self.offset(axis)),
        }
    }

    /// Two values that share parts of their graph.
    fn pair(&mut self, operations: usize, guards: usize) -> [Expr; 2] {
        let mut pool: Vec<_> = (0..4).map(|_| self.leaf()).collect();
        for _ in 0..operations {
            let (a, b, leaf) = (pool[pool.len() - 1 - self.below(2)], pool[self.below(pool.len())], self.leaf());
            match self.below(9) {
                0 => pool.push(a * b + leaf),
                1 => pool.push(leaf - a * b),
                2 => pool.push(a / (b.abs() + 0.5)),
                3 => pool.push(a.abs().sqrt() - leaf.min(b)),
                4 => pool.push(b.lt(leaf).select(a, -b) + leaf),
                5 | 6 if guards > 0 => {
                    let [p, q] = self.pair(3, guards - 1);
                    // Some guards split every vector, and some hold in whole rows or planes.
                    let condition = if self.below(2) == 0 {
                        leaf.gt(0.6)
                    } else {
                        Expr::index(self.below(self.dimensions)).gt(8.0)
                    };
                    let otherwise = if self.below(2) == 0 { [a, 0.0.into()] } else { [a * leaf, b - a] };
                    pool.extend(when(condition, &[p * a + b, q - a * leaf], &otherwise));
                }
                _ => pool.push(a * leaf + b),
            }
        }
        [pool[pool.len() - 1], pool[pool.len() - 2] - pool[self.below(pool.len())]]
    }

    /// A kernel's values from three stages, each of which may read the earlier ones anywhere.
    fn tangle(&mut self) -> [Expr; 2] {
        for _ in 0..3 {
            let values = self.pair(4, 1);
            self.stages.push(Stage::on_cells(&values));
        }
        self.pair(8, 2)
    }

    /// A kernel's values as in a conservation law: for each axis, points and then guarded faces on one line.
    fn balance(&mut self) -> [Expr; 2] {
        let (mut sums, everywhere) = (self.pair(2, 1), Stage::on_cells(&self.pair(2, 0)));
        for axis in 0..self.dimensions {
            let (points, width) = (Stage::on_cells(&self.pair(3, 1)), 1 + self.below(3) as i32);
            let flux = [0, 1].map(|component| {
                let on_line = (-width..width).map(|cells| along(axis, cells));
                let near = on_line
                    .fold(self.leaf(), |sum, at| sum * self.field.at(component, at) + points.at(1 - component, at));
                near + everywhere.at(component, self.offset(axis))
            });
            let (condition, otherwise) = (self.field.get(0).gt(0.3 * axis as f64 - 0.2), [self.leaf(), 0.0.into()]);
            let faces = Stage::on_faces(axis, &when(condition, &flux, &otherwise));
            sums = [0, 1].map(|component| sums[component] - faces.difference(component) * self.leaf());
        }
        [sums[0] * self.leaf(), sums[1] + sums[0]]
    }
}

/// Each placement, streaming and the queue, with and without ordering, on default and on awkward blocks.
fn schedules() -> Vec<Schedule> {
    let (mut streaming, mut queue) = (Schedule::default(), Schedule::default());
    (streaming.all.streaming, queue.all.queue) = (Some(true), Some(true));
    let mut schedules = vec![Schedule::default(), streaming.clone(), queue.clone()];
    schedules.extend(Placement::ALL.map(Schedule::placing));
    for mut schedule in [Schedule::placing(Placement::Tiled), Schedule::placing(Placement::Stored), streaming, queue] {
        (schedule.all.ordering, schedule.all.block, schedule.all.march) = (Some(false), Some([9, 3, 2]), Some(3));
        schedules.push(schedule);
    }
    schedules
}

/// Fails the next launch unless the kernel is streamed or queued as the schedule asks, if its threads can march.
fn insist_on(schedule: &Schedule, simulation: &mut Simulation) {
    let wanted = (schedule.all.streaming, schedule.all.queue);
    simulation.set_probe(Some(Box::new(move |probe| {
        for found in probe.compiled().passes().iter().take(1).filter(|pass| pass.schedule.march.is_some()) {
            assert_eq!((found.schedule.streaming, found.schedule.queue), wanted);
        }
        Ok(())
    })));
}

/// `picks` tells which schedules to try on a backend.
fn check(
    backends: Subjects,
    seed: u32,
    is_balance: bool,
    picks: impl Fn(&Schedule, &dyn Backend) -> bool,
) -> Result<()> {
    let (cells, precision) = (GRIDS[seed as usize % GRIDS.len()], PRECISIONS[usize::from(seed % 5 % 3 == 2)]);
    let mut program = Program::builder(Grid::with_unit_spacing(cells)?, precision);
    let field = program.field("u", ["a", "b"]);
    let twin = program.twin(field);
    let mut generator = Generator { seed, draws: 0, dimensions: cells.len(), field, stages: Vec::new() };
    let results = if is_balance { generator.balance() } else { generator.tangle() };
    let kernel = program.kernel("random").store(twin, &results).add();
    let fill = program.fill(field, &Boundary::periodic().with(0, GhostRule::mirrored(), GhostRule::nearest()));
    let program = Arc::new(program.finish()?);
    let run = |mut simulation: Simulation| {
        paint_noise(&mut simulation, field)?;
        simulation.run(&[Action::Set(Param::TIME, 2.5), Action::Fill(fill), Action::Launch(kernel)])?;
        values(&mut simulation, twin)
    };

    let expected = run(Simulation::new(&Reference, program.clone(), &Schedule::default())?)?;
    assert!(expected.iter().flatten().all(|value| value.is_finite()), "seed {seed} would compare only NaNs");
    for (number, backend) in backends.iter().enumerate() {
        // Narrower vectors differ from the widest in their prelude, which one schedule for each graph covers.
        let is_narrow = is_variant(backends, number);
        let schedules: Vec<_> = schedules().into_iter().filter(|schedule| picks(schedule, &**backend)).collect();
        for schedule in schedules.iter().cycle().skip(seed as usize).take(if is_narrow { 1 } else { schedules.len() }) {
            let mut simulation = Simulation::new(&**backend, program.clone(), schedule)?;
            if is_balance && is_for_gpus(schedule) {
                insist_on(schedule, &mut simulation);
            }
            let found = run(simulation)?;
            assert_same_bits(
                &found,
                &expected,
                &format!("seed {seed} on {} with {:?}", label(&**backend), schedule.all),
            );
        }
    }
    Ok(())
}

fn is_for_gpus(schedule: &Schedule) -> bool {
    schedule.all.streaming.or(schedule.all.queue).is_some()
}

pub fn random_graphs_give_the_same_bits_under_every_placement(backends: Subjects) -> Result<()> {
    (0..3).try_for_each(|seed| check(backends, seed, false, |schedule, _| !is_for_gpus(schedule)))
}

pub fn random_balances_give_the_same_bits_when_streamed_or_queued(backends: Subjects) -> Result<()> {
    (0..3).try_for_each(|seed| {
        check(backends, seed, true, |schedule, backend| is_for_gpus(schedule) && backend.device().is_some())
    })
}

/// It takes minutes, so the suite leaves it out.
pub fn many_more_random_graphs(backends: Subjects) -> Result<()> {
    let applies = |schedule: &Schedule, backend: &dyn Backend| !is_for_gpus(schedule) || backend.device().is_some();
    (3..66).try_for_each(|seed| check(backends, seed, seed / 6 % 3 == 1, applies))
}
