//! Which choices of a schedule apply to a kernel, and which the tuner may try.

use sim_core::program::{KernelDefinition, Role};
use sim_core::{KernelSchedule, Layout, Math, Placement, Program, Schedule};

use crate::plan::Plan;

/// The choices that apply to a kernel: only those of the time step follow the schedule.
pub fn choices_for(kernel: &KernelDefinition, schedule: &Schedule) -> (KernelSchedule, Math) {
    if kernel.role == Role::Step { (schedule.kernel(&kernel.name), schedule.math) } else { Default::default() }
}

/// The bytes of the one scratch field that holds the stored stages of each kernel in turn.
pub fn scratch_bytes(program: &Program, schedule: &Schedule, layout: &Layout) -> u64 {
    let stored =
        program.kernels().filter(|(_, kernel)| choices_for(kernel, schedule).0.placement == Some(Placement::Stored));
    let plans = stored.map(|(_, kernel)| Plan::new(kernel, program.precision(), Some(Placement::Stored), |_| false));
    plans.map(|plan| plan.scratch_bytes(layout)).max().unwrap_or(0)
}

/// One schedule for each value of a choice, with the others left open.
pub(crate) fn varying<T>(
    values: impl IntoIterator<Item = T>,
    choice: fn(&mut KernelSchedule) -> &mut Option<T>,
) -> Vec<KernelSchedule> {
    let schedule = |value| {
        let mut choices = KernelSchedule::default();
        *choice(&mut choices) = Some(value);
        choices
    };
    values.into_iter().map(schedule).collect()
}

/// The placements, the backend's own choice among them, and the orderings: what every backend varies.
pub(crate) fn common_candidates() -> Vec<Vec<KernelSchedule>> {
    let placements =
        [vec![KernelSchedule::default()], varying(Placement::ALL, |choices| &mut choices.placement)].concat();
    vec![placements, varying([true, false], |choices| &mut choices.ordering)]
}
