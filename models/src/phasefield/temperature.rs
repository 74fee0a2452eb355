//! The imposed temperature, which with `heat` is the first one. θ is the temperature less the reference.

use sim_config::language::Uses;
use sim_config::{At, Either, Formula, Place, Result};
use sim_core::expr::{Op, Type, post_order};
use sim_core::{Expr, Grid, Param};

use super::formulas::Formulas;
use super::keys::TemperatureKeys;
use super::scheme::{Theta, moving_position};
use crate::host::HostFunction;

/// About this many points in space and time are tried for the extremes of an expression.
const SAMPLES: f64 = 30_000.0;

/// A gradient that is pulled along the last axis, and cooled.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pulled {
    theta_at_origin: f64,
    pub gradient: f64,
    velocity: f64,
    cooling_rate: f64,
}

impl Pulled {
    fn at(&self, height: f64, time: f64) -> f64 {
        self.theta_at_origin + self.gradient * (height - self.velocity * time) - self.cooling_rate * time
    }

    /// At a height that is given as if the window had not `moved`.
    fn in_kernel(&self, height: Expr, moved: Expr) -> Expr {
        let (travelled, cooled) = (moved - Param::TIME.expr() * self.velocity, Param::TIME.expr() * self.cooling_rate);
        height * self.gradient + (travelled * self.gradient + self.theta_at_origin - cooled)
    }
}

pub(super) struct Temperature {
    pub reference: f64,
    /// Absent if an expression gives it.
    pub pulled: Option<Pulled>,
    /// θ in the current cell.
    pub in_cell: Expr,
    pub place: Place,
    on_host: HostFunction,
    grid: Grid,
    /// How many layers the window has moved.
    offset: Param,
}

impl Temperature {
    pub fn new(keys: &At<Either<TemperatureKeys, Formula>>, formulas: Formulas, offset: Param) -> Result<Self> {
        let Formulas { setup, liquidus, .. } = formulas;
        let (grid, mut reference) = (setup.grid.clone(), liquidus.unwrap_or(0.0));
        let (pulled, in_cell) = match &keys.value {
            Either::Left(keys) => {
                reference = if keys.reference == 0.0 { reference } else { keys.reference };
                let pulled = Pulled {
                    theta_at_origin: keys.at_origin.map_or(0.0, |at| at - reference),
                    gradient: keys.gradient.value,
                    velocity: keys.velocity,
                    cooling_rate: keys.cooling_rate,
                };
                let height = grid.coordinate(grid.dimensions() - 1);
                (Some(pulled), pulled.in_kernel(height, offset.expr() * grid.spacing()[0]))
            }
            Either::Right(formula) => {
                let mut expressions = formulas.thermal(Vec::new(), None)?.with_position(moving_position(&grid, offset));
                let term = expressions.scope.scalar(formula, Uses::SPACE | Uses::TIME | Uses::FIELDS)?;
                (None, expressions.lower(term).cast(Type::F64) - reference)
            }
        };
        let (place, on_host) = (keys.place.clone(), setup.parameters.on_host(&[in_cell]));
        Ok(Self { reference, pulled, in_cell, place, on_host, grid, offset })
    }

    pub fn varies_in_space(&self) -> bool {
        !self.in_cell.variation().is_uniform()
    }

    pub fn varies_in_time(&self) -> bool {
        match self.pulled {
            Some(pulled) => pulled.gradient * pulled.velocity + pulled.cooling_rate != 0.0,
            None => post_order(&[self.in_cell]).contains(&Param::TIME.expr()),
        }
    }

    /// How fast it falls in the frame of its isotherms, as far as that is known.
    pub fn cooling_rate(&self) -> f64 {
        self.pulled.map_or(0.0, |pulled| pulled.cooling_rate.max(0.0))
    }

    /// θ at a height, in the middle of the other axes.
    pub fn at_height(&self, height: f64, time: f64) -> f64 {
        let (grid, last) = (&self.grid, self.grid.dimensions() - 1);
        let mut index = grid.cells().map(|cells| 0.5 * (cells - 1) as f64);
        index[last] = (height - grid.lower()[last]) / grid.spacing()[last] - 0.5;
        self.pulled.map_or_else(|| self.at_index(index, time), |pulled| pulled.at(height, time))
    }

