//! The memory that a schedule takes, and the choices that the tuner may try.

use sim_core::backend::Request;
use sim_core::{KernelSchedule, Layout, Placement, Program, Schedule};

use crate::plan::Plan;

/// The bytes of the one scratch field that holds the stored stages of each kernel in turn.
pub fn scratch_bytes(program: &Program, schedule: &Schedule, layout: &Layout) -> u64 {
    let stored = Some(Placement::Stored);
    let requests = Request::all(program, schedule).into_iter().filter(|request| request.choices.placement == stored);
    let plans =
        requests.map(|request| Plan::new(program.kernel(request.kernel), program.precision(), stored, |_| false));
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
