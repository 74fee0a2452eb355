//! Tables of numbers from files, and the choice of their columns.

use std::fmt;
use std::io::Cursor;

use sim_formats::{Npy, unread_format};

use super::{Points, text};
use crate::Error;
use crate::error::ensure;

/// One column of a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Column {
    /// By its name in the header, in any letter case and with or without a unit in brackets.
    Name(String),
    /// By its position, counted from 1.
    Number(usize),
}

impl fmt::Display for Column {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(formatter, "{name:?}"),
            Self::Number(number) => write!(formatter, "{number}"),
        }
    }
}

/// Which columns to take.
#[derive(Debug, Clone, Copy)]
pub enum Selection<'a> {
    /// Those named x, y and z, or else all of two or three.
    Coordinates,
    /// The only one, or else the one that has any of these names.
    Value(&'a [&'a str]),
    /// Exactly these.
    Columns(&'a [Column]),
}

impl Selection<'_> {
    /// The positions of the columns in rows of `width` cells. Any of `headers` may hold their names.
    pub(super) fn resolve(self, width: usize, headers: &[Vec<String>]) -> Result<Vec<usize>, String> {
        let named = |name: &str| find_name(name, headers);
        match self {
            Self::Columns(columns) => {
                let positions: Vec<_> =
                    columns.iter().map(|column| position(column, width, headers)).collect::<Result<_, _>>()?;
                let named = || columns.iter().zip(&positions).filter(|(column, _)| matches!(column, Column::Name(_)));
                match named().find(|one| named().any(|other| other.0 != one.0 && other.1 == one.1)) {
                    Some((column, _)) => {
                        Err(format!("no one header names {column} and the others; give their numbers"))
                    }
                    None => Ok(positions),
                }
            }
            Self::Value(_) if width == 1 => Ok(vec![0]),
            Self::Value(names) => match names.iter().find_map(|name| named(name).transpose()) {
                Some(position) => Ok(vec![position?]),
                None => Err(format!("there are {width} columns; say which one to take with `columns`")),
            },
            Self::Coordinates => match named_coordinates(headers)? {
                Some(positions) => Ok(positions),
                _ if matches!(width, 2 | 3) => Ok((0..width).collect()),
                _ if width == 1 => Err("there is only one column, but a point has 2 or 3 coordinates".into()),
                _ => Err(format!("there are {width} columns; say which hold the coordinates with `columns`")),
            },
        }
    }
}

/// The columns x, y and perhaps z of the nearest header that names the first two.
pub(super) fn named_coordinates(headers: &[Vec<String>]) -> Result<Option<Vec<usize>>, String> {
    for header in headers.chunks(1).rev() {
        if let (Some(x), Some(y)) = (find_name("x", header)?, find_name("y", header)?) {
            return Ok(Some([x, y].into_iter().chain(find_name("z", header)?).collect()));
        }
    }
    Ok(None)
}

fn position(column: &Column, width: usize, headers: &[Vec<String>]) -> Result<usize, String> {
    match column {
        Column::Number(number) if (1..=width).contains(number) => Ok(number - 1),
        Column::Number(_) => Err(format!("there is no column {column}: they are numbered from 1 to {width}")),
        Column::Name(name) => find_name(name, headers)?.ok_or_else(|| match headers.last() {
            Some(header) => format!("there is no column {column} among {:?}", &header[..header.len().min(20)]),
            None => format!("no header names the {width} columns, so give {column} as a number, counted from 1"),
        }),
    }
}

/// Looks in the header nearest to the data first, and for the exact spelling first.
fn find_name(name: &str, headers: &[Vec<String>]) -> Result<Option<usize>, String> {
    let bare = |text: &str| text.split(['(', '[']).next().unwrap_or(text).trim().to_lowercase();
    let tests: [&dyn Fn(&str) -> bool; 3] =
        [&|cell| cell == name, &|cell| cell.eq_ignore_ascii_case(name), &|cell| bare(cell) == name.to_lowercase()];
    for header in headers.iter().rev() {
        for test in tests {
            let mut matches = (0..header.len()).filter(|&index| test(&header[index]));
            match (matches.next(), matches.next()) {
                (Some(_), Some(_)) => return Err(format!("two columns are named {name:?}; give its number instead")),
                (Some(index), None) => return Ok(Some(index)),
                _ => {}
            }
        }
    }
    Ok(None)
}

