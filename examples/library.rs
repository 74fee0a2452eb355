//! Runs a config from a program of your own: `cargo run --release --example library`. `docs/library.md` explains it.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sim::{BackendChoice, Earlier, Job, RunOptions};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let job = Job::load("configs/heat.toml", &["define.cells=16"])?;
    let mut options = RunOptions::default();
    options.backend = Some(BackendChoice::Cpu.open()?);
    options.earlier = Earlier::Resume;
    println!("{}", job.check(&options)?);
    let report = job.run("out/heat", &options)?;
    println!("t = {} in {}", report.time, report.output.display());

    let began = Instant::now();
    options.observer = Some(Arc::new(move |progress| {
        eprintln!("{:.0}% at step {}", 100.0 * progress.share, progress.step);
        if began.elapsed() > Duration::from_secs(600) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }));

    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build()?;
    pool.install(|| Job::load("configs/heat.toml", &["define.cells=16"])?.run("out/pool", &options))?;

    for end in [0.01, 0.02] {
        let (end, folder) = (format!("time.end={end}"), format!("out/until_{end}"));
        sim::core::expr::scoped(|| Job::load("configs/heat.toml", &["define.cells=16", &end])?.run(folder, &options))?;
    }
    Ok(())
}
