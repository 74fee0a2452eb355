//! The keys that every grid model has.

use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;

use sim_config::language::AXES;
use sim_config::{All, At, Config, Either, Entries, Formula, Positive, Read, Result, Schema, choice, section};
use sim_core::{Expr, Field, Grid, Math, Precision, Program, ProgramBuilder};

use crate::{InitialArray, InitialFile, Parameters, single_precision};

section! {
    struct CommonKeys {
        /// The format of the fields and of the arithmetic on them.
        precision: PrecisionKey = "f64",
        /// How kernels divide and take square roots.
        math: MathKey = "exact",
        /// Selects the random numbers.
        seed: u64 = 0,
        /// The cells. Vectors are written x first.
        grid: At<GridKeys>,
        /// Series to record: expressions of integral(…), mean(…), min(…), max(…) and probe(…).
        diagnostics: Entries<Formula> = {},
        /// Numbers that expressions read while running, so that a new value compiles nothing.
        parameters: Option<Entries<f64>>,
    }
}

choice! {
    enum PrecisionKey {
        /// Double precision.
        F64 = "f64",
        /// Single precision.
        F32 = "f32",
    }
}

choice! {
    enum MathKey {
        /// Correctly rounded, with the same bits on every backend.
        Exact = "exact",
        /// Approximate and faster.
        Fast = "fast",
    }
}

section! {
    struct GridKeys {
        /// The number of cells along each axis: one, two or three entries.
        cells: At<Vec<NonZero<usize>>>,
        /// The size of a cell: one number, or one for each axis.
        spacing: Option<Either<Positive, At<Vec<Positive>>>>,
        /// The lower corner of the domain. The origin by default.
        lower: Option<At<Vec<f64>>>,
        /// The upper corner of the domain.
        upper: Option<At<Vec<f64>>>,
    }
    at_most_one(spacing | upper)
}

/// Reads arrays that a config names. Errors are complete sentences that name the file.
pub trait DataFiles {
    /// The shape of a dataset, with its slowest axis first.
    fn shape(&self, path: &Path, dataset: &str) -> Result<Vec<usize>, String>;

    /// A box of a dataset, converted to `f64`.
    fn read(&self, path: &Path, dataset: &str, start: &[usize], count: &[usize]) -> Result<Vec<f64>, String>;

    /// The strings in an attribute of a dataset.
    #[doc(hidden)]
    fn texts(&self, path: &Path, _dataset: &str, _attribute: &str) -> Result<Vec<String>, String> {
        Err(format!("this program cannot read the attributes of {}", path.display()))
    }
}

/// Stands in until the driver, which links HDF5, provides files.
struct NoFiles;

impl DataFiles for NoFiles {
    fn shape(&self, path: &Path, _: &str) -> Result<Vec<usize>, String> {
        Err(format!("this program cannot read data files such as {}", path.display()))
    }

    fn read(&self, path: &Path, dataset: &str, _: &[usize], _: &[usize]) -> Result<Vec<f64>, String> {
        self.shape(path, dataset).map(|_| Vec::new())
    }
}

/// The keys `time.tolerance` and `time.absolute_tolerance`.
#[doc(hidden)]
#[derive(Clone)]
pub struct Tolerance {
    pub relative: At<Positive>,
    pub absolute: Option<Either<Positive, Entries<Positive>>>,
}

/// What every grid model starts from.
#[derive(Clone)]
#[non_exhaustive]
pub struct Setup {
    /// The grid, as this rank sees it.
    pub grid: Grid,
    /// The format of the fields.
    pub precision: Precision,
    /// How kernels divide and take square roots.
    pub math: Math,
    /// Selects the random numbers.
    pub seed: u64,
    /// The fixed time step, or `None` if a CFL number or a tolerance sets it.
    pub dt: Option<f64>,
    /// The CFL number, if one sets the step.
    pub cfl: Option<f64>,
    /// The longest step that the driver may choose, if the config gives one.
    pub max_dt: Option<f64>,
    #[doc(hidden)]
    pub tolerance: Option<Tolerance>,
    /// The time at which the run ends, unless a number of steps is given.
    pub end: Option<f64>,
    /// The number of steps after which the run ends, unless a time is given.
    pub steps: Option<u64>,
    /// The file that gives the initial state, if one does.
    pub initial_file: Option<InitialFile>,
    /// The keys of `[initial]` that files give.
    #[doc(hidden)]
    pub initial_arrays: Vec<InitialArray>,
    /// The names in `output.fields`, for a model that computes some datasets only on request.
    #[doc(hidden)]
    pub asked_fields: Vec<String>,
    /// Reads the files that a model's own keys name.
    pub files: Arc<dyn DataFiles>,
    /// The entries of `[parameters]`.
    pub parameters: Parameters,
    /// The condition `time.until`, which [`Diagnostics`](crate::Diagnostics) has as its last series.
    #[doc(hidden)]
    pub until: Option<Formula>,
    /// Checks and estimates that sample the first state take only one in this many of their cells.
    #[doc(hidden)]
    pub thinning: usize,
    pub(crate) diagnostics: Entries<Formula>,
}

impl Setup {
    /// Starts the model's program.
    pub fn program(&self) -> ProgramBuilder {
        self.program_with_arrays().0
    }

    /// The field of each of the `initial_arrays`, which the driver fills before [`Model::initialize`](crate::Model).
    #[doc(hidden)]
    pub fn initial_fields(&self) -> Vec<Field> {
        self.program_with_arrays().1
    }

