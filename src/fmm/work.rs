//! Running, checking and timing the model `fmm`.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sim_config::Config;
use sim_core::{Backend, Device};
use sim_fmm::laplace::{Field, Problem, Setting};
use sim_fmm::particles::uniform_values;
use sim_fmm::{Clock, Lists, Particles, Stage, Stop};
use sim_store::{Provenance, RUN_FILE, Reader, Writer};

use super::calibration::Timings;
use super::input::Size;
use super::{Fmm, NAME, memory};
use crate::folder::{Earlier, claim};
use crate::summary::{Plan, Summary};
use crate::units::{bytes, counted, number};
use crate::{Error, Result, console};

/// `sim bench` takes the shortest of this many runs.
const BENCH_ROUNDS: usize = 3;
/// A run this short would spend much of its time on waiting for the disk, and is soon redone after a power cut.
const QUICKLY_REDONE: Duration = Duration::from_secs(1);
/// The only part of a run that a device can do.
const LISTS_AND_COSTS: &str = "lists_and_costs";

/// What counts the lists and prices them.
pub(crate) struct Processor {
    pub backend: &'static str,
    pub name: String,
    device: Option<Arc<dyn Device>>,
}

impl Processor {
    /// Without a backend it is the CPU, which is done with most problems before a GPU has started.
    pub fn of(backend: Option<&dyn Backend>) -> Self {
        let device = backend.and_then(Backend::device);
        let threads = || counted(rayon::current_num_threads(), "thread");
        let name = backend.filter(|_| device.is_some()).map_or_else(threads, Backend::device_name);
        Self { backend: backend.map_or("cpu", Backend::name), name, device }
    }

    /// The parts of a run, as `sim bench` names them, that leave the CPU.
    fn parts_on_device(&self) -> &'static [&'static str] {
        if self.device.is_some() { &[LISTS_AND_COSTS] } else { &[] }
    }

    /// The same in words.
    fn share(&self) -> &'static str {
        match self.device {
            Some(_) => "the GPU counts and prices the lists; the tree and the Laplace FMM are on the CPU",
            None => "all on the CPU; with --backend cuda or opencl a GPU counts and prices the lists, and no more",
        }
    }

    /// The fields that every model's `--json` has.
    fn describe(&self, output: Option<&Path>, seconds: f64) -> Value {
        json!({
            "model": NAME,
            "backend": self.backend,
            "device": self.name,
            "on_device": self.parts_on_device(),
            "ranks": 1,
            "threads": rayon::current_num_threads(),
            "first_step": 0,
            "steps": 0,
            "cells": 0,
            "loop_seconds": seconds,
            "finished": true,
            "output": output.map(Path::to_string_lossy),
        })
    }
}

impl Fmm {
    /// Runs into a folder, and calls `leave_preview` if it has written there.
    pub(crate) fn run(
        &self,
        processor: &Processor,
        path: &Path,
        earlier: Earlier,
        leave_preview: fn(&Path),
    ) -> Result<Summary> {
        let started = Instant::now();
        let folder = claim(path, earlier, &self.config.inputs(&super::schema()))?;
        let output = path.join(RUN_FILE);
        if earlier == Earlier::Resume && folder.has_output()? {
            self.require_same_config(&output)?;
            let text = format!("{} is finished already", output.display());
            return Summary::new(&processor.describe(Some(&output), 0.0), text);
        }
        let calibration_file = self.calibrate.as_ref().map(|_| Timings::path_in(path)).transpose()?;
        let (particles, charges) = self.load()?;
        self.config.identify_files(&super::schema());
        let size = Size::of(&particles);
        tracing::info!("fmm, {}, on {} ({})", size.in_words(), processor.backend, processor.name);

        let timings = self.timings(&particles)?;
        let began = Instant::now();
        let clock = timings.as_ref().map_or(Clock::Wall, |timings| timings.clock);
        let repeats = self.calibrate.as_ref().map_or(1, |keys| keys.repeats.get());
        let (setting, field) = self.settle(&particles, charges, timings.as_ref(), clock, repeats)?;
        // The cost model needs only the tree, and the points are most of the memory.
        drop(particles);
        let study = self.options.study(&setting, timings.as_ref(), processor.device.as_deref())?;
        let common = processor.describe(Some(&output), began.elapsed().as_secs_f64());

        folder.clear()?;
        if let Some((timings, path)) = timings.zip(calibration_file) {
            timings.write(&path)?;
            tracing::info!("wrote {}", path.display());
        }
        let file = Writer::create(&output)?;
        self.provenance(processor).write(&file)?;
        self.options.write(&file, &study, field.as_ref())?;
        if started.elapsed() < QUICKLY_REDONE { file.finish_without_waiting() } else { file.finish() }?;
        leave_preview(path);
        tracing::info!("wrote {}", output.display());
        let report = self.options.report(common, size, &study, field.as_ref(), clock);
        Summary::new(&report.object, format!("{}\n{}", report.text, processor.share()))
    }

