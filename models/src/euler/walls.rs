//! No-slip walls on the sides of the grid: their ghosts, and what may pass their faces.

use sim_config::{All, At, Result};
use sim_core::{Expr, Ghost, Side, Vector, along};

use super::fluid::Fluid;
use super::gas::{Gas, join, unit_vector, velocity};
use super::geometry::{Geometry, OnSide};
use super::keys::NoSlipWallKeys;
use super::state::positive;
use crate::{Expressions, vector_components};

/// A stretch of a side to which the gas sticks.
#[derive(Clone)]
pub(super) struct Wall {
    pub axis: usize,
    /// Whether the current cell's lower face belongs to it.
    pub has_face: Expr,
    pub side: Side,
    /// Its values are functions of the current cell's position, and this moves them onto the wall.
    on_side: OnSide,
    velocity: Vector,
    temperature: Option<Expr>,
    area: Option<Vec<Expr>>,
    gas: Gas,
    gas_constant: f64,
}

impl Wall {
    /// `mask` tells where on the side it is.
    pub fn new(
        keys: At<&NoSlipWallKeys>,
        (axis, side, mask): (usize, Side, Expr),
        expressions: &mut Expressions,
        fluid: &Fluid,
        geometry: &Geometry,
    ) -> Result<Self> {
        if fluid.viscosity.is_none() {
            return Err(keys
                .error("a `no_slip_wall` needs a viscosity")
                .help("give `euler.viscosity` above zero, or use a `slip_wall`"));
        }
        let (components, on_side) =
            ([&keys.velocity_x, &keys.velocity_y, &keys.velocity_z], geometry.on_side(axis, side));
        let (velocity, temperature) = (
            vector_components(components, geometry.grid().dimensions(), |formula| expressions.value(formula)),
            keys.temperature.as_ref().map(|formula| positive(formula, expressions, Expressions::value)).transpose(),
        )
            .all()?;
        Ok(Self {
            axis,
            has_face: on_side.has_face(mask),
            side,
            on_side,
            velocity: velocity.into(),
            temperature,
            area: geometry.area(axis),
            gas: fluid.gas,
            gas_constant: fluid.gas_constant,
        })
    }

    /// Its velocity along itself. `beyond` is the offset along the axis to the ghost that touches it.
    fn sliding(&self, beyond: i32) -> Vector {
        let velocity = self.velocity.map(|component| self.on_side.value(component, beyond));
        let normal = normal(self.area.as_deref(), self.axis, self.side, beyond, velocity.len());
        &velocity - &normal * (normal.dot(&velocity) * (1.0 / normal.dot(&normal)))
    }

    /// The mirror image's pressure, and a velocity and a temperature whose means with the image's are the wall's.
    pub fn ghost(&self, ghost: &Ghost) -> Vec<Expr> {
        let (image, beyond) = (ghost.mirrored(), ghost.interior(0)[self.axis]);
        let (pressure, velocity) = (self.gas.pressure(&image), self.sliding(beyond) * 2.0 - velocity(&image));
        let density = self.temperature.map_or(image[0], |temperature| {
            let wall = self.on_side.value(temperature, beyond);
            // Hot gas at a cold wall must not leave the ghost without a temperature.
            let own = (wall * 2.0 - pressure / (image[0] * self.gas_constant)).max(wall * 0.25);
            wall.gt(0.0).select(pressure / (own * self.gas_constant), f64::NAN)
        });
        let energy = self.gas.internal_energy(pressure) + density * velocity.dot(&velocity) * 0.5;
        join(density, velocity * density, energy)
    }

    /// The work that a flux of the state through the current cell's lower face does on the wall.
    fn work(&self, flux: &[Expr]) -> Expr {
        self.sliding(self.on_side.beyond_face()).dot(&flux[1..=self.velocity.len()])
    }

    /// Lets no mass pass, and no energy but work.
    pub fn restrict_convection(&self, flux: &mut [Expr]) {
        let energy = self.velocity.len() + 1;
        flux[0] = self.has_face.select(0.0, flux[0]);
        flux[energy] = self.has_face.select(self.work(flux), flux[energy]);
    }

    /// Lets no tracer pass, and no heat unless it has a temperature. That holds on those of its faces that are open.
    pub fn restrict_diffusion(&self, flux: &mut [Expr], is_open: Expr) {
        let (energy, has_face) = (self.velocity.len() + 1, self.has_face & is_open);
        if self.temperature.is_none() {
            flux[energy] = has_face.select(self.work(flux), flux[energy]);
        }
        flux[energy + 1..].iter_mut().for_each(|tracer| *tracer = has_face.select(0.0, *tracer));
    }
}

/// A vector along the normal of a side's face, toward higher indices. `area` is the current cell's area vector.
pub(super) fn normal(area: Option<&[Expr]>, axis: usize, side: Side, beyond: i32, dimensions: usize) -> Vector {
    let Some(area) = area else { return unit_vector(axis, dimensions).into() };
    let [beyond, within] = [beyond, beyond - side.outward()].map(|cells| Expr::all_shifted(area, along(axis, cells)));
    Vector::from(beyond) + within
}
