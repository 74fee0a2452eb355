//! `sim compare`.

mod frames;

use std::ops::Range;
use std::path::PathBuf;

use serde_json::json;
use sim_store::{Output, Reader};

use self::frames::Frames;
use super::{Context, arrays};
use crate::units::number;
use crate::{Error, Result, console};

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
        let (a, b) = (Output::open_file(&self.a)?, Output::open_file(&self.b)?);
        let mut comparison = Comparison::default();
        if !(arrays::has_frames(&a) && arrays::has_frames(&b)) {
            for name in comparison.shared([&a, &b], [arrays::all_datasets(&a)?, arrays::all_datasets(&b)?]) {
                comparison.add_dataset([&a, &b], &name)?;
            }
            return Ok(comparison);
        }
        let frames = [Frames::open(&self.a)?, Frames::open(&self.b)?];
        comparison.mismatches.extend(frames::mismatch(&frames, self.tolerance)?);
        if !comparison.mismatches.is_empty() {
            return Ok(comparison);
        }
        comparison.times = frames[0].times();
        for name in comparison.shared([&a, &b], frames.each_ref().map(|frames| frames.layout().fields.clone())) {
            let read = |slab: &[Range<usize>]| Ok([frames[0].read(&name, slab)?, frames[1].read(&name, slab)?]);
            comparison.differences.push(difference(&name, &frames[0].shape(), read)?);
        }
        let mut meshes = Comparison::default();
        for name in if frames[0].layout().curvilinear { a.datasets("mesh")? } else { Vec::new() } {
            meshes.add_dataset([&a, &b], &format!("mesh/{name}"))?;
        }
        let moved = meshes.differences.iter().find(|mesh| mesh.size.is_nan() || mesh.size > self.tolerance);
        comparison
            .mismatches
            .extend(moved.map(|mesh| format!("the grids differ by {} in `{}`", number(mesh.size), mesh.name)));
        comparison.mismatches.extend(meshes.mismatches);
        Ok(comparison)
    }
}

impl Comparison {
    /// The names that both files have. It is a mismatch if they have others, or none.
    fn shared(&mut self, [a, b]: [&Reader; 2], [in_a, in_b]: [Vec<String>; 2]) -> Vec<String> {
        for (file, names, others) in [(a, &in_a, &in_b), (b, &in_b, &in_a)] {
            let alone: Vec<_> = names.iter().filter(|name| !others.contains(name)).collect();
            if !alone.is_empty() {
                self.mismatches.push(format!(
                    "only {} has {}",
                    file.path().display(),
                    sim_config::listed(&alone, "and")
                ));
            }
        }
        if in_a.is_empty() && in_b.is_empty() {
            self.mismatches.push("neither has a field, so nothing shows them to be the same".into());
        }
        in_a.into_iter().filter(|name| in_b.contains(name)).collect()
    }

    fn add_dataset(&mut self, [a, b]: [&Reader; 2], name: &str) -> Result<()> {
        let read = |slab: &[Range<usize>]| Ok([a.slice(name, slab)?, b.slice(name, slab)?]);
        match (a.shape(name)?, b.shape(name)?) {
            (shape, other) if shape == other => self.differences.push(difference(name, &shape, read)?),
            (shape, other) => self.mismatches.push(format!("`{name}` has the shapes {shape:?} and {other:?}")),
        }
        Ok(())
    }
}

fn difference(
    name: &str,
    shape: &[usize],
    read: impl Fn(&[Range<usize>]) -> Result<[Vec<f64>; 2]>,
) -> Result<Difference> {
    let mut largest = Difference { name: name.into(), size: 0.0, index: None };
    for slab in arrays::slabs(&arrays::ranges(shape)) {
        let [a, b] = read(&slab)?;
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
