//! A step in two forms with the same results, of which one has fused kernels.

use super::{KernelDefinition, Program, ProgramBuilder, Role};
use crate::{Action, Kernel, Schedule};

/// Both forms of a step.
#[derive(Clone)]
pub(crate) struct Fusion {
    pub apart: Vec<Action>,
    pub fused: Vec<Action>,
}

fn launched(actions: &[Action]) -> Vec<Kernel> {
    actions.iter().filter_map(|action| if let Action::Launch(kernel) = action { Some(*kernel) } else { None }).collect()
}

impl ProgramBuilder {
    /// Gives a step a second form, which must leave the same bits in every field; see
    /// [`KernelBuilder::then`](super::KernelBuilder::then). [`Simulation::run_step`](crate::Simulation::run_step) takes
    /// it while it is the faster.
    ///
    /// # Panics
    ///
    /// If it is called twice.
    pub fn fusion(&mut self, apart: &[Action], fused: &[Action]) {
        assert!(self.program.fusion.is_none(), "a program has one step with two forms");
        self.program.fusion = Some(Fusion { apart: apart.into(), fused: fused.into() });
    }
}

impl Program {
    /// Whether a run may take the fused form. A placement asks for the kernels that users know.
    pub(crate) fn may_fuse(&self, schedule: &Schedule, backend_gains: bool) -> bool {
        self.fusion.is_some() && schedule.fusion.unwrap_or(backend_gains && schedule.all.placement.is_none())
    }

    /// Whether a kernel of this name is launched by the form of the step that is not fused.
    #[doc(hidden)]
    pub fn is_replaced_by_fusion(&self, name: &str) -> bool {
        self.fusion.iter().flat_map(|fusion| launched(&fusion.apart)).any(|kernel| self.kernel(kernel).name == name)
    }

    /// The program with nothing in the kernels that only its fused form launches, if it has one.
    pub(crate) fn unfused(&self) -> Option<Self> {
        let (fusion, mut program) = (self.fusion.as_ref()?, self.clone());
        for kernel in launched(&fusion.fused).into_iter().filter(|kernel| !launched(&fusion.apart).contains(kernel)) {
            program.kernels[kernel.0] = KernelDefinition::new("unused", Role::Auxiliary, Vec::new(), Vec::new());
        }
        Some(program)
    }
}
