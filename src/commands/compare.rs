//! `sim compare`.

use std::path::PathBuf;

use serde_json::json;
use sim_store::{Output, Reader};

use super::{Context, arrays};
use crate::units::{extent, number};
use crate::{Error, Result, console};

/// Frames whose times differ by less than this share of them are the same frames.
const SAME_TIME: f64 = 1e-9;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An output file, or a run's folder
    a: PathBuf,
    /// Another
    b: PathBuf,
    /// The largest absolute difference that passes
    #[arg(long, default_value_t = 0.0, value_parser = tolerance, allow_negative_numbers = true)]
    tolerance: f64,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|tolerance| *tolerance >= 0.0).ok_or("it must be a number of at least 0")
}

/// The greatest difference in one dataset. A NaN counts as greater than any number.
struct Difference {
    name: String,
    size: f64,
    /// Where it is first found, unless there is none.
    index: Option<Vec<usize>>,
}

#[derive(Default)]
struct Comparison {
    differences: Vec<Difference>,
    /// What keeps the files, or some of their fields, from being compared.
    mismatches: Vec<String>,
    /// The time of each frame, if the files have frames.
    times: Vec<f64>,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<()> {
        let Comparison { differences, mut mismatches, times } = self.compare()?;
        let rows = differences.iter().map(|found| [found.name.clone(), number(found.size), place(found, &times)]);
        let rows: Vec<_> =
            [["field", "largest difference", "where"].map(String::from)].into_iter().chain(rows).collect();
        let fields = differences
            .iter()
            .map(|found| (found.name.clone(), json!({ "difference": found.size, "index": found.index })));
        let fields: serde_json::Map<_, _> = fields.collect();

        let named = |chosen: &dyn Fn(f64) -> bool| {
            let names: Vec<_> =
                differences.iter().filter(|found| chosen(found.size)).map(|found| &found.name).collect();
            (!names.is_empty()).then(|| sim_config::listed(&names, "and"))
        };
        mismatches.extend(named(&f64::is_nan).map(|names| format!("there is a NaN in {names}")));
        let above = named(&|size| size > self.tolerance);
        mismatches
            .extend(above.map(|names| format!("the tolerance of {} is exceeded in {names}", number(self.tolerance))));
        let object = json!({ "passed": mismatches.is_empty(), "tolerance": self.tolerance, "fields": fields, "problems": mismatches });
        if context.json || !differences.is_empty() {
            context.print(&object, console::table(&rows))?;
        }
        if mismatches.is_empty() {
            Ok(())
        } else {
            Err(Error::Failed(format!("the outputs differ: {}", mismatches.join("; "))))
        }
    }

    fn compare(&self) -> Result<Comparison> {
        let (a, b) = (Reader::open(Output::locate(&self.a))?, Reader::open(Output::locate(&self.b))?);
        let mut comparison = Comparison::default();
        let [in_a, in_b] = if arrays::has_frames(&a) && arrays::has_frames(&b) {
            let outputs = [Output::open(&self.a)?, Output::open(&self.b)?];
            comparison.mismatches.extend(frames_mismatch(&outputs, self.tolerance));
            if !comparison.mismatches.is_empty() {
                return Ok(comparison);
            }
            comparison.times = outputs[0].times().into();
            outputs.map(|output| output.layout().fields.clone())
        } else {
            [arrays::all_datasets(&a)?, arrays::all_datasets(&b)?]
        };

        for (file, names, others) in [(&a, &in_a, &in_b), (&b, &in_b, &in_a)] {
            let alone: Vec<_> = names.iter().filter(|name| !others.contains(name)).collect();
            if !alone.is_empty() {
                comparison.mismatches.push(format!(
                    "only {} has {}",
                    file.path().display(),
                    sim_config::listed(&alone, "and")
                ));
            }
        }
        for name in in_a.iter().filter(|name| in_b.contains(name)) {
            match (a.shape(name)?, b.shape(name)?) {
                (shape, other) if shape == other => comparison.differences.push(difference(&a, &b, name, &shape)?),
                (shape, other) => {
                    comparison.mismatches.push(format!("`{name}` has the shapes {shape:?} and {other:?}"))
                }
            }
        }
        Ok(comparison)
    }
}

fn frames_mismatch([a, b]: &[Output; 2], tolerance: f64) -> Option<String> {
    let [cells_a, cells_b] =
        [a, b].map(|output| extent(&output.layout().grid.cells()[..output.layout().grid.dimensions()]));
    if cells_a != cells_b {
        return Some(format!("the grids have {cells_a} and {cells_b} cells"));
    }
    if a.times().len() != b.times().len() {
        return Some(format!("they have {} and {} frames", a.times().len(), b.times().len()));
    }
    // Adaptive steps in another precision take the same step to a slightly different time.
    let slack = |frame: usize| if a.steps()[frame] == b.steps()[frame] { tolerance } else { 0.0 };
    let is_same =
        |frame: usize| (a.times()[frame] - b.times()[frame]).abs() <= slack(frame).max(SAME_TIME * a.times()[frame]);
    let frame = (0..a.times().len()).find(|&frame| !is_same(frame))?;
    Some(format!("frame {frame} is at the times {} and {}", a.times()[frame], b.times()[frame]))
}

fn difference(a: &Reader, b: &Reader, name: &str, shape: &[usize]) -> Result<Difference> {
    let mut largest = Difference { name: name.into(), size: 0.0, index: None };
    for slab in arrays::slabs(&arrays::ranges(shape)) {
        let (a, b) = (a.slice::<f64>(name, &slab)?, b.slice::<f64>(name, &slab)?);
        let mut found = None;
        for (position, (a, b)) in a.into_iter().zip(b).enumerate().filter(|(_, (a, b))| a != b) {
            let size = (a - b).abs();
            if size.total_cmp(&largest.size).is_gt() && !largest.size.is_nan() {
                (largest.size, found) = (size, Some(position));
            }
        }
        largest.index = found.map(|position| arrays::index(&slab, position)).or(largest.index);
    }
    Ok(largest)
}

fn place(difference: &Difference, times: &[f64]) -> String {
    match difference.index.as_deref() {
        None => String::new(),
        Some([frame, cell @ ..]) if !times.is_empty() => {
            let cell: Vec<_> = cell.iter().rev().collect();
            format!("frame {frame} (t = {}), cell {cell:?}", number(times[*frame]))
        }
        Some(index) => format!("index {index:?}"),
    }
}
