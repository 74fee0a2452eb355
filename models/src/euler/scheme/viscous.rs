//! The fluxes of momentum, heat and tracers by diffusion, as in docs/flows-method.md.

use sim_core::{Expr, Stage, Vector, along, when};

use super::gradients::{FaceGradients, interpolated, specific_volume};
use crate::euler::bodies::Bodies;
use crate::euler::fluid::{Fluid, Viscosity};
use crate::euler::gas::{join, split};
use crate::euler::geometry::FaceMetrics;

/// What diffuses, in the current cell.
pub(in crate::euler) struct Diffusion<'a> {
    viscosity: &'a Viscosity,
    dimensions: usize,
    /// The velocity, the temperature, and each tracer's mass fraction.
    quantities: Vec<Expr>,
}

impl<'a> Diffusion<'a> {
    /// Nothing, if the gas has no viscosity.
    pub fn new(fluid: &'a Fluid, state: &[Expr], tracers: &[Expr]) -> Option<Self> {
        let (density, momentum, energy) = split(state);
        let volume = specific_volume(density);
        let velocity = Vector::of(momentum) * volume;
        let temperature =
            (energy * volume - velocity.dot(&velocity) * 0.5) * ((fluid.gas.gamma - 1.0) / fluid.gas_constant);
        let quantities = [&velocity[..], &[temperature], &(Vector::of(tracers) * volume)[..]].concat();
        Some(Self { viscosity: fluid.viscosity.as_ref()?, dimensions: momentum.len(), quantities })
    }

    fn own_viscosity(&self) -> Expr {
        self.viscosity.law.at(self.quantities[self.dimensions])
    }

    /// The stress on a face over the viscosity, and then each other quantity's gradient times the area vector.
    fn strains(&self, gradients: &[Vector], area: &[Expr]) -> Vector {
        let (velocity, others) = gradients.split_at(self.dimensions);
        let axes = || 0..self.dimensions;
        let stress = |i: usize, j: usize| match i == j {
            true => axes().map(|k| velocity[k][k] * if k == i { 4.0 / 3.0 } else { -2.0 / 3.0 }).sum(),
            false => velocity[i][j] + velocity[j][i],
        };
        let traction = axes().map(|i| axes().map(|j| stress(i, j) * area[j]).sum());
        traction.chain(others.iter().map(|gradient| gradient.dot(area))).collect()
    }

    /// The flux of the state and then of the tracers.
    fn flux(&self, viscosity: Expr, velocity: &[Expr], strains: &[Expr]) -> Vec<Expr> {
        let (stress, others) = strains.split_at(self.dimensions);
        let traction = Vector::of(stress) * viscosity;
        let energy = traction.dot(velocity) + viscosity * self.viscosity.conduction * others[0];
        let tracers = Vector::of(&others[1..]) * (viscosity * self.viscosity.diffusion);
        [join(0.0.into(), traction, energy), tracers.to_vec()].concat()
    }

    /// The flux of the fourth order through the current cell's lower face.
    pub fn face_flux(&self, axis: usize, metrics: &FaceMetrics) -> Vec<Expr> {
        let strains = |gradients: &[Vector]| self.strains(gradients, &metrics.area);
        let FaceGradients { points, values } =
            FaceGradients::new(axis, metrics, &self.quantities, &[self.own_viscosity()], strains);
        let velocity: Vector = points[..self.dimensions].iter().copied().map(interpolated).collect();
        let viscosities = points[self.quantities.len()];
        // At a steep change the interpolation alone could turn negative.
        let viscosity = interpolated(viscosities).max((viscosities[1] + viscosities[2]) * 0.25);
        let faces = Stage::on_faces(axis, &self.flux(viscosity, &velocity, &values));
        // The difference of these is the derivative of the flux to the fourth order, and that of the flux itself is not.
        let [below, own, above] = [-1, 0, 1].map(|cells| Vector::from(faces.all_at(along(axis, cells))));
        (own * (26.0 / 24.0) - (below + above) * (1.0 / 24.0)).to_vec()
    }

    /// The flux of the second order, which reads no value inside a body. It is zero between two such points.
    pub fn face_flux_with_bodies(&self, axis: usize, metrics: &FaceMetrics, bodies: &Bodies) -> Vec<Expr> {
        let differences: Vec<Stage> = (0..self.dimensions).map(|axis| self.differences(axis, bodies)).collect();
        let (below, above) = (bodies.is_outside().shifted(along(axis, -1)), bodies.is_outside());
        let mean = |own: Expr| {
            let other = own.shifted(along(axis, -1));
            (below.select(other, own) + above.select(own, other)) * 0.5
        };
        let slope = |q: usize, b: usize| match b == axis {
            true => differences[b].get(q),
            false => mean((differences[b].get(q) + differences[b].upper(q)) * 0.5),
        };
        let gradient = |q: usize| metrics.gradient(&(0..self.dimensions).map(|b| slope(q, b)).collect::<Vec<_>>());
        let mut strains = self.strains(&(0..self.quantities.len()).map(gradient).collect::<Vec<_>>(), &metrics.area);

        let is_open = below & above;
        let conducts = is_open | bodies.wall_temperature(axis).gt(0.0);
        for (q, strain) in strains.iter_mut().enumerate().skip(self.dimensions) {
            *strain = if q == self.dimensions { conducts } else { is_open }.select(*strain, 0.0);
        }
        let velocity = Vector::of(&self.quantities[..self.dimensions]).map(|u| is_open.select(mean(u), 0.0));
        let viscosity = mean(Stage::on_cells(&[self.own_viscosity()]).get(0));
        let flux = Vector::from(self.flux(viscosity, &velocity, &strains));
        Stage::on_faces(axis, &flux.map(|flux| (below | above).select(flux, 0.0))).all_at([0; 3])
    }

    /// Each quantity's difference across a face. Toward a body it is that to the wall, stretched to a whole cell.
    fn differences(&self, axis: usize, bodies: &Bodies) -> Stage {
        let lower = |value: Expr| value.shifted(along(axis, -1));
        let (is_below, distance) = (lower(bodies.is_outside()), bodies.distance());
        let [outside, inside] = [(lower(distance), distance), (distance, lower(distance))]
            .map(|(if_below, if_above)| is_below.select(if_below, if_above));
        // A wall counts as a quarter of a cell away at least, so that the step need not shrink.
        let stretch = ((outside - inside) / outside).min(4.0);
        let temperature = bodies.wall_temperature(axis);
        let to_wall = self.quantities.iter().enumerate().map(|(q, &value)| {
            let difference = |wall: Expr| is_below.select(wall - lower(value), value - wall) * stretch;
            match q {
                _ if q < self.dimensions => difference(0.0.into()),
                _ if q == self.dimensions => temperature.gt(0.0).select(difference(temperature), 0.0),
                _ => 0.0.into(),
            }
        });
        let plain = Vector::of(&self.quantities).map(|value| value - lower(value));
        Stage::on_faces(axis, &when(!bodies.is_open(axis), &to_wall.collect::<Vec<_>>(), &plain))
    }
}
