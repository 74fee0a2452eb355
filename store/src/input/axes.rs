//! Matching the axes of a file's array to those of the grid.

use std::ops::Range;

use sim_core::{Grid, Region};

use super::short;
use crate::layout::AXES;

/// Coordinates in f32 are this exact, and a cell that is off by less than a hundredth is in its place.
const ROUNDING: f64 = 2e-7;
const SHIFT_IN_CELLS: f64 = 0.01;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Space(usize),
    Time,
}

impl Direction {
    /// What a name, a CF `standard_name` or an `axis` attribute stands for.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim().to_lowercase();
        let name = name.strip_prefix("projection_").and_then(|rest| rest.strip_suffix("_coordinate")).unwrap_or(&name);
        Some(match name {
            "x" | "nx" | "lon" | "long" | "longitude" | "easting" | "west_east" | "degrees_east" => Self::Space(0),
            "y" | "ny" | "lat" | "latitude" | "northing" | "south_north" | "degrees_north" => Self::Space(1),
            "z" | "nz" | "lev" | "level" | "height" | "altitude" | "depth" | "bottom_top" => Self::Space(2),
            "t" | "time" => Self::Time,
            _ => return None,
        })
    }
}

/// One axis of an array, with whatever its file says of it.
#[derive(Clone, Default)]
pub struct Axis {
    pub size: usize,
    pub name: Option<String>,
    pub direction: Option<Direction>,
    /// Empty if there are none.
    pub coordinates: Vec<f64>,
}

impl Axis {
    fn is_descending(&self) -> bool {
        matches!(self.coordinates[..], [first, .., last] if first > last)
    }

    fn label(&self) -> &str {
        self.name.as_deref().unwrap_or("?")
    }
}

/// The axes of an array as they are stored, the slowest first.
pub struct Axes {
    pub stored: Vec<Axis>,
    /// Whether the user sees them in the reverse order.
    pub is_column_major: bool,
}

pub struct Arrangement {
    axes: Vec<Axis>,
    /// For each axis of the grid, its position among the array's.
    places: Vec<usize>,
    time: Option<usize>,
    is_reordered: bool,
    pub warnings: Vec<String>,
}

impl Arrangement {
    /// An error is a phrase that follows the array's name.
    pub fn new(Axes { stored: axes, is_column_major }: Axes, grid: &Grid) -> Result<Self, String> {
        let dimensions = grid.dimensions();
        let mut order: Vec<usize> = (0..axes.len()).collect();
        if is_column_major {
            order.reverse();
        }
        let shape: Vec<_> = order.iter().map(|&place| axes[place].size).collect();
        let names = order.iter().map(|&place| axes[place].label()).collect::<Vec<_>>().join(", ");
        let has_names = axes.iter().any(|axis| axis.direction.is_some());
        let misfit = || wrong_shape(&shape, has_names.then_some(&names), grid);

        let is_time = |&place: &usize| axes[place].direction == Some(Direction::Time);
        let time = (order.len() > dimensions).then(|| order.remove(order.iter().position(is_time).unwrap_or(0)));
        // Such as the one level of a surface field.
        while order.len() > dimensions {
            order.remove(order.iter().position(|&place| axes[place].size == 1).ok_or_else(misfit)?);
        }
        let is_layered = |axis: &Axis| axis.size > 1 && matches!(axis.direction, Some(Direction::Space(_)));
        if order.len() < dimensions || order.iter().any(is_time) || time.is_some_and(|time| is_layered(&axes[time])) {
            return Err(misfit());
        }
        order.reverse();
        let places =
            by_name(&order, &axes).ok_or_else(|| format!("has the axes ({names}), of which two are the same"))?;
        if places.iter().zip(grid.cells()).any(|(&place, cells)| axes[place].size != cells) {
            return Err(misfit());
        }
        let checks = places.iter().enumerate().map(|(along, &place)| check_coordinates(&axes[place], grid, along));
        let warnings = checks.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
        Ok(Self { is_reordered: places != order, axes, places, time, warnings })
    }

    pub fn time(&self) -> Option<&Axis> {
        self.time.map(|place| &self.axes[place])
    }

    pub fn description(&self) -> Option<String> {
        let axes = || self.places.iter().map(|&place| &self.axes[place]).zip(AXES);
        let taken: Vec<_> = axes().map(|(axis, name)| format!("`{}` as {name}", axis.label())).collect();
        let reversed = axes().filter(|(axis, _)| axis.is_descending()).map(|(_, name)| format!("descending in {name}"));
        let facts: Vec<_> = self.is_reordered.then(|| taken.join(" and ")).into_iter().chain(reversed).collect();
        (!facts.is_empty()).then(|| facts.join(", "))
    }

