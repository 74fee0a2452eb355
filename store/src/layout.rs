//! What stays the same through all frames of a run. It is stored as root attributes.

use std::array;
use std::collections::BTreeMap;
use std::ops::Range;

use sim_core::{Grid, Precision, Region};

use crate::{Reader, Result, Writer, region};

/// The version of the files' layout. It rises when an older program would misread a newer file.
pub const FORMAT_VERSION: u32 = 1;

pub(crate) const AXES: [&str; 3] = ["x", "y", "z"];

/// What produced an output.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Provenance {
    /// The model's name.
    pub model: String,
    /// The resolved config, as TOML.
    pub config: String,
    /// The program's version.
    pub version: String,
    /// The backend's name.
    pub backend: String,
    /// The device's name.
    pub device: String,
    /// `"exact"`, or `"fast"` if the run gave up the same bits on every backend.
    pub math: String,
}

impl Provenance {
    /// Writes the root attributes that every output has, `format_version` among them.
    pub fn write(&self, file: &Writer) -> Result<()> {
        file.set_number("/", "format_version", FORMAT_VERSION)?;
        file.set_text("/", "model", &self.model)?;
        file.set_text("/", "config", &self.config)?;
        file.set_text("/", "version", &self.version)?;
        file.set_text("/", "backend", &self.backend)?;
        file.set_text("/", "device", &self.device)?;
        file.set_text("/", "math", &self.math)
    }

    /// Whether a file has them. Other programs have a `format_version` too.
    pub(crate) fn is_in(file: &Reader) -> bool {
        ["format_version", "config", "backend"].iter().all(|name| file.has_attribute("/", name))
    }

    /// Reads them, and refuses a file that is no output or is of a later format.
    pub fn read(file: &Reader) -> Result<Self> {
        if !file.has_attribute("/", "format_version") {
            file.list("/", "format_version")?;
            return Err(file.problem("this is not an output of sim: it has no `format_version`"));
        }
        let format: u32 = file.number("/", "format_version")?;
        if format > FORMAT_VERSION {
            return Err(file.problem(format!(
                "its format is {format}, but this program reads formats up to {FORMAT_VERSION}; update sim"
            )));
        }
        let text = |name| file.text("/", name);
        Ok(Self {
            model: text("model")?,
            config: text("config")?,
            version: text("version")?,
            backend: text("backend")?,
            device: text("device")?,
            math: text("math")?,
        })
    }
}

/// The grid of a run and the names of what it writes.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// What produced it.
    pub provenance: Provenance,
    /// The whole grid.
    pub grid: Grid,
    /// Whether the cells are moved from the uniform grid, to the nodes in `/mesh`.
    pub curvilinear: bool,
    /// Whether the grid follows a front, by the length in `/window_offset`.
    pub moving_window: bool,
    /// The type of the fields.
    pub precision: Precision,
    /// The fields that each frame shows.
    pub fields: Vec<String>,
    /// The units of fields, by name.
    pub units: BTreeMap<String, String>,
    /// The fields that a restart needs. One that is also shown is stored once.
    pub state: Vec<String>,
    /// The series in `/diagnostics`.
    pub diagnostics: Vec<String>,
}

impl Layout {
    /// The nodes stored with a part of the grid: each cell's lowest corner, and those on the grid's upper sides.
    pub fn nodes(&self, part: &Region) -> Region {
        let on_upper_side = |axis| axis < self.grid.dimensions() && part.upper[axis] == self.grid.whole().upper[axis];
        Region { lower: part.lower, upper: array::from_fn(|axis| part.upper[axis] + i64::from(on_upper_side(axis))) }
    }

    pub(crate) fn units_of(&self, field: &str) -> &str {
        self.units.get(field).map_or("1", String::as_str)
    }

    /// Whether a field holds ids, which an output shows as integers.
    #[doc(hidden)]
    pub fn holds_ids(&self, field: &str) -> bool {
        self.units_of(field) == "id"
    }

    pub(crate) fn ranges(&self, region: &Region, frame: Option<usize>) -> Vec<Range<usize>> {
        region::ranges(region, self.grid.dimensions(), frame)
    }

    pub(crate) fn shape(&self, region: &Region, frames: Option<usize>) -> Vec<usize> {
        region::shape(region, self.grid.dimensions(), frames)
    }

    /// The datasets of node positions, x first; none on a uniform grid.
    pub(crate) fn mesh_datasets(&self) -> Vec<String> {
        AXES[..self.grid.dimensions()].iter().filter(|_| self.curvilinear).map(|axis| format!("mesh/{axis}")).collect()
    }

    pub(crate) fn write(&self, file: &Writer) -> Result<()> {
        let axes = ..self.grid.dimensions();
        self.provenance.write(file)?;
        file.set_numbers("/", "cells", &self.grid.cells()[axes])?;
        file.set_numbers("/", "lower", &self.grid.lower()[axes])?;
        file.set_numbers("/", "spacing", &self.grid.spacing()[axes])?;
        file.set_number("/", "curvilinear", u8::from(self.curvilinear))?;
        file.set_number("/", "moving_window", u8::from(self.moving_window))?;
        file.set_text("/", "precision", &self.precision.to_string())?;
        file.set_list("/", "field_names", &self.fields)?;
        file.set_list(
            "/",
            "field_units",
            &self.fields.iter().map(|name| self.units_of(name).into()).collect::<Vec<_>>(),
        )?;
        file.set_list("/", "state_names", &self.state)?;
        file.set_list("/", "diagnostic_names", &self.diagnostics)
    }

    pub(crate) fn read(file: &Reader) -> Result<Self> {
        let provenance = Provenance::read(file)?;
        if !file.has_attribute("/", "cells") {
            return Err(file.problem(format!("an output of the model `{}` has no grid", provenance.model)));
        }
        let fields = file.list("/", "field_names")?;
        let numbers = |name| file.numbers::<f64>("/", name);
        let grid = Grid::new(&file.numbers("/", "cells")?, &numbers("lower")?, &numbers("spacing")?);
        Ok(Self {
            provenance,
            grid: grid.map_err(|error| file.problem(error.to_string()))?,
            curvilinear: file.number::<u8>("/", "curvilinear")? != 0,
            moving_window: file.number::<u8>("/", "moving_window")? != 0,
            precision: if file.text("/", "precision")? == "f32" { Precision::F32 } else { Precision::F64 },
            units: fields.iter().cloned().zip(file.list("/", "field_units")?).collect(),
            fields,
            state: file.list("/", "state_names")?,
            diagnostics: file.list("/", "diagnostic_names")?,
        })
    }
}
