//! `sim inspect`.

use std::ops::Range;
use std::path::PathBuf;

use serde_json::{Map, Value, json};
use sim_store::{Output, Provenance, Reader};

use super::{Context, arrays};
use crate::units::{counted, extent, number};
use crate::{Error, Result, console};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An output file, or a run's folder
    #[arg(value_name = "FILE")]
    path: PathBuf,
    /// The frame whose fields are described, counted from 0, or from the end if negative
    #[arg(long, value_name = "N", default_value_t = -1, allow_negative_numbers = true)]
    frame: i64,
    /// Print only the resolved config, which runs the scenario again
    #[arg(long, conflicts_with = "frame")]
    config: bool,
}

/// A description, in both of the forms that it may be printed in.
struct Description {
    object: Map<String, Value>,
    facts: Vec<[String; 2]>,
    tables: Vec<String>,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<()> {
        let file = Output::open_file(&self.path)?;
        let provenance = Provenance::read(&file)?;
        if self.config {
            return context.print(&json!({ "config": provenance.config }), provenance.config.trim_end());
        }
        let mut description = Description::of(&provenance);
        if arrays::has_frames(&file) {
            let output = Output::open(&self.path)?;
            description.add_frames(&output, self.frame)?;
            description.add_diagnostics(&output)?;
        } else {
            let whole = |name: String| file.shape(&name).map(|shape| (name, arrays::ranges(&shape)));
            let datasets = arrays::all_datasets(&file)?.into_iter().map(whole).collect::<Result<_, _>>()?;
            description.add_fields(&file, "dataset".into(), datasets)?;
        }
        let text = [vec![console::table(&description.facts)], description.tables].concat().join("\n\n");
        context.print(&description.object, text)
    }
}

impl Description {
    fn of(Provenance { model, config, version, backend, device, math }: &Provenance) -> Self {
        let facts = [
            ("model", model),
            ("config", config),
            ("version", version),
            ("backend", backend),
            ("device", device),
            ("math", math),
        ];
        let made_by = format!("sim {version} on {backend} ({device}), {math} math");
        Self {
            object: facts.into_iter().map(|(key, value)| (key.into(), json!(value))).collect(),
            facts: vec![["model".into(), model.clone()], ["made by".into(), made_by]],
            tables: Vec::new(),
        }
    }

    fn add_frames(&mut self, output: &Output, asked: i64) -> Result<()> {
        let (layout, times, steps, first) = (output.layout(), output.times(), output.steps(), output.first_frame());
        let (cells, last) = (&layout.grid.cells()[..layout.grid.dimensions()], times.len() - 1);
        let frame = usize::try_from(if asked < 0 { times.len() as i64 + asked } else { asked - first as i64 });
        let frame = frame.ok().filter(|&frame| frame <= last).ok_or_else(|| {
            Error::Usage(format!("there is no frame {asked}: the file shows frames {first} to {}", first + last))
        })?;

        let kind = if layout.curvilinear { "curvilinear " } else { "" };
        self.facts.push(["grid".into(), format!("{} {kind}cells in {}", extent(cells), layout.precision)]);
        let span =
            format!("t = {} to {}, steps {} to {}", number(times[0]), number(times[last]), steps[0], steps[last]);
        let shown = if first > 0 {
            format!(" (the newest of {}: {first} to {})", first + last + 1, first + last)
        } else {
            String::new()
        };
        self.facts.push(["frames".into(), format!("{}{shown}, {span}", counted(times.len(), "frame"))]);
        if layout.moving_window {
            self.facts.push(["window".into(), format!("has moved by {}", number(output.window_offsets()?[frame]))]);
        }
        let facts = json!({
            "grid": cells, "precision": layout.precision.to_string(), "frames": times.len(), "first_frame": first,
            "times": times, "steps": steps, "frame": first + frame,
        });
        self.object.extend(facts.as_object().cloned().unwrap_or_default());

        let ranges: Vec<_> =
            std::iter::once(frame..frame + 1).chain(cells.iter().rev().map(|&count| 0..count)).collect();
        let fields = layout.fields.iter().map(|name| (name.clone(), ranges.clone())).collect();
        self.add_fields(output.file(), format!("frame {}, t = {}", first + frame, number(times[frame])), fields)
    }

    fn add_fields(&mut self, file: &Reader, title: String, fields: Vec<(String, Vec<Range<usize>>)>) -> Result<()> {
        let mut rows = vec![[title, "min".into(), "mean".into(), "max".into(), String::new()]];
        let mut entries = Map::new();
        for (name, ranges) in fields {
            let Statistics { min, mean, max, not_finite } = Statistics::of(file, &name, &ranges)?;
            let warning =
                if not_finite > 0 { format!("{} not finite", counted(not_finite, "value")) } else { String::new() };
            rows.push([name.clone(), number(min), number(mean), number(max), warning]);
            entries.insert(name, json!({ "min": min, "mean": mean, "max": max, "not_finite": not_finite }));
        }
        self.object.insert("fields".into(), entries.into());
        self.tables.push(console::table(&rows));
        Ok(())
    }

    fn add_diagnostics(&mut self, output: &Output) -> Result<()> {
        let mut rows = vec![["diagnostic", "first", "last"].map(String::from)];
        let mut entries = Map::new();
        for name in &output.layout().diagnostics {
            let series = output.diagnostic(name)?;
            let [first, last] = [series.first(), series.last()].map(|value| value.copied().unwrap_or(f64::NAN));
            rows.push([name.clone(), number(first), number(last)]);
            entries.insert(name.clone(), json!({ "first": first, "last": last }));
        }
        self.tables.extend((!entries.is_empty()).then(|| console::table(&rows)));
        self.object.insert("diagnostics".into(), entries.into());
        Ok(())
    }
}

/// Of the finite values.
struct Statistics {
    min: f64,
    mean: f64,
    max: f64,
    not_finite: usize,
}

impl Statistics {
    fn of(file: &Reader, name: &str, ranges: &[Range<usize>]) -> Result<Self> {
        let (mut min, mut max, mut sum, mut finite, mut all) = (f64::NAN, f64::NAN, 0.0, 0_usize, 0);
        for slab in arrays::slabs(ranges) {
            let mut values = file.slice::<f64>(name, &slab)?;
            all += values.len();
            values.retain(|value| value.is_finite());
            finite += values.len();
            sum += values.iter().sum::<f64>();
            (min, max) = values.iter().fold((min, max), |(min, max), &value| (min.min(value), max.max(value)));
        }
        Ok(Self { min, mean: sum / finite as f64, max, not_finite: all - finite })
    }
}
