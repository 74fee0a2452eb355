//! The choice between the two forms of a step.

use std::sync::Arc;

use sim_backend_cpu::Reference;
use sim_conformance::checks::fusion::Steps;
use sim_core::{Backend, Layout, Program, Result, Schedule, Simulation, backend};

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

    fn allocate(&self, layout: Layout, components: usize) -> Result<Box<dyn backend::Field>> {
        Reference.allocate(layout, components)
    }

    fn grid(&self, program: &Arc<Program>) -> Result<Box<dyn backend::Grid>> {
        Reference.grid(program)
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