    /// Reads the files that the config names, and says what a run would need and whether that fits the memory.
    pub(crate) fn plan(&self, processor: &Processor) -> Result<(Plan, Result<()>)> {
        let size = if self.input.reads_files() { Size::of(&self.load()?.0) } else { self.input.declared_size() };
        let options = &self.options;
        options.saved_timings(size.dimensions)?;
        let timed_runs = self.calibrate.as_ref().map(|keys| keys.plan(size, options)).transpose()?;
        let memory = memory::estimate(size, options.leaf_size);
        let per_target = usize::from(options.writes_potential) + usize::from(options.gradient) * size.dimensions;
        let numbers = per_target * size.targets() + options.partitions.map_or(0, |_| size.sources + size.targets());
        let output = memory::estimate_file(size, options.leaf_size) + (8 * numbers) as f64;
        let order = options.first_orders(size.dimensions).highest();
        let object = json!({
            "model": NAME,
            "backend": processor.backend,
            "on_device": processor.parts_on_device(),
            "order": order,
            "dimensions": size.dimensions,
            "sources": size.sources,
            "targets": size.targets(),
            "memory_bytes": memory as u64,
            "output_bytes": output as u64,
        });
        let mut work = vec![format!("{} costs", options.translation.name())];
        work.extend(timed_runs.map(|plan| format!("a calibration on {}", counted(plan.trials.len(), "run"))));
        work.extend(options.saved.as_ref().map(|_| "predicted seconds".into()));
        work.extend(options.writes_potential.then(|| "the potential".into()));
        work.extend(options.gradient.then(|| "the gradient".into()));
        work.extend(options.partitions.map(|pieces| counted(pieces, "partition")));
        let accuracy = match options.tolerance() {
            Some(tolerance) if options.solves => format!("{order}, or as high as the tolerance {tolerance:e} needs"),
            Some(tolerance) => format!("{order}, which usually meets the tolerance {tolerance:e}"),
            None => order.to_string(),
        };
        let solver = if options.solves { ", and more for the Laplace FMM's lists and expansions" } else { "" };
        let rows = [
            ["model", NAME],
            ["particles", &size.in_words()],
            ["backend", &format!("{} ({})", processor.backend, processor.name)],
            ["work", processor.share()],
            ["results", &work.join(", ")],
            ["order", &accuracy],
            ["memory", &format!("about {}{solver}", bytes(memory))],
            ["output", &format!("about {}", bytes(output))],
        ];
        let summary = Summary::new(&object, console::table(&rows.map(|row| row.map(String::from))))?;
        let plan = Plan { memory_bytes: memory as u64, output_bytes: Some(output as u64), summary };
        Ok((plan, memory::require(memory, "the cost model")))
    }

