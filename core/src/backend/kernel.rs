//! Compiled kernels, and what they tell the benchmark and the tuner.

use std::any::Any;
use std::sync::Arc;

use crate::device::Registers;
use crate::program::Role;
use crate::{Error, Expr, KernelSchedule, Math, Program, Result, Schedule};

/// One compiled kernel. Only the [`Grid`](super::Grid) that made it runs it.
pub trait Kernel: Any + Send + Sync {
    /// The passes over the cells that it runs as. If it lists none, it counts as one with every stage inline.
    fn passes(&self) -> Vec<PassReport> {
        Vec::new()
    }

    /// The choices that the tuner may try, one list for each thing that it varies. Placements come first.
    fn candidates(&self) -> Vec<Vec<KernelSchedule>> {
        Vec::new()
    }

    /// Whether it follows the verdicts of the last [survey](Role::Survey). Surveys are launched only for those that do.
    fn spares_quiet_cells(&self) -> bool {
        false
    }
}

/// The kernels as a backend's own type, for [`Grid::adopt`](super::Grid::adopt). It fails if one is of another.
pub fn downcast_kernels<K: Kernel>(kernels: &[Arc<dyn Kernel>]) -> Result<Vec<Arc<K>>> {
    let own = |kernel: &Arc<dyn Kernel>| (kernel.clone() as Arc<dyn Any + Send + Sync>).downcast().ok();
    kernels.iter().map(own).collect::<Option<_>>().ok_or_else(|| Error::Invalid("a kernel is another backend's".into()))
}

/// A kernel to compile, and how. A backend may ignore both wishes, since the exact result is always right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// Which of the program's kernels.
    pub kernel: crate::Kernel,
    /// The choices that are not left to the backend.
    pub choices: KernelSchedule,
    /// Whether it may approximate division and square root.
    pub math: Math,
}

impl Request {
    /// A request for each kernel of a program. Only those of the time step follow the schedule.
    #[doc(hidden)]
    pub fn all(program: &Program, schedule: &Schedule) -> Vec<Self> {
        let requests = program.kernels().map(|(kernel, definition)| match definition.role {
            Role::Step => Self { kernel, choices: schedule.kernel(&definition.name), math: schedule.math },
            _ => Self { kernel, choices: KernelSchedule::default(), math: Math::Exact },
        });
        requests.collect()
    }
}

/// What one compiled pass is and does.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PassReport {
    /// What `sim bench` calls it.
    pub name: String,
    /// The choices in force.
    pub schedule: KernelSchedule,
    /// What a thread needs, if the device tells.
    pub registers: Option<Registers>,
    /// Floating-point operations, of which a fused multiply-add is two, each with the mask of the cells that need them.
    pub operations: Vec<(Expr, usize)>,
    /// Bytes for each cell if each array is read or written once.
    pub bytes: usize,
    /// The generated text and the extension of a file that holds it.
    pub source: Option<(String, &'static str)>,
}