/// Rows of equally many numbers.
#[derive(Debug, Clone, PartialEq)]
pub struct Table {
    pub(super) width: usize,
    pub(super) values: Vec<f64>,
}

impl Table {
    /// Reads the contents of a NumPy `.npy` file or of a text file, whichever they are.
    pub fn parse(bytes: &[u8], selection: Selection) -> Result<Self, Error> {
        Self::parse_and_describe(bytes, selection).map(|(table, _)| table)
    }

    /// The same, and how a text file has been understood.
    #[doc(hidden)]
    pub fn parse_and_describe(bytes: &[u8], selection: Selection) -> Result<(Self, Option<String>), Error> {
        if !bytes.starts_with(Npy::MAGIC) {
            // The first column of a text may be called GRIB.
            let unread = unread_format(bytes).filter(|_| bytes.iter().take(4096).any(|&byte| byte == 0));
            unread.map_or(Ok(()), |problem| Err(Error::Invalid(problem)))?;
            return text::parse(bytes, selection).map(|(table, description)| (table, Some(description)));
        }
        let mut array = Npy::open(Cursor::new(bytes)).map_err(Error::Invalid)?;
        let shape = array.shape();
        let mut values = array.read(0..count(&shape)).map_err(Error::Invalid)?;
        if let (&[rows, width], true) = (&shape[..], array.is_column_major()) {
            values = (0..values.len()).map(|index| values[index % width * rows + index / width]).collect();
        }
        Ok((Self::from_array(&shape, values, selection)?, None))
    }

    /// About the most memory that it takes to make points of the contents of a file, beside those.
    #[doc(hidden)]
    pub fn memory_needed(bytes: &[u8]) -> f64 {
        match Npy::open(Cursor::new(bytes)) {
            Ok(array) => Self::memory_for_array(&array.shape()),
            Err(_) => {
                let ends = |end| bytes.iter().filter(|&&byte| byte == end).count();
                // A list that grows takes twice its size, and a text that is not UTF-8 is copied.
                let copy = if str::from_utf8(bytes).is_ok() { 0 } else { 3 * bytes.len() };
                (3 * 24 * ends(b'\n').max(ends(b'\r')) + copy) as f64
            }
        }
    }

    /// The same for an array: its values, the columns that are taken, and the points.
    #[doc(hidden)]
    pub fn memory_for_array(shape: &[usize]) -> f64 {
        let (rows, values) = (shape.first().map_or(1.0, |&rows| rows as f64), count(shape) as f64);
        8.0 * (values + values.max(3.0 * rows).min(3.0 * values))
    }

    /// Takes columns from an array of one or two axes, stored row after row.
    pub fn from_array(shape: &[usize], values: Vec<f64>, selection: Selection) -> Result<Self, Error> {
        let (rows, width) = match *shape {
            [rows] => (rows, 1),
            [rows, width] => (rows, width),
            _ => return Err(Error::Invalid(format!("the shape is {shape:?}, but must be one row for each particle"))),
        };
        ensure!(rows.checked_mul(width) == Some(values.len()), "{} numbers do not fill {shape:?}", values.len());
        if values.is_empty() {
            return Err(Error::Empty);
        }
        let columns = selection.resolve(width, &[]).map_err(|problem| {
            let hint = if rows <= 3 && width > 3 { ", or transpose it to one row for each particle" } else { "" };
            Error::Invalid(format!("the shape is {shape:?}: {problem}{hint}"))
        })?;
        if columns.iter().copied().eq(0..width) {
            return Ok(Self { width, values });
        }
        let values = values.chunks_exact(width).flat_map(|row| columns.iter().map(|&column| row[column])).collect();
        Ok(Self { width: columns.len(), values })
    }

    /// The rows as points.
    pub fn into_points(self) -> Result<Points, Error> {
        Points::new(self.width, &self.values)
    }

    /// The numbers, row after row.
    pub fn into_values(self) -> Vec<f64> {
        self.values
    }
}

fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &size| count.saturating_mul(size))
}
