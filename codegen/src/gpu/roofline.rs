//! Measures a device's memory bandwidth and its peak of fused multiply-adds.

use sim_core::backend::Roofline;
use sim_core::device::{Argument, Function, Threads};
use sim_core::{Device, Precision, Result};

use super::generate::float_prelude;

const KERNELS: &str = "
KERNEL void copy(GLOBAL u64 *RESTRICT to, GLOBAL const u64 *RESTRICT from) {
  const i64 i = (i64)BLOCK_X * BLOCK_SIZE_X * 4 + THREAD_X, next = BLOCK_SIZE_X;
  const u64 a = from[i], b = from[i + next], c = from[i + 2 * next], d = from[i + 3 * next];
  to[i] = a + 1; to[i + next] = b + 1; to[i + 2 * next] = c + 1; to[i + 3 * next] = d + 1;
}
KERNEL void chains(GLOBAL real *out, double factor, i32 rounds) {
  const real f = (real)factor;
  real a = THREAD_X, b = a + 1, c = a + 2, d = a + 3, e = a + 4, g = a + 5, h = a + 6, k = a + 7;
  for (i32 round = 0; round < rounds; round++) {
    a = fma(a, f, f); b = fma(b, f, f); c = fma(c, f, f); d = fma(d, f, f);
    e = fma(e, f, f); g = fma(g, f, f); h = fma(h, f, f); k = fma(k, f, f);
  }
  out[(i64)BLOCK_X * BLOCK_SIZE_X + THREAD_X] = a + b + c + d + e + g + h + k;
}
";
const OPERATIONS_PER_ROUND: usize = 16;
const TRIALS: usize = 5;

pub(super) fn measure(device: &dyn Device, precision: Precision) -> Result<Roofline> {
    let info = device.info();
    let functions = device.compile(&(float_prelude(device.dialect(), precision) + KERNELS), &["copy", "chains"])?;
    let block = info.max_threads.min(256);
    let wanted = if info.is_gpu { 1 << 30 } else { 1 << 27 };
    let copiers = (device.free_memory() as usize / 4).min(wanted) / 32 / block * block;
    let workers = (info.compute_units * 8192).next_multiple_of(block);
    let bytes = (32 * copiers).max(8 * workers);
    let (from, to) = (device.allocate(bytes)?, device.allocate(bytes)?);
    let best = |function: &dyn Function, threads: usize, arguments: &[Argument<'_>]| {
        let time = || device.time(&mut || device.launch(function, Threads::covering(threads, block), arguments));
        (0..TRIALS).try_fold(f64::INFINITY, |best, _| time().map(|seconds| seconds.min(best)))
    };
    let rounds = 2048;
    let copy_seconds = best(&*functions[0], copiers, &[Argument::Buffer(&*to), Argument::Buffer(&*from)])?;
    let chain_seconds =
        best(&*functions[1], workers, &[Argument::Buffer(&*to), Argument::F64(0.5), Argument::I32(rounds)])?;
    let operations = workers * rounds as usize * OPERATIONS_PER_ROUND;
    Ok(Roofline::new((2 * 32 * copiers) as f64 / copy_seconds, operations as f64 / chain_seconds))
}
