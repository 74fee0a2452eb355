//! Seeded random kernels with nested stages and guards, under every schedule.

use std::sync::Arc;

use sim_backend_cpu::Reference;
use sim_core::random::philox;
use sim_core::{
    Action, Boundary, Expr, Field, GhostRule, Grid, Offset, Param, Placement, Program, Result, Schedule, Simulation,
    Stage, when,
};

use crate::support::{PRECISIONS, assert_same_bits, compiled_backends, label, paint_noise, values};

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
}

/// Each placement, with and without ordering, on default and on awkward blocks.
fn schedules() -> Vec<Schedule> {
    let mut schedules = vec![Schedule::default()];
    schedules.extend(Placement::ALL.map(Schedule::placing));
    for placement in [Placement::Tiled, Placement::Stored] {
        let mut schedule = Schedule::placing(placement);
        (schedule.all.ordering, schedule.all.block, schedule.all.march) = (Some(false), Some([9, 3, 2]), Some(3));
        schedules.push(schedule);
    }
    schedules
}

fn check(seed: u32) -> Result<()> {
    let (cells, precision) = (GRIDS[seed as usize % GRIDS.len()], PRECISIONS[usize::from(seed % 5 % 3 == 2)]);
    let mut program = Program::builder(Grid::with_unit_spacing(cells)?, precision);
    let field = program.field("u", ["a", "b"]);
    let twin = program.twin(field);
    let mut generator = Generator { seed, draws: 0, dimensions: cells.len(), field, stages: Vec::new() };
    for _ in 0..3 {
        let values = generator.pair(4, 1);
        generator.stages.push(Stage::on_cells(&values));
    }
    let kernel = program.kernel("random").store(twin, &generator.pair(8, 2)).add();
    let fill = program.fill(field, &Boundary::periodic().with(0, GhostRule::mirrored(), GhostRule::nearest()));
    let program = Arc::new(program.finish()?);
    let run = |mut simulation: Simulation| {
        paint_noise(&mut simulation, field)?;
        simulation.run(&[Action::Set(Param::TIME, 2.5), Action::Fill(fill), Action::Launch(kernel)])?;
        values(&mut simulation, twin)
    };

    let expected = run(Simulation::new(&Reference, program.clone(), &Schedule::default())?)?;
    assert!(expected.iter().flatten().all(|value| value.is_finite()), "seed {seed} would compare only NaNs");
    for (number, backend) in compiled_backends().iter().enumerate() {
        // Narrower vectors differ from the widest in their prelude, which one schedule for each graph covers.
        let is_narrow = backend.name() == "cpu" && number > 0;
        for schedule in
            schedules().iter().cycle().skip(seed as usize).take(if is_narrow { 1 } else { schedules().len() })
        {
            let found = run(Simulation::new(&**backend, program.clone(), schedule)?)?;
            assert_same_bits(
                &found,
                &expected,
                &format!("seed {seed} on {} with {:?}", label(&**backend), schedule.all),
            );
        }
    }
    Ok(())
}

#[test]
fn random_graphs_give_the_same_bits_under_every_schedule() -> Result<()> {
    (0..6).try_for_each(check)
}

#[test]
#[ignore = "takes minutes: run it after changing a pass or a schedule"]
fn many_more_random_graphs_give_the_same_bits() -> Result<()> {
    (6..66).try_for_each(check)
}
