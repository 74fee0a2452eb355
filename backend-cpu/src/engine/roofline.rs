//! Measures the host's memory bandwidth and its peak of fused multiply-adds.

use std::time::Instant;

use sim_core::backend::Roofline;
use sim_core::{Layout, Precision, Result};

use super::library::{Compiler, TileFunction};
use super::team::run_phases;
use crate::memory::{AlignedBytes, Origin, ROW_ALIGNMENT};

/// For each thread, well beyond its share of the last cache.
const COPIED_BYTES: usize = 96 << 20;
const FMA_ROUNDS: usize = 4_000_000;
const TRIALS: usize = 5;

pub(super) fn measure(compiler: &Compiler, precision: Precision) -> Result<Roofline> {
    let (text, round_operations) = sim_codegen::cpu::roofline_unit(precision, compiler.vectors.bytes);
    let (functions, threads) = (compiler.functions(&text, 2, false)?, rayon::current_num_threads());
    let share = COPIED_BYTES.min((2 << 30) / threads) / ROW_ALIGNMENT * ROW_ALIGNMENT / precision.bytes();
    let layout = Layout::new([share * threads, 1, 1], [0; 3], precision, ROW_ALIGNMENT);
    let memory = [AlignedBytes::zeroed(layout.bytes(1))?, AlignedBytes::zeroed(layout.bytes(1))?];
    let [first, second] = memory.each_ref().map(|bytes| Origin::of(bytes, &layout));
    let mut workers = (0..threads).map(|_| AlignedBytes::zeroed(ROW_ALIGNMENT as u64)).collect::<Result<Vec<_>>>()?;
    let mut seconds = |function: &TileFunction, arrays: [Origin; 2], length: usize| {
        let start = Instant::now();
        run_phases(&mut workers, &[threads], |buffers, _, task| {
            let corner = |task: usize| [(task * length) as i64, 0, 0];
            function.call(&arrays, &[], &[corner(task), corner(task + 1), [0; 3], [0; 3]], buffers, &mut []);
        });
        start.elapsed().as_secs_f64()
    };
    // Until it is written, every page of an array is the same page of zeros, which stays in the cache.
    seconds(&functions[0], [second, first], share);
    let mut best = |function, length| {
        (0..TRIALS).map(|_| seconds(function, [first, second], length)).fold(f64::INFINITY, f64::min)
    };
    let (bytes, operations) = (2 * threads * share * precision.bytes(), threads * FMA_ROUNDS * round_operations);
    Ok(Roofline::new(bytes as f64 / best(&functions[0], share), operations as f64 / best(&functions[1], FMA_ROUNDS)))
}
