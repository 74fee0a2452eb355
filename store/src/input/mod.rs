//! Reading fields that a user supplies, as their file describes them.

mod axes;
mod encoding;
mod frames;
mod source;

use std::path::{Path, PathBuf};

use sim_core::{Grid, Precision, Region};
use xxhash_rust::xxh3::Xxh3;

use self::axes::Arrangement;
use self::encoding::Encoding;
use self::source::Source;
use crate::{Error, Result};

/// The cells that [`FieldFile::survey`] holds at a time.
const SLAB_CELLS: usize = 1 << 20;

/// A file of fields on a given grid: datasets `[z, y, x]` or `[time, z, y, x]` of any numeric type.
///
/// It is HDF5 or netCDF-4, whose packing, fill values, named axes and descending coordinates are applied. A `.npy` file
/// or an ESRI ASCII raster holds one field, which goes by any name.
pub struct FieldFile {
    path: PathBuf,
    source: Box<Source>,
    grid: Grid,
    frame: Option<i64>,
    missing: Option<f64>,
}

/// What a look at all of a field has found.
#[doc(hidden)]
pub struct Survey {
    /// A hash of its values.
    pub content: u128,
    /// What was read, and how.
    pub description: String,
    /// Where the file and the grid disagree.
    pub warnings: Vec<String>,
}

/// How to get one field out of its file.
struct Plan {
    dataset: String,
    arrangement: Arrangement,
    encoding: Encoding,
    frame: Option<usize>,
    /// The frame, or the saved state, in words.
    moment: Option<String>,
}

impl FieldFile {
    /// Opens a file for a grid. A negative `frame` counts from the end. The default is the last, or in a run's output
    /// the newest state.
    pub fn open(path: impl AsRef<Path>, grid: &Grid, frame: Option<i64>) -> Result<Self> {
        let path = path.as_ref();
        Ok(Self {
            source: Box::new(Source::open(path, grid)?),
            path: path.into(),
            grid: grid.clone(),
            frame,
            missing: None,
        })
    }

    /// Lets a value stand in for those that the file lacks.
    #[doc(hidden)]
    pub fn with_missing(self, missing: Option<f64>) -> Self {
        Self { missing, ..self }
    }

    /// Whether its fields have names.
    #[doc(hidden)]
    pub fn has_datasets(&self) -> bool {
        self.source.hdf5().is_some()
    }

    /// Whether the file has anything of this name.
    pub fn contains(&self, name: &str) -> bool {
        self.source.hdf5().is_none_or(|file| file.contains(name) || frames::saved_state(file, name).is_some())
    }

    /// Checks, without reading it all, that a field is there, is numeric, fits the grid and has the frame.
    pub fn check(&self, name: &str) -> Result<()> {
        self.read(name, &Region::of_size([1; 3])).map(drop)
    }

    /// A box of a field. A value that is missing or not finite is an error.
    pub fn read(&self, name: &str, cells: &Region) -> Result<Vec<f64>> {
        Ok(self.read_as(&self.plan(name)?, cells)?.0)
    }

