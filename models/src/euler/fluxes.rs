//! Puts the flux through a face together, from convection, diffusion, walls, the limiter, tracers and bodies.

use sim_core::{Expr, Field, Side, Vector, along, when};

use super::bodies::Bodies;
use super::boundary::Conditions;
use super::fluid::Fluid;
use super::geometry::Geometry;
use super::scheme::{Diffusion, Direction, Hybrid, Limiter, Scheme, upwind_tracer_flux};
use super::tracers::Tracers;
use super::walls::Wall;

/// The faces at an open side on which WENO runs in any case: the central flux has no dissipation to let waves out.
const OPEN_FACES: usize = 3;

/// Each flux is that of the state and then of the tracers, through the current cell's lower face.
#[derive(Clone, Copy)]
pub(super) struct Fluxes<'a> {
    pub scheme: Scheme,
    pub hybrid: Option<Hybrid>,
    pub fluid: &'a Fluid,
    pub geometry: &'a Geometry,
    pub state: Field,
    pub tracers: &'a Tracers,
    pub sides: &'a Conditions,
    pub bodies: Option<&'a Bodies>,
}

impl Fluxes<'_> {
    /// The same with an absolute or a scaled `epsilon`.
    pub fn scaled(self, is_scaled: bool) -> Self {
        Self { scheme: Scheme { is_scaled, ..self.scheme }, ..self }
    }

    pub fn directions(&self) -> Vec<Direction> {
        let direction = |axis| Direction { axis, state: self.state, area: self.geometry.area(axis), fluxes: None };
        (0..self.geometry.grid().dimensions()).map(direction).collect()
    }

    /// Whether the current cell counts.
    pub fn holds_gas(&self) -> Expr {
        self.bodies.map_or(true.into(), |bodies| !bodies.is_solid())
    }

    pub fn is_open(&self, axis: usize) -> Expr {
        self.bodies.map_or(true.into(), |bodies| bodies.is_open(axis))
    }

    fn walls(&self, axis: usize) -> impl Iterator<Item = &Wall> {
        self.sides.walls.iter().filter(move |wall| wall.axis == axis)
    }

    fn diffusion(&self) -> Option<Diffusion<'_>> {
        Diffusion::new(self.fluid, &self.state.all(), &self.tracers.densities())
    }

    /// What diffusion along an axis adds to the current cell in the time `dt`.
    pub fn diffusive_change(&self, axis: usize, dt: Expr) -> Option<Vector> {
        let factor = self.geometry.inverse_volume(axis) * dt;
        if self.bodies.is_none() && self.walls(axis).next().is_none() {
            return Some(self.diffusion()?.difference(axis, &self.geometry.face_metrics(axis), factor));
        }
        let lower = self.diffusive(axis)?;
        Some((Vector::from(Expr::all_shifted(&lower, along(axis, 1))) - lower) * factor)
    }

    /// What diffusion carries toward lower indices, if the gas has a viscosity.
    pub fn diffusive(&self, axis: usize) -> Option<Vector> {
        let (diffusion, metrics) = (self.diffusion()?, self.geometry.face_metrics(axis));
        let mut flux = match self.bodies {
            Some(bodies) => diffusion.face_flux_with_bodies(axis, &metrics, bodies),
            None => diffusion.face_flux(axis, &metrics),
        };
        self.walls(axis).for_each(|wall| wall.restrict_diffusion(&mut flux, self.is_open(axis)));
        Some(flux.into())
    }

    /// The convective flux less `diffusive`, as it enters the right-hand side.
    pub fn total(&self, direction: &Direction, diffusive: Option<Vector>, limiter: Option<&Limiter>) -> Vector {
        let (axis, gas, count) = (direction.axis, self.scheme.gas, self.state.components());
        let diffusive = diffusive.unwrap_or_else(|| vec![0.0.into(); count + self.tracers.names.len()].into());
        let mut flux = (Vector::from(self.convective(direction)) - &diffusive[..count]).to_vec();
        if let Some(limiter) = limiter {
            let walls: Vec<_> = self.walls(axis).map(|wall| (wall.has_face, wall.side)).collect();
            flux = limiter.limit(gas, direction, &walls, flux);
        }

        let is_near = self.bodies.map_or(false.into(), |bodies| bodies.is_near(axis));
        let is_upwind = is_near | Expr::any(self.walls(axis).map(|wall| wall.has_face));
        let line = direction.line(gas, &self.tracers.densities());
        for (tracer, &diffusive) in diffusive[count..].iter().enumerate() {
            let upwind = upwind_tracer_flux(&line, tracer, flux[0]);
            flux.push(is_upwind.select(upwind, self.scheme.tracer_flux(&line, tracer, flux[0])) - diffusive);
        }
        match self.bodies {
            None => flux.into(),
            Some(bodies) if self.fluid.viscosity.is_none() => Vector::from(flux) * bodies.open_share(axis),
            Some(bodies) => diffusive.with(&flux, |diffusive, flux| bodies.is_open(axis).select(flux, -diffusive)),
        }
    }

    /// Of the state alone.
    fn convective(&self, direction: &Direction) -> Vec<Expr> {
        let (axis, gas) = (direction.axis, self.scheme.gas);
        let mut flux = match self.hybrid {
            None => self.scheme.face_flux(direction),
            Some(hybrid) => {
                let (line, metrics) =
                    (direction.line(gas, &self.tracers.densities()), || self.geometry.face_metrics(axis));
                hybrid.face_flux(&self.scheme, direction, &line, metrics, self.is_at_open_side(axis))
            }
        };
        if let Some(bodies) = self.bodies {
            let is_viscous = self.fluid.viscosity.is_some();
            let near = if is_viscous { direction.gentle_flux(gas) } else { direction.first_order_flux(gas) };
            flux = when(bodies.is_near(axis), &near, &flux);
        }
        self.walls(axis).for_each(|wall| wall.restrict_convection(&mut flux));
        flux
    }

    fn is_at_open_side(&self, axis: usize) -> Expr {
        let (face, last) = (Expr::index(axis), self.geometry.grid().cells()[axis] as f64);
        Expr::any(self.sides.open.iter().filter(|(own, _)| *own == axis).map(|(_, side)| match side {
            Side::Lower => face.lt(OPEN_FACES as f64),
            Side::Upper => face.gt(last - OPEN_FACES as f64),
        }))
    }
}
