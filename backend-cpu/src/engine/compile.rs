//! Turns kernels into loaded functions.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use sim_codegen::cpu::{Generated, unit};
use sim_codegen::levels;
use sim_codegen::ownership::Source;
use sim_core::backend::{self, PassReport, Request};
use sim_core::expr::Scope;
use sim_core::program::Role;
use sim_core::{KernelSchedule, Program, Result};

use super::library::{Compiler, TileFunction};
use crate::memory::ROW_ALIGNMENT;

/// A function of more text than this is compiled alone, beside the others. Smaller ones share a compiler's start-up.
const LARGE_TEXT: usize = 20_000;
/// With more text than this, a kernel that sets up or derives fields takes longer to optimise than to run.
const HUGE_TEXT: usize = 100_000;
/// Roughly the instructions that a transfer takes for a vector of cells.
const TRANSFER_COST: usize = 40;

pub(super) struct Compiled {
    pub source: Source,
    pub generated: Generated,
    /// One for each of [`Generated::all_functions`].
    pub functions: Vec<TileFunction>,
    /// The words of each of its tables.
    pub tables: Vec<Arc<[u64]>>,
    /// What a transfer reads in place of its launch's words.
    pub geometry: Option<Vec<u64>>,
}

impl backend::Kernel for Compiled {
    fn passes(&self) -> Vec<PassReport> {
        self.generated.reports(&self.source.program, self.source.kernel)
    }

    fn candidates(&self) -> Vec<Vec<KernelSchedule>> {
        sim_codegen::cpu::candidates(&self.source.program.layout(ROW_ALIGNMENT))
    }

    fn spares_quiet_cells(&self) -> bool {
        self.generated.at_rest.is_some()
    }
}

pub(super) fn compile(compiler: &Compiler, program: &Arc<Program>, requests: &[Request]) -> Result<Vec<Compiled>> {
    let generate = |&Request { kernel, choices, math, .. }: &Request| {
        let layout = program.kernel_layout(kernel, ROW_ALIGNMENT);
        let mut generated = Generated::new(program, kernel, &layout, compiler.vectors.bytes, choices, math)?;
        if let Role::Transfer(transfer) = program.kernel(kernel).role {
            let function = &mut generated.functions[0];
            (function.text, function.cost) = (levels::tile_function(transfer.is_restriction), TRANSFER_COST);
        }
        Ok(generated)
    };
    let scope = Scope::current();
    let generated: Vec<_> =
        requests.par_iter().map(|request| scope.enter(|| generate(request))).collect::<Result<_>>()?;

    let mut units = BTreeMap::<_, Vec<&str>>::new();
    for (&Request { kernel, .. }, generated) in requests.iter().zip(&generated) {
        let runs_seldom = program.kernel(kernel).role == Role::Auxiliary && !program.kernel(kernel).stores.is_empty();
        for function in generated.all_functions() {
            let size = function.text.len();
            let key = (function.lanes, runs_seldom && size > HUGE_TEXT, (size > LARGE_TEXT).then_some(&function.text));
            let texts = units.entry(key).or_default();
            if !texts.contains(&&*function.text) {
                texts.push(&function.text);
            }
        }
    }
    let load = |(&(lanes, hastily, _), texts): (&(_, _, _), &Vec<&str>)| {
        let functions = compiler.functions(&unit(program.precision(), lanes, texts), texts.len(), hastily)?;
        Ok(texts.iter().map(|text| (lanes, text.to_string())).zip(functions).collect::<Vec<_>>())
    };
    let loaded: Vec<_> =
        units.iter().collect::<Vec<_>>().into_par_iter().with_max_len(1).map(load).collect::<Result<_>>()?;
    let loaded: BTreeMap<_, _> = loaded.into_iter().flatten().collect();
    let pair_up = |(generated, &Request { kernel, .. }): (Generated, &Request)| {
        let functions = generated
            .all_functions()
            .map(|function| loaded[&(function.lanes, function.text.clone())].clone())
            .collect();
        let geometry = match &program.kernel(kernel).role {
            Role::Transfer(transfer) => Some(levels::geometry(program, kernel, transfer, ROW_ALIGNMENT)),
            _ => None,
        };
        let geometry = geometry.map(|numbers| numbers.into_iter().map(i64::cast_unsigned).collect());
        let tables = program.kernel(kernel).tables().iter().map(|table| table.words()).collect();
        Compiled { source: Source { program: program.clone(), kernel }, generated, functions, tables, geometry }
    };
    Ok(generated.into_iter().zip(requests).map(pair_up).collect())
}