    /// Reads all of a field, and refuses it if `precision` cannot hold it.
    #[doc(hidden)]
    pub fn survey(&self, name: &str, precision: Precision) -> Result<Survey> {
        let plan = self.plan(name)?;
        let (mut hasher, mut gaps, mut least, mut most) = (Xxh3::new(), 0, f64::INFINITY, f64::NEG_INFINITY);
        for slab in self.grid.whole().slabs(SLAB_CELLS) {
            let (values, filled) = self.read_as(&plan, &slab)?;
            let is_too_large = |value: &f64| precision == Precision::F32 && (*value as f32).is_infinite();
            if let Some(index) = values.iter().position(is_too_large) {
                let problem = format!("{:e}", values[index]);
                return Err(self.problem_in(&plan, &problem, slab.cell(index), ", which f32 cannot hold; use f64"));
            }
            hasher.update(bytemuck::cast_slice(&values));
            (least, most) =
                values.iter().fold((least, most), |(least, most), &value| (least.min(value), most.max(value)));
            gaps += filled;
        }
        let size = most.max(-least);
        if precision == Precision::F32 && size > 0.0 && size < f32::MIN_POSITIVE.into() {
            let problem = format!("is nowhere larger than {size:e}, which f32 cannot hold; use f64");
            return Err(self.problem(format!("{} {problem}", self.subject(&plan))));
        }
        let stood_in = self
            .missing
            .filter(|_| gaps > 0)
            .map(|value| format!("{value} in {gaps} cell{} without a value", if gaps == 1 { "" } else { "s" }));
        let dataset = self.has_datasets().then(|| self.subject(&plan));
        let facts = [dataset, plan.moment, plan.arrangement.description(), plan.encoding.description(), stood_in];
        let facts = facts.into_iter().flatten().chain([format!("from {} to {}", short(least), short(most))]);
        let description = facts.collect::<Vec<_>>().join(", ");
        Ok(Survey { content: hasher.digest128(), description, warnings: plan.arrangement.warnings })
    }

    fn plan(&self, name: &str) -> Result<Plan> {
        let saved =
            self.source.hdf5().filter(|_| self.frame.is_none()).and_then(|file| frames::saved_state(file, name));
        let (dataset, saved_moment) = saved.unzip();
        let dataset = dataset.unwrap_or_else(|| name.into());
        let (axes, encoding) = self.source.describe(&dataset)?;
        let subject = if self.has_datasets() { format!("`{dataset}`") } else { "the array".into() };
        let problem = |problem| self.problem(format!("{subject} {problem}"));
        let arrangement = Arrangement::new(axes, &self.grid).map_err(problem)?;
        let frame =
            arrangement.time().map(|time| frames::choose(time.size, self.frame)).transpose().map_err(problem)?;
        let shown =
            arrangement.time().zip(frame).map(|(time, frame)| frames::describe(self.source.hdf5(), time, frame));
        Ok(Plan { dataset, arrangement, encoding, frame, moment: saved_moment.or(shown) })
    }

    /// The values, and how many of them stand in for missing ones.
    fn read_as(&self, plan: &Plan, cells: &Region) -> Result<(Vec<f64>, usize)> {
        if !self.grid.whole().contains(cells) {
            return Err(self.problem(format!("the grid does not hold {cells:?}")));
        }
        let stored = self.source.read(&plan.dataset, &plan.arrangement.ranges(cells, plan.frame))?;
        let (mut values, mut filled) = (plan.arrangement.in_grid_order(stored, cells), 0);
        for (index, value) in values.iter_mut().enumerate() {
            let refusal = |what: String, remark| Err(self.problem_in(plan, &what, cells.cell(index), remark));
            *value = match (plan.encoding.decode(*value), self.missing) {
                (Some(decoded), _) if decoded.is_finite() => decoded,
                (Some(decoded), _) => return refusal(decoded.to_string(), ""),
                (None, Some(stand_in)) => {
                    filled += 1;
                    stand_in
                }
                (None, None) => {
                    let remark = ", which marks a missing value; in `{ file = …, missing = VALUE }` a value stands in";
                    return refusal(short(*value), remark);
                }
            };
        }
        Ok((values, filled))
    }

    fn subject(&self, plan: &Plan) -> String {
        if self.has_datasets() { format!("`{}`", plan.dataset) } else { "the array".into() }
    }

    fn problem_in(&self, plan: &Plan, value: &str, cell: [i64; 3], remark: &str) -> Error {
        let cell = &cell[..self.grid.dimensions()];
        self.problem(format!("{} is {value} in cell {cell:?} (x first){remark}", self.subject(plan)))
    }

    fn problem(&self, problem: String) -> Error {
        Error::content(&self.path, problem)
    }
}

/// A number to seven digits.
fn short(value: f64) -> String {
    let rounded: f64 = format!("{value:.6e}").parse().unwrap_or(value);
    let digits = format!("{rounded:?}");
    digits.strip_suffix(".0").unwrap_or(&digits).into()
}
