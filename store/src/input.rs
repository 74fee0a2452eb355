//! Reading fields that a user supplies.

use std::path::Path;

use sim_core::{Grid, Region};

use crate::{Reader, Result, region};

/// A file of fields on a given grid: datasets `[z, y, x]` or `[time, z, y, x]` of any numeric type.
pub struct FieldFile {
    file: Reader,
    grid: Grid,
    frame: Option<i64>,
}

impl FieldFile {
    /// Opens a file for a grid. A negative `frame` counts from the end; the default is the last.
    pub fn open(path: impl AsRef<Path>, grid: &Grid, frame: Option<i64>) -> Result<Self> {
        Ok(Self { file: Reader::open(path)?, grid: grid.clone(), frame })
    }

    /// Whether the file has anything of this name.
    pub fn contains(&self, name: &str) -> bool {
        self.file.contains(name)
    }

    /// Checks, without reading it all, that a field is there, is numeric, fits the grid and has the frame.
    pub fn check(&self, name: &str) -> Result<()> {
        self.read(name, &Region::of_size([1; 3])).map(drop)
    }

    /// A box of a field. A value that is not finite is an error.
    pub fn read(&self, name: &str, cells: &Region) -> Result<Vec<f64>> {
        let values: Vec<f64> =
            self.file.slice(name, &region::ranges(cells, self.grid.dimensions(), self.frame_of(name)?))?;
        match values.iter().position(|value| !value.is_finite()) {
            None => Ok(values),
            Some(index) => {
                let cell = &cells.cell(index)[..self.grid.dimensions()];
                Err(self.file.problem(format!("`{name}` is {} in cell {cell:?} (x first)", values[index])))
            }
        }
    }

    /// The index on the dataset's time axis, if it has one.
    fn frame_of(&self, name: &str) -> Result<Option<usize>> {
        let (shape, expected) =
            (self.file.shape(name)?, region::shape(&self.grid.whole(), self.grid.dimensions(), None));
        let frames = match shape.strip_suffix(expected.as_slice()) {
            // A constant field, such as a bed, may stand beside fields that have frames.
            Some([]) => return Ok(None),
            Some(&[frames]) => frames,
            _ => return Err(self.file.problem(wrong_shape(name, &shape, &expected))),
        };
        let wanted = self.frame.unwrap_or(-1);
        let frame = if wanted < 0 { frames as i64 + wanted } else { wanted };
        match usize::try_from(frame) {
            Ok(frame) if frame < frames => Ok(Some(frame)),
            _ => Err(self.file.problem(format!("`{name}` has {frames} frames, counted from 0, so no frame {wanted}"))),
        }
    }
}

fn wrong_shape(name: &str, shape: &[usize], expected: &[usize]) -> String {
    let order = ["z", "y", "x"][3 - expected.len().min(3)..].join(", ");
    let transposed = shape.len() >= expected.len() && shape.iter().rev().zip(expected).all(|(a, b)| a == b);
    let help = if transposed { "; transpose it" } else { "" };
    format!(
        "`{name}` has the shape {shape:?}, but the grid needs {expected:?} in the order [{order}], \
         with or without a time axis in front{help}"
    )
}
