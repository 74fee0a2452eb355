//! Kernels in several parts, sparse kernels, and the choice between the two forms of a step.

use std::sync::Arc;

use sim_backend_cpu::Reference;
use sim_core::backend::{Executor, Storage};
use sim_core::{
    Action, Backend, Boundary, Field, Grid, KernelBuilder, Layout, Precision, Program, Result, Schedule, Simulation,
    when,
};

use crate::support::{assert_same_bits, compiled_backends, label, paint_noise, values};

/// A step of three parts, in both forms. A parameter tells which ran last.
struct Steps {
    program: Arc<Program>,
    fields: [Field; 3],
    apart: Vec<Action>,
    is_fused: sim_core::Param,
}

impl Steps {
    fn new() -> Result<Self> {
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
    fn take(&self, simulation: &mut Simulation) -> Result<bool> {
        simulation.run_step(&self.apart).map(|()| simulation.get(self.is_fused) == 1.0)
    }
}

#[test]
fn both_forms_of_a_step_give_the_bits_of_its_parts_in_turn() -> Result<()> {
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
    compiled_backends().iter().try_for_each(|backend| {
        run(&**backend, true).map(|found| assert_same_bits(&found, &expected, &label(&**backend)))
    })
}

/// The interpreter, as a backend that gains by fusion.
struct Eager;

impl Backend for Eager {
    fn name(&self) -> &'static str {
        "eager"
    }

    fn device_name(&self) -> String {
        Reference.device_name()
    }

    fn gains_by_fusion(&self, _cells: usize) -> bool {
        true
    }

    fn row_alignment(&self) -> usize {
        Reference.row_alignment()
    }

    fn allocate(&self, layout: Layout, components: usize) -> Result<Box<dyn Storage>> {
        Reference.allocate(layout, components)
    }

    fn compile(&self, program: &Arc<Program>, schedule: &Schedule) -> Result<Box<dyn Executor>> {
        Reference.compile(program, schedule)
    }
}

#[test]
fn both_forms_are_tried_unless_the_schedule_has_a_placement() -> Result<()> {
    let steps = Steps::new()?;
    let forms = |schedule: &Schedule| {
        let mut simulation = Simulation::new(&Eager, steps.program.clone(), schedule)?;
        (0..2).map(|_| steps.take(&mut simulation)).collect::<Result<Vec<_>>>()
    };
    assert_eq!(forms(&Schedule::default())?, [false, true]);
    assert_eq!(forms(&Schedule::placing(sim_core::Placement::Inline))?, [false, false]);
    Ok(())
}
