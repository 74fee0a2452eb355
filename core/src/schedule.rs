//! How kernels are run. Except for [`Math::Fast`], nothing here changes a result.

use std::collections::BTreeMap;

/// Where the values of a kernel's stages live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Placement {
    /// Recomputed by each reader.
    Inline,
    /// Written to memory by a kernel of their own.
    Stored,
    /// Computed once and kept near: in row and plane buffers on a CPU, in registers or shared memory on a GPU.
    Tiled,
}

impl Placement {
    /// Every placement.
    pub const ALL: [Placement; 3] = [Self::Inline, Self::Stored, Self::Tiled];

    /// The name that configs and reports use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Inline => "inline",
            Self::Stored => "stored",
            Self::Tiled => "tiled",
        }
    }
}

/// How the kernels of a step divide and take square roots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Math {
    /// Correctly rounded, so that every backend gives the same bits.
    #[default]
    Exact,
    /// By an estimate that is refined to at least about single precision.
    Fast,
}

/// The choices for one kernel. The backend makes those that are left open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct KernelSchedule {
    /// Where its stages live.
    pub placement: Option<Placement>,
    /// Whether statements are ordered to keep few values live, with cheap values recomputed.
    pub ordering: Option<bool>,
    /// The threads of a GPU block, or the cells of a CPU tile.
    pub block: Option<[usize; 3]>,
    /// How many cells a GPU thread computes, one after the other.
    pub march: Option<usize>,
    /// The most registers that a GPU thread may use.
    pub registers: Option<usize>,
    /// Whether it spares the cells that are at rest. By default it does, but for grids too small for that to pay.
    pub quiet_cells: Option<bool>,
    /// Whether a GPU runs it as one pass for each axis, which streams whole lines through shared memory.
    pub streaming: Option<bool>,
    /// Whether a GPU queues the places that the guard around a stage lets through, so that full warps compute them.
    pub queue: Option<bool>,
}

impl KernelSchedule {
    /// These choices, with the open ones taken from `fallback`.
    pub fn or(self, fallback: Self) -> Self {
        Self {
            placement: self.placement.or(fallback.placement),
            ordering: self.ordering.or(fallback.ordering),
            block: self.block.or(fallback.block),
            march: self.march.or(fallback.march),
            registers: self.registers.or(fallback.registers),
            quiet_cells: self.quiet_cells.or(fallback.quiet_cells),
            streaming: self.streaming.or(fallback.streaming),
            queue: self.queue.or(fallback.queue),
        }
    }
}

/// The choices for a whole program. The default suits most runs.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Schedule {
    /// Exact or approximate division and square root.
    pub math: Math,
    /// Whether a step that has a [fused form](crate::ProgramBuilder::fusion) takes it. If open, the faster runs.
    pub fusion: Option<bool>,
    /// Choices for every kernel of the time step.
    pub all: KernelSchedule,
    /// Choices for single kernels, by name. They take precedence.
    pub kernels: BTreeMap<String, KernelSchedule>,
}

impl Schedule {
    /// The schedule that gives every stage one placement.
    pub fn placing(placement: Placement) -> Self {
        Self { all: KernelSchedule { placement: Some(placement), ..KernelSchedule::default() }, ..Self::default() }
    }

    /// The choices for the kernel of this name.
    pub fn kernel(&self, name: &str) -> KernelSchedule {
        self.kernels.get(name).copied().unwrap_or_default().or(self.all)
    }
}