    /// Each of those keys, with its value in the current cell.
    pub(crate) fn initial_values(&self) -> Vec<(String, Expr)> {
        let value =
            |(array, field): (&InitialArray, Field)| (array.keys.place.key().into(), field.get(0).cast(Precision::F64));
        self.initial_arrays.iter().zip(self.initial_fields()).map(value).collect()
    }

    /// Those fields and the config's parameters come first, so that their handles are known without the model's program.
    fn program_with_arrays(&self) -> (ProgramBuilder, Vec<Field>) {
        let mut program = Program::builder(self.grid.clone(), self.precision);
        self.parameters.values().for_each(|_| _ = program.param());
        let fields = self.initial_arrays.iter().map(|array| program.field("given", [array.keys.place.key()])).collect();
        (program, fields)
    }

    /// Finishes the model's program. In f32 it refuses a spacing or a constant beyond that format's range.
    pub fn finish(&self, config: &Config, program: ProgramBuilder) -> Result<Arc<Program>> {
        let program = program.finish().map_err(|error| config.error_at("grid.cells", error.to_string()))?;
        match (self.precision == Precision::F32).then(|| single_precision::misfit(&program, self)).flatten() {
            None => Ok(Arc::new(program)),
            Some(misfit) => Err(config
                .error_at("precision", format!("f32 cannot hold {misfit}"))
                .note("its sizes run from 1.2e-38 to 3.4e38; kernels multiply constants, powers of the spacing and the step")
                .help("use precision = \"f64\", or units in which the numbers are nearer to 1")),
        }
    }

    pub(crate) fn schema() -> Schema {
        CommonKeys::schema()
    }

    pub(crate) fn read(config: &Config) -> Result<Self> {
        let keys: CommonKeys = config.read()?;
        // A model that takes its coordinates from a file has no use for an extent.
        let grid = grid(&keys.grid, config.get("grid.file").is_none())?;
        let precision = if keys.precision == PrecisionKey::F32 { Precision::F32 } else { Precision::F64 };
        let parameters = |entries| Parameters::new(&entries, &mut Program::builder(grid.clone(), precision));
        Ok(Self {
            parameters: keys.parameters.map(parameters).unwrap_or_default(),
            grid,
            precision,
            math: if keys.math == MathKey::Fast { Math::Fast } else { Math::Exact },
            seed: keys.seed,
            dt: None,
            cfl: None,
            max_dt: None,
            tolerance: None,
            end: None,
            steps: None,
            initial_file: None,
            initial_arrays: Vec::new(),
            asked_fields: Vec::new(),
            files: Arc::new(NoFiles),
            until: None,
            thinning: 1,
            diagnostics: keys.diagnostics,
        })
    }
}

fn grid(keys: &At<GridKeys>, needs_extent: bool) -> Result<Grid> {
    let cells: Vec<usize> = keys.cells.iter().map(|count| count.get()).collect();
    let axes = cells.len();
    if !(1..=3).contains(&axes) {
        return Err(keys.cells.error(format!("`grid.cells` needs one, two or three entries, but has {axes}")));
    }
    let reason = "one for each entry of `grid.cells`";
    let corner = |key: &Option<At<Vec<f64>>>| {
        key.as_ref().map(|corner| corner.expect_length(axes, reason).map(|()| corner.clone())).transpose()
    };
    let (lower, upper) = (corner(&keys.lower), corner(&keys.upper)).all()?;
    let lower = lower.map_or(vec![0.0; axes], |corner| corner.value);
    let spacing = match (&keys.spacing, upper) {
        (Some(Either::Left(size)), _) => vec![size.0; axes],
        (Some(Either::Right(sizes)), _) => {
            sizes.expect_length(axes, reason).map(|()| sizes.iter().map(|h| h.0).collect())?
        }
        (None, Some(upper)) => {
            if let Some(axis) = (0..axes).find(|&axis| upper[axis] <= lower[axis]) {
                let (name, from, to) = (AXES[axis], lower[axis], upper[axis]);
                return Err(upper
                    .error(format!("`grid.upper` must lie above `grid.lower`, but {name} runs from {from} to {to}")));
            }
            (0..axes).map(|axis| (upper[axis] - lower[axis]) / cells[axis] as f64).collect()
        }
        (None, None) if needs_extent => return Err(keys.error("`grid` needs `spacing`, or `lower` and `upper`")),
        (None, None) => vec![1.0; axes],
    };
    let grid = Grid::new(&cells, &lower, &spacing).map_err(|error| keys.cells.error(error.to_string()))?;
    check_coordinates(&grid)
        .map_err(|cause| keys.error(cause).help("move the domain nearer to the origin, or rescale it"))?;
    Ok(grid)
}

fn check_coordinates(grid: &Grid) -> Result<(), String> {
    let is_resolved = |axis: usize| {
        let ends = [0, grid.cells()[axis] as i64].map(|index| [grid.centre(axis, index - 1), grid.centre(axis, index)]);
        ends.iter().all(|[before, after]| before < after && before.is_finite() && after.is_finite())
    };
    match (0..grid.dimensions()).find(|&axis| !is_resolved(axis)) {
        Some(axis) => Err(format!("double precision cannot tell the cells along {} apart", AXES[axis])),
        None => Ok(()),
    }
}
