//! States of rest, in which a backend may spare cells.

use std::sync::Arc;

use sim_backend_cpu::Reference;
use sim_core::{Action, Backend, Boundary, Expr, Grid, Precision, Program, Result, Schedule, Simulation, along};

use crate::support::{Subjects, assert_same_bits, label, values};

/// The front crosses boxes and a periodic side between two surveys.
pub fn a_front_wakes_the_quiet_cells_that_it_reaches(backends: Subjects) -> Result<()> {
    let mut program = Program::builder(Grid::with_unit_spacing(&[131, 67])?, Precision::F64);
    let (u, dose) = (program.field("u", ["u"]), program.field("dose", ["dose"]));
    let next = program.twin(u);
    let around: Expr = (0..4).map(|side| u.at(0, along(side / 2, 2 * (side as i32 % 2) - 1))).sum();
    let spread = program.kernel("spread").store(next, &[0.25 * around]).keeps_rest().add();
    let absorb = program.kernel("absorb").store(dose, &[dose.get(0) + u.get(0) + 1.0]).add();
    let fill = Action::Fill(program.fill(u, &Boundary::periodic()));
    program.rest_states(u, &[vec![0.0]]);
    let (program, mut schedule) = (Arc::new(program.finish()?), Schedule::default());
    schedule.all.quiet_cells = Some(true);
    let run = |backend: &dyn Backend| {
        let mut simulation = Simulation::new(backend, program.clone(), &schedule)?;
        simulation.paint(u, simulation.grid().whole(), |cell, value| value[0] = f64::from(cell == [19, 33, 0]))?;
        for _ in 0..25 {
            simulation.run(&[fill, Action::Launch(spread), Action::Swap(u, next), Action::Launch(absorb)])?;
        }
        Result::Ok([values(&mut simulation, u)?, values(&mut simulation, dose)?].concat())
    };
    let expected = run(&Reference)?;
    assert_eq!(expected[0][33 * 131 + 131 + 19 - 25], 0.25f64.powi(25));
    backends
        .iter()
        .try_for_each(|backend| run(&**backend).map(|found| assert_same_bits(&found, &expected, &label(&**backend))))
}
