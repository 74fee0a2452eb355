//! The fluxes of momentum, heat and tracers by diffusion, as in docs/flows-method.md.

use sim_core::{Expr, Stage, Vector, along, when};

use super::gradients::{FaceGradients, across, interpolated, specific_volume};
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

    /// The stress on a face, and then the fluxes of heat and of the tracers, all over the viscosity.
    fn strains(&self, gradients: &[Vector], area: &[Expr]) -> Vector {
        let (velocity, others) = gradients.split_at(self.dimensions);
        let axes = || 0..self.dimensions;
        let stress = |i: usize, j: usize| match i == j {
            true => axes().map(|k| velocity[k][k] * if k == i { 4.0 / 3.0 } else { -2.0 / 3.0 }).sum(),
            false => velocity[i][j] + velocity[j][i],
        };
        let traction = axes().map(|i| axes().map(|j| stress(i, j) * area[j]).sum());
        let factors = [self.viscosity.conduction].into_iter().chain(std::iter::repeat(self.viscosity.diffusion));
        traction.chain(others.iter().zip(factors).map(|(gradient, factor)| gradient.dot(area) * factor)).collect()
    }

    /// The flux of the state and then of the tracers. `work` gives the work of a stress.
    fn flux(&self, viscosity: Expr, strains: &[Expr], work: impl Fn(&[Expr]) -> Expr) -> Vector {
        let (stress, others) = strains.split_at(self.dimensions);
        let of_gas = join(0.0.into(), stress.iter().copied(), work(stress) + others[0]);
        Vector::from([&of_gas, &others[1..]].concat()) * viscosity
    }

    /// The value of each flux on the faces, to the fourth order.
    fn point_values(&self, axis: usize, metrics: &FaceMetrics) -> Stage {
        let own = self.own_viscosity();
        let (constant, varying) = if own.as_constant().is_some() { (own, 1.0.into()) } else { (1.0.into(), own) };
        let strains = |gradients: &[Vector]| self.strains(gradients, &metrics.area) * constant;
        let FaceGradients { points, values } = FaceGradients::new(axis, metrics, &self.quantities, &[varying], strains);
        let velocity: Vector = points[..self.dimensions].iter().copied().map(interpolated).collect();
        let viscosities = points[self.quantities.len()];
        // At a steep change the interpolation alone could turn negative.
        let viscosity = (interpolated(viscosities) * (1.0 / 16.0)).max((viscosities[1] + viscosities[2]) * 0.25);
        Stage::on_faces(axis, &self.flux(viscosity, &values, |stress| velocity.dot(stress) * (1.0 / 16.0)))
    }

    /// The flux through the current cell's lower face whose difference has the fourth order. That of the values on the
    /// faces has only the second.
    pub fn face_flux(&self, axis: usize, metrics: &FaceMetrics) -> Vec<Expr> {
        let faces = self.point_values(axis, metrics);
        let [below, own, above] = [-1, 0, 1].map(|cells| Vector::from(faces.all_at(along(axis, cells))));
        (own * (26.0 / 24.0) - (below + above) * (1.0 / 24.0)).to_vec()
    }

    /// That difference across the current cell times a factor, at half the cost.
    pub fn difference(&self, axis: usize, metrics: &FaceMetrics, factor: Expr) -> Vector {
        let faces = self.point_values(axis, metrics);
        let difference = |variable| across([-1, 0, 1, 2].map(|cells| faces.at(variable, along(axis, cells))));
        (0..faces.components()).map(difference).collect::<Vector>() * (factor * (1.0 / 24.0))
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
        let flux = self.flux(viscosity, &strains, |stress| velocity.dot(stress));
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