    /// Where a box of cells lies along each stored axis.
    pub fn ranges(&self, cells: &Region, frame: Option<usize>) -> Vec<Range<usize>> {
        let mut ranges = vec![0..1; self.axes.len()];
        if let Some((place, frame)) = self.time.zip(frame) {
            ranges[place] = frame..frame + 1;
        }
        for (along, &place) in self.places.iter().enumerate() {
            let (axis, lower, upper) = (&self.axes[place], cells.lower[along] as usize, cells.upper[along] as usize);
            ranges[place] = if axis.is_descending() { axis.size - upper..axis.size - lower } else { lower..upper };
        }
        ranges
    }

    /// Turns the values of those ranges so that x varies fastest and every axis ascends.
    pub fn in_grid_order(&self, stored: Vec<f64>, cells: &Region) -> Vec<f64> {
        if self.places.is_sorted_by(|a, b| a > b) && !self.places.iter().any(|&place| self.axes[place].is_descending())
        {
            return stored;
        }
        let (size, from_corner) = (cells.size(), Region::of_size(cells.size()));
        let stride = |place: usize| {
            (0..self.places.len()).filter(|&along| self.places[along] > place).map(|along| size[along]).product()
        };
        let steps: Vec<(usize, bool)> =
            self.places.iter().map(|&place| (stride(place), self.axes[place].is_descending())).collect();
        let value = |index: usize| {
            let cell = from_corner.cell(index).map(|index| index as usize);
            let offset = |(along, &(stride, is_descending)): (usize, &(usize, bool))| {
                stride * if is_descending { size[along] - 1 - cell[along] } else { cell[along] }
            };
            stored[steps.iter().enumerate().map(offset).sum::<usize>()]
        };
        (0..cells.len()).map(value).collect()
    }
}

/// Reorders the places of the grid's axes as the array's own names say. Unnamed axes take the places that are left.
fn by_name(places: &[usize], axes: &[Axis]) -> Option<Vec<usize>> {
    let along =
        |place: usize| if let Some(Direction::Space(along)) = axes[place].direction { Some(along) } else { None };
    let (mut named, mut unnamed): (Vec<usize>, Vec<usize>) = places.iter().partition(|&&place| along(place).is_some());
    named.sort_by_key(|&place| along(place));
    if named.windows(2).any(|pair| along(pair[0]) == along(pair[1])) {
        return None;
    }
    // So a vertical section (z, x) fits a grid of x and y.
    let mut ordered = Vec::new();
    while ordered.len() < places.len() {
        let is_next = named.first().is_some_and(|&place| unnamed.is_empty() || along(place) <= Some(ordered.len()));
        ordered.push(if is_next { named.remove(0) } else { unnamed.remove(0) });
    }
    Some(ordered)
}

/// Refuses coordinates that have no order, and gives a warning if their spacing is not the grid's.
fn check_coordinates(axis: &Axis, grid: &Grid, along: usize) -> Result<Option<String>, String> {
    let [first, .., last] = axis.coordinates[..] else { return Ok(None) };
    let (sign, name) = ((last - first).signum(), axis.label());
    if !axis.coordinates.windows(2).all(|pair| sign * (pair[1] - pair[0]) >= 0.0) {
        return Err(format!("has the coordinate `{name}`, which neither ascends nor descends; sort the file by it"));
    }
    let (spacing, steps) = (grid.spacing()[along], (axis.size - 1) as f64);
    let (mean, slack) = ((last - first) / steps, ROUNDING * first.abs().max(last.abs()));
    let is_in_place =
        |(index, at): (usize, &f64)| (at - first - index as f64 * mean).abs() <= slack + SHIFT_IN_CELLS * mean.abs();
    let problem = if !axis.coordinates.iter().enumerate().all(is_in_place) {
        format!("`{name}` is not evenly spaced")
    } else if (mean.abs() - spacing).abs() * steps > slack + SHIFT_IN_CELLS * spacing {
        format!("its spacing along {} is {}, but the grid's is {}", AXES[along], short(mean.abs()), short(spacing))
    } else {
        return Ok(None);
    };
    Ok(Some(format!("{problem}; its values go to the grid's cells one for one")))
}

fn wrong_shape(shape: &[usize], names: Option<&String>, grid: &Grid) -> String {
    let expected = crate::region::shape(&grid.whole(), grid.dimensions(), None);
    let order = ["z", "y", "x"][3 - expected.len()..].join(", ");
    let transposed = shape.len() >= expected.len() && shape.iter().rev().zip(&expected).all(|(a, b)| a == b);
    let help = if transposed && names.is_none() { "; transpose it" } else { "" };
    let names = names.map_or(String::new(), |names| format!(" along ({names})"));
    format!(
        "has the shape {shape:?}{names}, but the grid needs {expected:?} in the order [{order}], \
         with or without a time axis in front{help}"
    )
}
