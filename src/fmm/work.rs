//! Running, checking and timing the model `fmm`.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sim_config::Config;
use sim_core::{Backend, Device};
use sim_fmm::{Clock, Particles, Stage};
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

    /// The fields that every model's `--json` has.
    fn describe(&self, output: Option<&Path>, seconds: f64) -> Value {
        json!({
            "model": NAME,
            "backend": self.backend,
            "device": self.name,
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
        let tree = self.build_tree(&particles, timings.as_ref())?;
        // The cost model needs only the tree, and the points are most of the memory.
        let particles = self.solves().then_some(particles);
        let study = self.study(&tree, timings.as_ref(), processor.device.as_deref())?;
        let clock = timings.as_ref().map_or(Clock::Wall, |timings| timings.clock);
        let repeats = self.calibrate.as_ref().map_or(1, |keys| keys.repeats.get());
        let measure = |particles| self.measure(&particles, charges, &study.counts, clock, repeats);
        let measurement = particles.map(measure).transpose()?;
        let common = processor.describe(Some(&output), began.elapsed().as_secs_f64());

        folder.clear()?;
        if let Some((timings, path)) = timings.zip(calibration_file) {
            timings.write(&path)?;
            tracing::info!("wrote {}", path.display());
        }
        let file = Writer::create(&output)?;
        self.provenance(processor).write(&file)?;
        self.write(&file, &study, measurement.as_ref())?;
        if started.elapsed() < QUICKLY_REDONE { file.finish_without_waiting() } else { file.finish() }?;
        leave_preview(path);
        tracing::info!("wrote {}", output.display());
        let report = self.report(common, size, &study, measurement.as_ref(), clock);
        Summary::new(&report.object, report.text)
    }

    /// Reads the files that the config names, and says what a run would need and whether that fits the memory.
    pub(crate) fn plan(&self, processor: &Processor) -> Result<(Plan, Result<()>)> {
        let size = if self.input.reads_files() { Size::of(&self.load()?.0) } else { self.input.declared_size() };
        self.saved_timings(size.dimensions)?;
        let plan =
            |keys: &super::CalibrateKeys| keys.plan(size.sources, self.leaf_size, &self.orders, self.translation);
        let timed_runs = self.calibrate.as_deref().map(plan).transpose()?.map(|plan| plan.trials.len());
        let memory = memory::estimate(size, self.leaf_size);
        let per_point = usize::from(self.writes_potential) + usize::from(self.partitions.is_some());
        let output = memory::estimate_file(size, self.leaf_size) + (8 * per_point * size.points()) as f64;
        let object = json!({
            "model": NAME,
            "backend": processor.backend,
            "dimensions": size.dimensions,
            "sources": size.sources,
            "targets": size.targets(),
            "memory_bytes": memory as u64,
            "output_bytes": output as u64,
        });
        let mut work = vec![format!("{} costs", self.translation.name())];
        work.extend(timed_runs.map(|runs| format!("a calibration on {}", counted(runs, "run"))));
        work.extend(self.saved.as_ref().map(|_| "predicted seconds".into()));
        work.extend(self.writes_potential.then(|| "the potential".into()));
        work.extend(self.partitions.map(|pieces| counted(pieces, "partition")));
        let solver = if self.solves() { ", and more for the Laplace FMM's lists and expansions" } else { "" };
        let rows = [
            ["model", NAME],
            ["particles", &size.in_words()],
            ["backend", &format!("{} ({})", processor.backend, processor.name)],
            ["results", &work.join(", ")],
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
        let timings = self.saved_timings(particles.dimensions())?;
        let (tree, tree_seconds) = shortest(|| self.build_tree(&particles, timings))?;
        let (study, cost_seconds) = shortest(|| self.study(&tree, timings, processor.device.as_deref()))?;
        let mut parts = vec![("tree", tree_seconds), ("lists_and_costs", cost_seconds)];
        if self.solves() {
            let measurement = self.measure(&particles, charges, &study.counts, Clock::Wall, BENCH_ROUNDS)?;
            parts.extend(Stage::ALL.map(Stage::name).into_iter().zip(measurement.seconds));
        }
        let total: f64 = parts.iter().map(|(_, seconds)| seconds).sum();
        let mut object = processor.describe(None, total);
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
        Summary::new(&object, format!("{on}\n\n{}", console::table(&rows)))
    }

    fn load(&self) -> Result<(Particles, Option<Vec<f64>>)> {
        memory::require(memory::estimate(self.input.declared_size(), self.leaf_size), "the cost model")?;
        let (particles, charges) = self.input.load()?;
        memory::require(memory::beside_points(Size::of(&particles), self.leaf_size), "the cost model")?;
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

fn shortest<T>(work: impl Fn() -> Result<T>) -> Result<(T, f64)> {
    let mut least = f64::INFINITY;
    for _ in 1..BENCH_ROUNDS {
        let (result, seconds) = Clock::Wall.time(&work);
        result?;
        least = least.min(seconds);
    }
    let (result, seconds) = Clock::Wall.time(&work);
    Ok((result?, least.min(seconds)))
}
