//! Kernels in several parts, sparse kernels, and the choice between the two forms of a step.

use std::sync::Arc;

use sim_backend_cpu::Reference;
use sim_core::{
    Action, Backend, Boundary, Field, Grid, KernelBuilder, Precision, Program, Result, Schedule, Simulation, when,
};

use crate::support::{Subjects, assert_same_bits, label, paint_noise, values};

/// A step of three parts, in both forms. A parameter tells which ran last.
pub struct Steps {
    pub program: Arc<Program>,
    fields: [Field; 3],
    apart: Vec<Action>,
    is_fused: sim_core::Param,
}

impl Steps {
    pub fn new() -> Result<Self> {
        let mut program = Program::builder(Grid::with_unit_spacing(&[21, 5])?, Precision::F64);
        let fields @ [u, v, w] = ["u", "v", "w"].map(|name| program.field(name, [name]));
        let (is_fused, is_high) = (program.param(), u.get(0).gt(0.5));
        // In one graph, the product would fuse with the sum that follows it, and round otherwise.
        let (product, sum) = (u.get(0) * u.at(0, [1, 0, 0]), v.get(0) + u.get(0));
        let topped = when(is_high, &[w.get(0) + v.at(0, [0, 1, 0]) * 0.3], &w.all());
        let part = |kernel: KernelBuilder<'_>, parts: &[usize]| {
            let all = [(v, product), (w, sum), (w, topped[0])];
            let kernel =
                parts.iter().fold(kernel, |kernel, &part| kernel.store_finite(all[part].0, &[all[part].1]).then());
            Action::Launch(if parts == [2] { kernel.sparse() } else { kernel }.add())
        };
        let [fill_u, fill_v] = [u, v].map(|field| Action::Fill(program.fill(field, &Boundary::periodic())));
        let (first, rest) = (part(program.kernel("first"), &[0]), part(program.kernel("rest"), &[1, 2]));
        let (most, last) = (part(program.kernel("most"), &[0, 1]), part(program.kernel("last"), &[2]));
        let apart = vec![Action::Set(is_fused, 0.0), fill_u, first, fill_v, rest];
        program.fusion(&apart, &[Action::Set(is_fused, 1.0), fill_u, most, fill_v, last]);
        Ok(Self { program: Arc::new(program.finish()?), fields, apart, is_fused })
    }

    /// Whether the step was fused.
    pub fn take(&self, simulation: &mut Simulation) -> Result<bool> {
        simulation.run_step(&self.apart).map(|()| simulation.get(self.is_fused) == 1.0)
    }
}

pub fn both_forms_of_a_step_give_the_bits_of_its_parts_in_turn(backends: Subjects) -> Result<()> {
    let steps = Steps::new()?;
    let run = |backend: &dyn Backend, fusion: bool| {
        let mut schedule = Schedule::default();
        schedule.fusion = Some(fusion);
        let mut simulation = Simulation::new(backend, steps.program.clone(), &schedule)?;
        paint_noise(&mut simulation, steps.fields[0])?;
        assert_eq!(steps.take(&mut simulation)?, fusion);
        Ok::<_, sim_core::Error>(
            steps.fields.map(|field| values(&mut simulation, field)).into_iter().collect::<Result<Vec<_>>>()?.concat(),
        )
    };
    let expected = run(&Reference, false)?;
    let ([u, v, w], mut topped) = ([0, 1, 2].map(|field| &expected[field]), 0);
    for cell in 0..u.len() {
        let sum = v[cell] + u[cell];
        assert_eq!(w[cell], if u[cell] > 0.5 { v[(cell + 21) % u.len()].mul_add(0.3, sum) } else { sum });
        topped += usize::from(u[cell] > 0.5);
    }
    assert!(topped > 10);
    assert_same_bits(&run(&Reference, true)?, &expected, "reference");
    backends.iter().try_for_each(|backend| {
        run(&**backend, true).map(|found| assert_same_bits(&found, &expected, &label(&**backend)))
    })
}
