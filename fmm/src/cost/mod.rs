//! The cost of each stage of the FMM, for each box: what the lists count, times what an operation costs.

mod device;
mod prices;
mod stages;
mod translation;

pub use device::DeviceCounts;
pub use prices::Prices;
pub use stages::CostModel;
pub use translation::{Orders, Translation, TranslationModel};

/// The stages of the FMM, in the order they run. Arrays of eight are in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Sources to the multipole expansion of their box (P2M).
    FormMultipoles,
    /// Multipole expansions from children to their parent (M2M).
    CoarsenMultipoles,
    /// Sources to targets (P2P).
    EvalDirect,
    /// Multipole expansions of list 2 to the local expansion (M2L).
    MultipoleToLocal,
    /// Multipole expansions of list 3 to targets (M2P).
    EvalMultipoles,
    /// Sources of list 4 to the local expansion (P2L).
    FormLocals,
    /// Local expansions from a parent to its children (L2L).
    RefineLocals,
    /// The local expansion to the targets of its box (L2P).
    EvalLocals,
}

impl Stage {
    /// Every stage.
    pub const ALL: [Self; 8] = [
        Self::FormMultipoles,
        Self::CoarsenMultipoles,
        Self::EvalDirect,
        Self::MultipoleToLocal,
        Self::EvalMultipoles,
        Self::FormLocals,
        Self::RefineLocals,
        Self::EvalLocals,
    ];

    /// The name in tables and output files.
    pub fn name(self) -> &'static str {
        match self {
            Self::FormMultipoles => "form_multipoles",
            Self::CoarsenMultipoles => "coarsen_multipoles",
            Self::EvalDirect => "eval_direct",
            Self::MultipoleToLocal => "multipole_to_local",
            Self::EvalMultipoles => "eval_multipoles",
            Self::FormLocals => "form_locals",
            Self::RefineLocals => "refine_locals",
            Self::EvalLocals => "eval_locals",
        }
    }

    /// The name of its calibration constant.
    pub fn constant_name(self) -> &'static str {
        ["c_p2m", "c_m2m", "c_p2p", "c_m2l", "c_m2p", "c_p2l", "c_l2l", "c_l2p"][self as usize]
    }

    /// Whether it counts towards the cost of a box. The passes between levels are reported only as totals.
    pub fn is_per_box(self) -> bool {
        !matches!(self, Self::CoarsenMultipoles | Self::RefineLocals)
    }
}

/// The cost of every stage in every box.
#[derive(Debug, Clone, PartialEq)]
pub struct Costs {
    stages: [Vec<f64>; 8],
}

impl Costs {
    /// The sum over boxes. It is exact for whole numbers, as long as it stays below 2^53.
    pub fn aggregate(per_box: &[f64]) -> f64 {
        per_box.iter().fold(0.0, |sum, cost| sum + cost)
    }

    /// The cost of one stage in each box.
    pub fn stage(&self, stage: Stage) -> &[f64] {
        &self.stages[stage as usize]
    }

    /// The cost of each stage.
    pub fn per_stage(&self) -> [f64; 8] {
        self.stages.each_ref().map(|per_box| Self::aggregate(per_box))
    }

    /// The cost of each box: the sum of the stages for which [`Stage::is_per_box`] holds.
    pub fn per_box(&self) -> Vec<f64> {
        let mut sums = vec![0.0; self.stages[0].len()];
        for stage in Stage::ALL.into_iter().filter(|stage| stage.is_per_box()) {
            sums.iter_mut().zip(self.stage(stage)).for_each(|(sum, cost)| *sum += cost);
        }
        sums
    }

    /// The cost of all stages.
    pub fn total(&self) -> f64 {
        Self::aggregate(&self.per_stage())
    }
}
