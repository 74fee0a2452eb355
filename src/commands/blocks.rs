//! `sim blocks`: how a GPU's throughput depends on the size of its blocks.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use clap::value_parser;
use serde::Serialize;
use sim_core::Device;
use sim_core::device::{Argument, Function, Threads};

use super::{BackendArgs, Context};
use crate::providers::AUTO;
use crate::{BackendChoice, Error, Result, plot, units};

/// Without `KEEP` a compiler would replace the loop by its closed form.
const KERNEL: &str = "
KERNEL void count(GLOBAL u32 *sums, u32 steps) {
  u32 sum = 1;
  for (u32 step = 0; step < steps; step++) {
    sum += step;
    KEEP(sum);
  }
  sums[(u64)BLOCK_X * BLOCK_SIZE_X + THREAD_X] = sum;
}
";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The CSV file, which gains a row as each size finishes
    #[arg(long, alias = "bench_output", value_name = "FILE", default_value = "timings.csv")]
    bench_output: PathBuf,
    /// The additions that each thread does
    #[arg(long, alias = "calculation_steps", value_name = "N", default_value_t = 1_000_000)]
    calculation_steps: u32,
    /// The blocks of each launch
    #[arg(long, alias = "grid_size", value_name = "N", default_value_t = 1024, value_parser = value_parser!(i32).range(1..))]
    grid_size: i32,
    /// The first block size
    #[arg(long, alias = "block_size_start", value_name = "N", default_value_t = 4, value_parser = value_parser!(u32).range(1..))]
    block_size_start: u32,
    /// The step between block sizes
    #[arg(long, alias = "block_size_step", value_name = "N", default_value_t = 4, value_parser = value_parser!(u32).range(1..))]
    block_size_step: u32,
    /// The greatest block size, which is included
    #[arg(long, alias = "block_size_stop", value_name = "N", default_value_t = 1024)]
    block_size_stop: u32,
    /// The launches over which each size is averaged
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    repetitions: u32,
    /// Also draw the rate over the block size [default: the CSV file's name with .png]
    #[arg(long, value_name = "PICTURE")]
    plot: Option<Option<PathBuf>>,
    #[command(flatten)]
    backend: BackendArgs,
}

#[derive(Serialize)]
struct Size {
    block_size: usize,
    calls_per_second: f64,
    seconds: f64,
}

#[derive(Serialize)]
struct Report<'a> {
    device: &'a str,
    output: &'a std::path::Path,
    sizes: &'a [Size],
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<()> {
        let (start, stop) = (self.block_size_start as usize, self.block_size_stop as usize);
        let sizes = (start..stop + 1).step_by(self.block_size_step as usize);
        let largest = sizes
            .clone()
            .next_back()
            .ok_or_else(|| Error::Usage(format!("--block-size-stop {stop} lies below --block-size-start {start}")))?;
        let picture = self.plot.clone().map(|path| path.unwrap_or_else(|| self.bench_output.with_extension("png")));
        picture.as_deref().map(plot::format_of).transpose()?;
        let device = self.device(context)?;
        let (function, info) = (device.compile(KERNEL, &["count"])?.remove(0), device.info());
        let most = function.max_threads().min(info.max_block[0]);
        if largest > most {
            let cause = format!("a block of {largest} threads is beyond the {most} that {} allows", info.name);
            return Err(Error::Usage(cause).remark("help: lower --block-size-stop"));
        }
        let bytes = (self.grid_size as usize * largest * size_of::<u32>()) as u64;
        if bytes > device.free_memory() {
            return Err(Error::Usage(format!(
                "the threads' sums take {}, more than {} has free",
                units::bytes(bytes as f64),
                info.name
            ))
            .remark("help: lower --grid-size"));
        }

        let cannot_write = |error: std::io::Error| format!("cannot write {}: {error}", self.bench_output.display());
        let mut file = File::create(&self.bench_output).map_err(|error| Error::Usage(cannot_write(error)))?;
        let mut write =
            |line: String| file.write_all(line.as_bytes()).map_err(|error| Error::Failed(cannot_write(error)));
        write("block size,calls per second\n".into())?;
        let mut measured = Vec::new();
        for block_size in sizes {
            let size = self.measure(&*device, &*function, block_size)?;
            write(format!("{block_size},{}\n", size.calls_per_second))?;
            tracing::info!("block size {block_size}: {} calls per second", units::number(size.calls_per_second));
            measured.push(size);
        }
        if let Some(path) = picture {
            let points: Vec<_> = measured.iter().map(|size| (size.block_size as f64, size.calls_per_second)).collect();
            plot::write_line(&path, &info.name, ["block size", "calls per second"], &points)?;
            tracing::info!("wrote {}", path.display());
        }
        context.print_json(&Report { device: &info.name, output: &self.bench_output, sizes: &measured })
    }

    /// With no GPU, `auto` takes OpenCL on the processor.
    fn device(&self, context: &Context) -> Result<Arc<dyn Device>> {
        let device = match self.backend.open(context)?.device() {
            None if self.backend.backend == AUTO => {
                BackendChoice::Opencl.open().ok().and_then(|backend| backend.device())
            }
            chosen => chosen,
        };
        let refusal = Error::Usage("blocks of threads exist only on the cuda and opencl backends".into());
        device.ok_or_else(|| refusal.remark("help: `sim devices` says which of them work here"))
    }

    fn measure(&self, device: &dyn Device, function: &dyn Function, block_size: usize) -> Result<Size> {
        let (count, steps) = (self.grid_size as usize * block_size, u64::from(self.calculation_steps));
        let sums = device.allocate(count * size_of::<u32>())?;
        let launch = |steps| {
            device.launch(
                function,
                Threads::covering(count, block_size),
                &[Argument::Buffer(&*sums), Argument::U32(steps)],
            )
        };
        // A driver may compile the kernel anew for each block size.
        launch(0)?;
        let seconds = (0..self.repetitions)
            .map(|_| device.time(&mut || launch(self.calculation_steps)))
            .collect::<Result<Vec<_>, _>>()?;
        let expected = (1 + steps * steps.saturating_sub(1) / 2) as u32;
        if let Some((thread, sum)) =
            device.values_of::<u32>(&*sums)?.into_iter().enumerate().find(|&(_, sum)| sum != expected)
        {
            return Err(Error::Failed(format!(
                "with blocks of {block_size}, thread {thread} got {sum} instead of {expected}"
            )));
        }
        let mean =
            |of: &dyn Fn(f64) -> f64| seconds.iter().map(|&seconds| of(seconds)).sum::<f64>() / seconds.len() as f64;
        Ok(Size {
            block_size,
            calls_per_second: mean(&|seconds| count as f64 / seconds),
            seconds: mean(&|seconds| seconds),
        })
    }
}