    /// θ at the lower and the upper end of the last axis, when the window has moved by `offset` layers.
    pub fn at_ends(&self, offset: u64, time: f64) -> [f64; 2] {
        let (grid, axis) = (&self.grid, self.grid.dimensions() - 1);
        let height = |layer: usize| grid.lower()[axis] + (offset as f64 + layer as f64) * grid.spacing()[axis];
        [0, grid.cells()[axis]].map(|layer| self.at_height(height(layer), time))
    }

    /// θ at the upper end of the last axis at the start.
    pub fn at_top(&self) -> f64 {
        self.at_ends(0, 0.0)[1]
    }

    /// The least and the greatest θ on the unmoved grid up to a time. Those of an expression are sampled.
    pub fn span(&self, end: f64) -> Result<[f64; 2]> {
        let samples = match self.pulled {
            Some(_) => [self.at_ends(0, 0.0), self.at_ends(0, end)].concat(),
            None => self.samples(end)?,
        };
        Ok([f64::min, f64::max].map(|extreme| samples.iter().copied().reduce(extreme).expect("there are samples")))
    }

    fn samples(&self, end: f64) -> Result<Vec<f64>> {
        let last = |axis: usize| if self.in_cell.variation().along(axis) { self.grid.cells()[axis] - 1 } else { 0 };
        let ends = [last(0) as f64, last(1) as f64, last(2) as f64, if self.varies_in_time() { end } else { 0.0 }];
        let gaps = SAMPLES.powf(1.0 / ends.iter().filter(|&&end| end > 0.0).count().max(1) as f64) as usize;
        let [xs, ys, zs, times] = std::array::from_fn(|axis| -> Vec<f64> {
            let count = if axis < 3 { gaps.min(last(axis)) } else { gaps * usize::from(ends[axis] > 0.0) };
            let places = (0..=count).map(|gap| ends[axis] * (gap as f64 / count.max(1) as f64));
            places.map(|place| if axis < 3 { place.round() } else { place }).collect()
        });
        let rows = zs.iter().flat_map(|&z| ys.iter().map(move |&y| (y, z)));
        let cells: Vec<_> = rows.flat_map(|(y, z)| xs.iter().map(move |&x| [x, y, z])).collect();
        let sample = |(time, index): (f64, [f64; 3])| match self.at_index(index, time) {
            theta if theta.is_finite() => Ok(theta),
            theta => {
                let cell = &index.map(|index| index as usize)[..self.grid.dimensions()];
                Err(self.place.error(format!("the temperature is {theta} in cell {cell:?} at t = {time}")))
            }
        };
        times.iter().flat_map(|&time| cells.iter().map(move |&index| (time, index))).map(sample).collect()
    }

    fn at_index(&self, index: [f64; 3], time: f64) -> f64 {
        self.on_host.evaluate(|input| match input {
            Op::Index { axis, offset } => index[axis] + f64::from(offset),
            Op::Param(Param::TIME) => time,
            _ => 0.0,
        })[0]
    }

    /// θ through a step. `is_tabulated` tells that the coefficients are not linear in it.
    pub fn imposed(&self, periodic: [bool; 3], is_tabulated: bool) -> Theta {
        let (grid, now, end) = (&self.grid, self.in_cell, Param::TIME.expr() + Param::DT);
        let with_ghosts = (0..grid.dimensions()).fold(now, |theta, axis| {
            let nearest = Expr::index(axis).max(0.0).min(grid.cells()[axis] as f64 - 1.0);
            theta.with_index(axis, if periodic[axis] { grid.wrapped_index(axis) } else { nearest })
        });
        let Some(pulled) = self.pulled else {
            let next = now.substitute(|node| (node == Param::TIME.expr()).then_some(end));
            let change = if next == now { 0.0.into() } else { next - now };
            return Theta { now, with_ghosts, next, change, on_last_face: None };
        };
        let change = Param::DT.expr() * (-pulled.gradient * pulled.velocity - pulled.cooling_rate);
        let face =
            pulled.in_kernel(grid.face_coordinate(grid.dimensions() - 1), self.offset.expr() * grid.spacing()[0]);
        Theta { now, with_ghosts, next: now + change, change, on_last_face: (!is_tabulated).then_some(face) }
    }
}
