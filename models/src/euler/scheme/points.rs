//! What the six faces that read a cell share.

use sim_core::{Expr, Offset, Stage, Vector, along};

use super::Direction;
use super::waves::Waves;
use crate::euler::gas::{Gas, flux, split};

/// One of the six points of a face's stencil.
pub(super) struct Point {
    offset: Offset,
    pub state: Vec<Expr>,
    /// One over the root of the density.
    pub lightness: Expr,
    pub pressure: Expr,
    pub sound: Expr,
    pub area: Vec<Expr>,
    /// The flux through the point's own area vector. It is empty on a uniform grid.
    pub own_flux: Vec<Expr>,
}

/// The stage of one axis: lightness, pressure and speed of sound, and then
///
/// - on a uniform grid, the velocity along the axis;
/// - on any other, the cell's own flux, followed by its area vector where the fluxes are given.
pub(super) struct Stencil<'a> {
    direction: &'a Direction,
    stage: Stage,
}

impl<'a> Stencil<'a> {
    pub fn new(gas: Gas, direction: &'a Direction) -> Self {
        let state = direction.state.all();
        let (density, momentum, energy) = split(&state);
        let lightness = density.sqrt_in_range().recip_in_range();
        let volume = lightness.square();
        let pressure = (energy - (Expr::dot(momentum, momentum) * 0.5) * volume) * (gas.gamma - 1.0);
        let sound = (pressure * gas.gamma).mul_add(volume, Expr::LEAST_IN_RANGE).sqrt_in_range();
        let mut values = vec![lightness, pressure, sound];
        match (&direction.area, direction.fluxes) {
            (None, _) => values.push(momentum[direction.axis] * volume),
            (Some(area), None) => values.extend(flux(&state, pressure, area, Expr::dot(area, momentum) * volume)),
            (Some(area), Some(fluxes)) => values.extend([given_flux(&fluxes.all(), area), area.clone()].concat()),
        }
        Self { direction, stage: Stage::on_cells(&values) }
    }

    /// The three points below the current cell's lower face, and the three above it.
    pub fn points(&self) -> [Point; 6] {
        std::array::from_fn(|j| {
            let (direction, offset) = (self.direction, along(self.direction.axis, j as i32 - 3));
            let values = self.stage.all_at(offset);
            let flux_length = if direction.area.is_some() { direction.state.components() } else { 0 };
            let (own_flux, rest) = values[3..].split_at(flux_length);
            Point {
                offset,
                state: direction.state.all_at(offset),
                lightness: values[0],
                pressure: values[1],
                sound: values[2],
                area: direction
                    .fluxes
                    .map_or_else(|| Expr::all_shifted(&direction.area_or_unit(), offset), |_| rest.to_vec()),
                own_flux: own_flux.to_vec(),
            }
        })
    }

    /// A point as seen from the face's Roe state.
    pub fn seen(&self, point: &Point, waves: &Waves, normal: &[Expr]) -> Seen {
        let state = waves.comoving(&point.state);
        let (speed, drift) = if self.direction.area.is_none() {
            let speed = self.stage.at(3, point.offset);
            (speed, speed - waves.normal_speed())
        } else {
            let drift = state[2] * point.lightness.square();
            (drift + waves.normal_speed(), drift)
        };
        let flux = match self.direction.fluxes {
            Some(fluxes) => given_flux(&fluxes.all_at(point.offset), normal).into(),
            None => {
                let mut flux = &state * speed;
                flux[1] += point.pressure * drift;
                flux[2] += point.pressure;
                flux
            }
        };
        Seen { state, flux, speed, sound: point.sound }
    }
}

/// A point's comoving state, and its flux and velocity along the face's normal.
pub(super) struct Seen {
    pub state: Vector,
    /// It is comoving too, unless the fluxes are given.
    pub flux: Vector,
    pub speed: Expr,
    pub sound: Expr,
}

impl Point {
    pub fn speed_along(&self, vector: &[Expr]) -> Expr {
        Expr::dot(vector, split(&self.state).1) * self.lightness.square()
    }

    pub fn velocity(&self) -> Vector {
        Vector::of(split(&self.state).1) * self.lightness.square()
    }
}

fn given_flux(fluxes: &[Expr], vector: &[Expr]) -> Vec<Expr> {
    fluxes.chunks(vector.len()).map(|variable| Expr::dot(vector, variable)).collect()
}