    /// Times each part of a run, and writes nothing.
    pub(crate) fn bench(&self, processor: &Processor) -> Result<Summary> {
        let (particles, charges) = self.load()?;
        let timings = self.options.saved_timings(particles.dimensions())?;
        let (setting, field) = self.settle(&particles, charges, timings, Clock::Wall, BENCH_ROUNDS)?;
        let Setting { tree, lists, orders } = &setting;
        let mut parts = vec![
            ("tree", shortest(|| self.options.plant(&particles, timings, *lists, orders, Stop::never()))?),
            (LISTS_AND_COSTS, shortest(|| self.options.study(&setting, timings, processor.device.as_deref()))?),
        ];
        parts.extend(field.iter().flat_map(|field| Stage::ALL.map(Stage::name).into_iter().zip(field.seconds)));
        let total: f64 = parts.iter().map(|(_, seconds)| seconds).sum();
        let mut object = processor.describe(None, total);
        object["order"] = json!(orders.highest());
        object["boxes"] = json!(tree.nodes().len());
        object["parts"] = parts.iter().map(|(name, seconds)| json!({ "name": name, "seconds": seconds })).collect();

        let row = |&(name, seconds): &(&str, f64)| {
            [name.into(), format!("{:.3}", 1e3 * seconds), format!("{:.1}%", 100.0 * seconds / total)]
        };
        let heading = ["part", "ms", "share"].map(String::from);
        let rows: Vec<_> = [heading].into_iter().chain(parts.iter().chain(&[("total", total)]).map(row)).collect();
        let rate = number((Size::of(&particles).points() as f64 / total).round());
        let on = format!(
            "{} on {} ({}): {rate} points/s",
            Size::of(&particles).in_words(),
            processor.backend,
            processor.name
        );
        Summary::new(&object, format!("{on}\n{}\n\n{}", processor.share(), console::table(&rows)))
    }

    /// Finds the tree and orders, and runs the Laplace FMM on them `repeats` times if it is wanted. A calibration is
    /// tested with random charges if the config has none.
    fn settle(
        &self,
        particles: &Particles,
        charges: Option<Vec<f64>>,
        timings: Option<&Timings>,
        clock: Clock,
        repeats: usize,
    ) -> Result<(Setting, Option<Field>)> {
        let stop = Stop::never();
        if !self.options.solves {
            return Ok((self.options.first_setting(particles, timings, stop)?, None));
        }
        let charges = &charges.unwrap_or_else(|| uniform_values(particles.sources().len(), -1.0, 1.0, 0));
        let problem = Problem { particles, charges, gradient: self.options.gradient, clock, stop };
        let (setting, mut field) = self.options.solve(&problem, timings)?;
        for _ in 1..repeats {
            let again = problem.solve_unchecked(&Lists::new(&setting.tree, setting.lists)?, &setting.orders)?;
            field.seconds.iter_mut().zip(again.seconds).for_each(|(shortest, time)| *shortest = shortest.min(time));
        }
        Ok((setting, Some(field)))
    }

    fn load(&self) -> Result<(Particles, Option<Vec<f64>>)> {
        memory::require(memory::estimate(self.input.declared_size(), self.options.leaf_size), "the cost model")?;
        let (particles, charges) = self.input.load()?;
        memory::require(memory::beside_points(Size::of(&particles), self.options.leaf_size), "the cost model")?;
        Ok((particles, charges))
    }

    fn provenance(&self, processor: &Processor) -> Provenance {
        Provenance {
            model: NAME.into(),
            config: self.config.resolved(&super::schema()),
            version: env!("CARGO_PKG_VERSION").into(),
            backend: processor.backend.into(),
            device: processor.name.clone(),
            math: "exact".into(),
        }
    }

    /// A run is written in one piece, so all that `--resume` can find is a finished one.
    pub(crate) fn require_same_config(&self, output: &Path) -> Result<()> {
        let afresh = "help: --force starts afresh and replaces it; --out chooses another folder";
        let earlier = Reader::open(output).and_then(|file| Provenance::read(&file));
        let earlier = earlier.map_err(|error| Error::from(error).remark(afresh))?;
        self.config.identify_files(&super::schema());
        let differences =
            self.config.differences(&Config::parse(&earlier.config, self.config.path(), &[])?, &super::schema());
        if differences.is_empty() {
            return Ok(());
        }
        let lines: String = differences.iter().map(|difference| format!("\n    {difference}")).collect();
        Err(Error::Usage(format!("{} is of another config:{lines}", output.display())).remark(afresh))
    }
}

fn shortest<T>(work: impl Fn() -> Result<T>) -> Result<f64> {
    (0..BENCH_ROUNDS).try_fold(f64::INFINITY, |least, _| {
        let (result, seconds) = Clock::Wall.time(&work);
        result.map(|_| least.min(seconds))
    })
}
