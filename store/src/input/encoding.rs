//! netCDF's conventions for packed and missing values (CF Conventions 1.11, sections 2.5.1 and 8.1).

use std::ops::Range;

use hdf5::types::{FloatSize, IntSize, TypeDescriptor};

use super::short;
use crate::{Reader, Result};

/// What the netCDF library writes where a float has been given no value.
const FLOAT_FILL: f64 = 9.969_209_968_386_869e36;

/// How stored numbers stand for values.
pub struct Encoding {
    /// The stored numbers that mean "no value", besides NaN.
    marks: Vec<f64>,
    /// Whether a mark may have been written with other digits than the cells that hold it.
    is_single: bool,
    valid: [f64; 2],
    /// What to add to a negative integer that is meant as unsigned.
    wrap: f64,
    /// The factor and the offset.
    packing: Option<[f64; 2]>,
}

impl Encoding {
    pub const PLAIN: Self = Self {
        marks: Vec::new(),
        is_single: false,
        valid: [f64::NEG_INFINITY, f64::INFINITY],
        wrap: 0.0,
        packing: None,
    };

    /// Programs print the least f32, a usual mark, with any number of digits.
    pub fn of_raster(no_data: f64) -> Self {
        Self { marks: vec![no_data], is_single: no_data.abs() > 1e30, ..Self::PLAIN }
    }

    pub fn of(file: &Reader, name: &str) -> Result<Self> {
        use TypeDescriptor::{Float, Integer, Unsigned};
        file.check_sources(name)?;
        let stored = file.value_type(name)?;
        let numbers = |attribute: &str| match file.has_attribute(name, attribute) {
            true => (file.numbers::<f64>(name, attribute))
                .map_err(|_| file.problem(format!("the attribute `{attribute}` of `{name}` is not a number"))),
            false => Ok(Vec::new()),
        };
        let single = |attribute| match numbers(attribute)?[..] {
            [] => Ok(None),
            [number] => Ok(Some(number)),
            _ => Err(file.problem(format!("`{name}` has more than one `{attribute}`"))),
        };
        let mut marks = numbers("_FillValue")?;
        if marks.is_empty() {
            let is_netcdf = file.has_attribute("/", "_NCProperties") || file.has_attribute(name, "_Netcdf4Coordinates");
            marks.extend(match stored {
                Some(Float(_)) => Some(FLOAT_FILL),
                Some(Integer(size)) if is_netcdf && size != IntSize::U1 => Some(1.0 - 0.5 * values_of(size)),
                Some(Unsigned(size)) if is_netcdf && size != IntSize::U1 => Some(values_of(size) - 1.0),
                _ => None,
            });
        }
        marks.extend(numbers("missing_value")?);
        let wrap = match stored {
            Some(Integer(size)) if file.text(name, "_Unsigned").is_ok_and(|word| word.eq_ignore_ascii_case("true")) => {
                values_of(size)
            }
            _ => 0.0,
        };
        let (scale, offset) = (single("scale_factor")?, single("add_offset")?);
        let packing = scale.or(offset).map(|_| [scale.unwrap_or(1.0), offset.unwrap_or(0.0)]);
        // A range is in stored units. Many packed files give it in the values' units instead, and so as floats.
        let is_stored_range = |attribute: &str| packing.is_none() || file.attribute_type(name, attribute) == stored;
        let bound = |attribute, end: usize| -> Result<_> {
            let from_range = numbers("valid_range")?.get(end).copied().filter(|_| is_stored_range("valid_range"));
            let bound = single(attribute)?.filter(|_| is_stored_range(attribute)).or(from_range);
            Ok(bound.map_or(Self::PLAIN.valid[end], |bound| if bound < 0.0 { bound + wrap } else { bound }))
        };
        let valid = [bound("valid_min", 0)?, bound("valid_max", 1)?];
        Ok(Self { marks, is_single: stored == Some(Float(FloatSize::U4)), valid, wrap, packing })
    }

    /// The value that a stored number stands for, unless it is missing.
    pub fn decode(&self, stored: f64) -> Option<f64> {
        let number = if stored < 0.0 { stored + self.wrap } else { stored };
        let is_mark =
            |&mark: &f64| mark == stored || mark == number || (self.is_single && mark as f32 == stored as f32);
        if stored.is_nan() || self.marks.iter().any(is_mark) || number < self.valid[0] || number > self.valid[1] {
            return None;
        }
        Some(self.packing.map_or(number, |[scale, offset]| number * scale + offset))
    }

    pub fn description(&self) -> Option<String> {
        self.packing.map(|[scale, offset]| format!("unpacked as {} * stored + {}", short(scale), short(offset)))
    }
}

/// How many values an integer of this size has.
fn values_of(size: IntSize) -> f64 {
    256_f64.powi(size as i32)
}

impl Reader {
    /// As [`slice`](Self::slice), for a user's file: packed values are unpacked, and a missing one is an error.
    #[doc(hidden)]
    pub fn decoded(&self, name: &str, ranges: &[Range<usize>]) -> Result<Vec<f64>> {
        let (encoding, mut values) = (Encoding::of(self, name)?, self.slice::<f64>(name, ranges)?);
        for (position, value) in values.iter_mut().enumerate().filter(|(_, value)| !value.is_nan()) {
            *value = encoding.decode(*value).ok_or_else(|| {
                let row = ranges[..ranges.len().min(1)].iter().map(|rows| rows.start).sum::<usize>()
                    + position / ranges.iter().skip(1).map(Range::len).product::<usize>();
                self.problem(format!("`{name}` is {} in row {}, which marks a missing value", short(*value), row + 1))
            })?;
        }
        Ok(values)
    }
}
