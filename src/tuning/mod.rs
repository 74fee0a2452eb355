//! Finds the fastest schedule of each kernel by timing it on the real state, and remembers the winner.

mod search;

use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

pub(crate) use search::{Effort, Search, passes_of, seconds_of};
use sim_codegen::cache::Entry;
use sim_core::program::{KernelDefinition, Role};
use sim_core::{Backend, KernelSchedule, Placement, Probe, Program, Schedule};

use crate::{Case, Result, schedule, system};

/// Calls `visit` before the first launch of each kernel in the next step, and gathers what it returns.
///
/// Timing repeats kernels that update a field in place, so the state is of no use afterwards.
pub(crate) fn probe_step<T: 'static>(
    case: &mut Case,
    mut visit: impl FnMut(&mut Probe<'_>) -> sim_core::Result<T> + 'static,
) -> Result<Vec<(T, usize)>> {
    let found = Rc::new(RefCell::new(Vec::<(sim_core::Kernel, T, usize)>::new()));
    let gathered = found.clone();
    case.simulation().set_probe(Some(Box::new(move |probe| {
        let mut found = gathered.borrow_mut();
        match found.iter_mut().find(|(kernel, ..)| *kernel == probe.kernel()) {
            Some((.., launches)) => *launches += 1,
            None => found.push((probe.kernel(), visit(probe)?, 1)),
        }
        Ok(())
    })));
    let outcome = case.stride().and_then(|stride| case.take(stride));
    case.simulation().set_probe(None);
    outcome?;
    case.simulation().take_fault()?;
    Ok(found.take().into_iter().map(|(_, result, launches)| (result, launches)).collect())
}

/// Whether stored stages fit. A GPU refuses what does not, but the host would grant it and then kill the process.
pub(crate) fn has_room_to_store(backend: &dyn Backend, program: &Program) -> bool {
    let needed = backend.scratch_needed(program, &Schedule::placing(Placement::Stored));
    backend.device().is_some_and(|device| device.info().is_gpu)
        || system::available_memory().is_none_or(|free| needed < free / 2)
}

/// Leaves each kernel of the time step with its fastest schedule among those that agree with `forced`.
pub(crate) fn tune(case: &mut Case, backend: &dyn Backend, forced: &Schedule, effort: Effort) -> Result<()> {
    let (host, forced, may_store) =
        (host(backend), forced.clone(), has_room_to_store(backend, case.simulation().program()));
    let tune_kernel = move |probe: &mut Probe<'_>| {
        let kernel = probe.program().kernel(probe.kernel());
        let (name, entry) = (kernel.name.clone(), entry(&host, probe.program(), kernel, &forced));
        let mut search = Search::new(probe, forced.kernel(&name), forced.math, may_store);
        let (before, (best, after)) = (search.seconds(KernelSchedule::default())?, search.fastest(effort)?);
        entry.write(&encode(&best));
        let [before, after] = [before, after].map(|seconds| crate::units::number((seconds * 1e6).round() / 1e3));
        tracing::info!("tuned from {before} to {after} ms: {name} = {}", schedule::in_toml(&best));
        Ok(())
    };
    // A step that has two forms takes each in turn.
    case.simulation().try_forms_again();
    probe_step(case, tune_kernel.clone())?;
    if case.simulation().is_trying_forms() {
        probe_step(case, tune_kernel)?;
    }
    case.simulation().try_forms_again();
    Ok(())
}

/// A schedule with the winners of earlier tuning, of the same kernels on the same hardware, filled in.
pub(crate) fn with_winners(forced: &Schedule, backend: &dyn Backend, program: &Program) -> Schedule {
    let (host, mut schedule) = (host(backend), forced.clone());
    for (_, kernel) in program.kernels().filter(|(_, kernel)| kernel.role == Role::Step) {
        if let Some(winner) = entry(&host, program, kernel, forced).read().and_then(|content| decode(&content)) {
            tracing::debug!("as tuned earlier: {} = {}", kernel.name, schedule::in_toml(&winner));
            schedule.kernels.insert(kernel.name.clone(), winner.or(forced.kernel(&kernel.name)));
        }
    }
    schedule
}

fn host(backend: &dyn Backend) -> String {
    let version = backend.device().map(|device| device.info().version.clone());
    format!("{} {} {version:?} {}", backend.name(), backend.device_name(), env!("CARGO_PKG_VERSION"))
}

fn entry(host: &str, program: &Program, kernel: &KernelDefinition, forced: &Schedule) -> Entry {
    let mut problem = DefaultHasher::new();
    (&kernel.roots, program.grid().part().size(), forced.kernel(&kernel.name), forced.math).hash(&mut problem);
    Entry::new("schedule", &[host, &problem.finish().to_string()])
}

type Stored = (Option<String>, [Option<bool>; 3], Option<[usize; 3]>, Option<usize>, Option<usize>);

fn encode(choices: &KernelSchedule) -> Vec<u8> {
    let stored: Stored = (
        choices.placement.map(|placement| placement.name().into()),
        [choices.ordering, choices.streaming, choices.queue],
        choices.block,
        choices.march,
        choices.registers,
    );
    serde_json::to_vec(&stored).unwrap_or_default()
}

fn decode(content: &[u8]) -> Option<KernelSchedule> {
    let mut choices = KernelSchedule::default();
    let placement;
    (
        placement,
        [choices.ordering, choices.streaming, choices.queue],
        choices.block,
        choices.march,
        choices.registers,
    ) = serde_json::from_slice::<Stored>(content).ok()?;
    choices.placement = Placement::ALL.into_iter().find(|known| placement.as_deref() == Some(known.name()));
    Some(choices)
}
