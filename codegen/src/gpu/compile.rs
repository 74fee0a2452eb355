//! Compiles generated kernels, and chooses the cap on their registers.

use std::sync::Arc;

use rayon::prelude::*;
use sim_core::backend::{self, PassReport, Request};
use sim_core::device::{Dialect, Function};
use sim_core::expr::Scope;
use sim_core::program::Role;
use sim_core::{Device, Error, KernelSchedule, Program, Result};

use super::generate::{Generated, Printed, Unit};
use super::shape::{candidates, march_axis};
use crate::ownership::Source;

/// The caps at which one more block of 128 threads fits a multiprocessor.
const CAPS: [usize; 5] = [168, 128, 96, 80, 64];
/// In the kernels measured, a further block gained more than spilling cost up to about one byte for this many of the
/// instructions that every cell takes.
const INSTRUCTIONS_PER_SPILLED_BYTE: usize = 16;
const HARMLESS_SPILL_BYTES: usize = 16;
/// A kernel that lies mostly behind guards waits for its loads at each of them. It gains more by a further block, and
/// spills where few cells come.
const HARMLESS_GUARDED_SPILL_BYTES: usize = 72;
/// Down to this cap, the work outside rare guards keeps its registers, and what spills is hardly ever run.
const RARE_GUARDS_CAP: usize = 128;
/// With fewer cells for each compute unit, more blocks would have nothing to do.
const LEAST_UNIT_CELLS: usize = 4096;

pub(super) struct Compiled {
    pub source: Source,
    dialect: Dialect,
    pub generated: Generated,
    /// For each of [`Generated::all_printed`], a function for each of its texts.
    pub functions: Vec<Vec<Arc<dyn Function>>>,
}

impl Compiled {
    /// The most registers and the most spilled bytes of any pass, if the device tells.
    fn registers(&self) -> Option<(usize, usize)> {
        let mut passes = self.functions[..self.generated.passes.len()].iter().map(|functions| functions[0].registers());
        passes
            .try_fold((0, 0), |(count, spilled), pass| Some((pass?.count.max(count), pass?.spilled_bytes.max(spilled))))
    }
}

impl backend::Kernel for Compiled {
    fn passes(&self) -> Vec<PassReport> {
        let describe = |pass: usize| {
            let mut report = self.generated.report(&self.source.program, self.source.kernel, pass, self.dialect);
            report.registers = self.functions[pass][0].registers();
            report
        };
        (0..self.generated.passes.len()).map(describe).collect()
    }

    fn candidates(&self) -> Vec<Vec<KernelSchedule>> {
        let Source { program, kernel } = &self.source;
        let dimensions = program.grid().dimensions();
        candidates(march_axis(program.kernel(*kernel), dimensions), dimensions)
    }

    fn spares_quiet_cells(&self) -> bool {
        self.generated.at_rest.is_some()
    }
}

/// Left alone, the compiler takes all the registers that it can use, which leaves too few threads to hide the
/// memory's latency. So unless the schedule has a cap, a kernel of the time step gets the lowest that is harmless.
pub(super) fn compile(device: &dyn Device, program: &Arc<Program>, requests: &[Request]) -> Result<Vec<Compiled>> {
    let is_large = program.grid().part().len() >= LEAST_UNIT_CELLS * device.info().compute_units;
    let lower_cap = |uncapped: Compiled, request: Request| {
        let Request { kernel, choices, .. } = request;
        let is_open = is_large && choices.registers.is_none() && program.kernel(kernel).role == Role::Step;
        let Some((used, _)) = uncapped.registers().filter(|_| is_open) else { return Ok(uncapped) };
        let capped = |&cap: &usize| {
            let mut request = request;
            request.choices.registers = Some(cap);
            (cap < used && 2 * cap > used).then_some(request)
        };
        let trials = compile_as_asked(device, program, &CAPS.iter().filter_map(capped).collect::<Vec<_>>())?;
        let [all, certain] = [crate::work::cost, crate::work::unguarded_cost]
            .map(|measure| uncapped.generated.plan.passes.iter().map(|pass| pass.cost(measure)).max().unwrap_or(0));
        let least =
            if all > 2 * certain && used > CAPS[1] { HARMLESS_GUARDED_SPILL_BYTES } else { HARMLESS_SPILL_BYTES };
        let harmless = least.max(certain / INSTRUCTIONS_PER_SPILLED_BYTE);
        let is_harmless = |trial: &Compiled| {
            let has_room = trial.generated.passes[0].shape.registers >= Some(RARE_GUARDS_CAP);
            (has_room && program.kernel(kernel).has_rare_guards)
                || trial.registers().is_some_and(|(_, spilled)| spilled <= harmless)
        };
        Ok(trials.into_iter().take_while(is_harmless).last().unwrap_or(uncapped))
    };
    let (uncapped, scope) = (compile_as_asked(device, program, requests)?, Scope::current());
    let pairs = uncapped.into_par_iter().zip(requests).with_max_len(1);
    pairs.map(|(uncapped, &request)| scope.enter(|| lower_cap(uncapped, request))).collect()
}

fn compile_as_asked(device: &dyn Device, program: &Arc<Program>, requests: &[Request]) -> Result<Vec<Compiled>> {
    let (dialect, scope) = (device.dialect(), Scope::current());
    let generate = |&request: &Request| scope.enter(|| Generated::new(program, request, device.info(), dialect));
    let generated: Vec<_> = requests.par_iter().map(generate).collect::<Result<_>>()?;
    let units = Unit::group(&generated);
    let load = |unit: &Unit| {
        let names: Vec<_> = (0..unit.functions.len()).map(|number| format!("k{number}")).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        device.compile_capped(&unit.text(dialect, program.precision()), &names, unit.registers)
    };
    let loaded: Vec<_> = units.par_iter().with_max_len(1).map(load).collect::<Result<_>>()?;
    let pair_up = |(generated, &Request { kernel, .. }): (Generated, &Request)| {
        let find = |Printed { shape, texts, .. }: &Printed| {
            let function = |text| {
                units
                    .iter()
                    .zip(&loaded)
                    .find_map(|(unit, functions)| Some(functions[unit.position(text, shape)?].clone()))
            };
            let functions: Vec<_> = texts.iter().map(|text| function(text).expect("every text is in a unit")).collect();
            let (threads, room) = (shape.threads(), functions[0].max_threads());
            if threads > room {
                let reason = format!(
                    "a block of {:?} has {threads} threads, and the kernel's registers leave room for {room}",
                    shape.block
                );
                return Err(Error::Schedule { kernel: program.kernel(kernel).name.clone(), reason });
            }
            Ok(functions)
        };
        let functions = generated.all_printed().map(find).collect::<Result<_>>()?;
        Ok(Compiled { source: Source { program: program.clone(), kernel }, dialect, functions, generated })
    };
    generated.into_iter().zip(requests).map(pair_up).collect()
}
