//! The order of the viscous and the central flux on wavy grids, by manufactured fields.

use std::array::from_fn;
use std::f64::consts::TAU;

use ndarray::{ArrayD, Dimension};

use crate::support::Result;
use crate::support::inline::started;

type Point = [f64; 3];
/// For density, each velocity and pressure: the mean, and the amplitude of a product of sines.
const WAVES: [(&str, f64, f64); 5] = [
    ("density", 1.0, 0.2),
    ("velocity_x", 0.2, 0.3),
    ("velocity_y", 0.2, 0.3),
    ("velocity_z", 0.2, 0.3),
    ("pressure", 1.0, 0.1),
];
const STATE: [&str; 5] = ["density", "momentum_x", "momentum_y", "momentum_z", "energy"];
const VISCOSITY: &str = "euler.viscosity='0.02 * temperature^1.5 / (temperature + 0.4)'";

/// A central difference of the sixth order, whose step leaves errors near 1e-12.
fn slope(function: &dyn Fn(Point) -> f64, at: Point, axis: usize) -> f64 {
    let value = |steps: f64| function(from_fn(|a| at[a] + if a == axis { 2e-3 * steps } else { 0.0 }));
    [(1.0, 45.0), (2.0, -9.0), (3.0, 1.0)].iter().map(|&(n, weight)| weight * (value(n) - value(-n))).sum::<f64>()
        / 0.12
}

struct Problem {
    dimensions: usize,
    cells: usize,
}

impl Problem {
    fn has(&self, variable: usize) -> bool {
        variable <= self.dimensions || variable == 4
    }

    fn primitive(&self, variable: usize, at: Point) -> f64 {
        let sines: f64 =
            (0..self.dimensions).map(|a| (TAU * at[a] + ((variable + 1) * (a + 1)) as f64).sin()).product();
        if self.has(variable) { WAVES[variable].1 + WAVES[variable].2 * sines } else { 0.0 }
    }

    fn convective_flux(&self, variable: usize, axis: usize, at: Point) -> f64 {
        let [density, u, v, w, pressure] = from_fn(|variable| self.primitive(variable, at));
        let carried =
            [density, density * u, density * v, density * w, 3.5 * pressure + 0.5 * density * (u * u + v * v + w * w)];
        carried[variable] * [u, v, w][axis] + if variable == axis + 1 { pressure } else { 0.0 }
    }

    fn viscous_flux(&self, variable: usize, axis: usize, at: Point) -> f64 {
        let temperature = |at: Point| self.primitive(4, at) / self.primitive(0, at);
        let shear = |i: usize, j: usize| slope(&|at| self.primitive(i + 1, at), at, j);
        let divergence = || (0..self.dimensions).map(|i| shear(i, i)).sum::<f64>();
        let stress =
            |i: usize| shear(i, axis) + shear(axis, i) - if i == axis { 2.0 / 3.0 * divergence() } else { 0.0 };
        let work = || (0..self.dimensions).map(|i| self.primitive(i + 1, at) * stress(i)).sum::<f64>();
        let flux = match variable {
            0 => 0.0,
            4 => work() + 3.5 / 0.72 * slope(&temperature, at, axis),
            _ => stress(variable - 1),
        };
        -0.02 * temperature(at).powf(1.5) / (temperature(at) + 0.4) * flux
    }

    fn centre(&self, index: &[usize]) -> Point {
        let plain = |axis: usize| (index[self.dimensions - 1 - axis] as f64 + 0.5) / self.cells as f64;
        let wave =
            |axis: usize| (0..self.dimensions).map(|b| (TAU * plain(b) + f64::from(b == axis)).sin()).product::<f64>();
        from_fn(|axis| if axis < self.dimensions { plain(axis) + 0.05 * wave(axis) } else { 0.0 })
    }

    fn config(&self) -> String {
        let axes = &["x", "y", "z"][..self.dimensions];
        let sines = |phase: &dyn Fn(usize) -> usize| -> String {
            axes.iter().enumerate().map(|(a, axis)| format!(" * sin(2*pi*{axis} + {})", phase(a))).collect()
        };
        let map: Vec<_> = axes
            .iter()
            .enumerate()
            .map(|(a, axis)| format!("{axis} + 0.05{}", sines(&|b| usize::from(a == b))))
            .collect();
        let sides: String = axes.iter().map(|axis| format!("boundary.{axis} = 'periodic'\n")).collect();
        let given = WAVES.iter().enumerate().filter(|(variable, _)| self.has(*variable));
        let initial: String = given
            .map(|(v, (name, mean, size))| {
                format!("initial.{name} = '{mean} + {size}{}'\n", sines(&|a| (v + 1) * (a + 1)))
            })
            .collect();
        let (cells, upper) = (vec![self.cells; self.dimensions], vec![1; self.dimensions]);
        format!(
            "model = 'euler'\ngrid = {{ cells = {cells:?}, upper = {upper:?}, map = {map:?} }}\n{sides}{initial}\
             time = {{ dt = 1e-6, steps = 2 }}\neuler.flux = 'central'"
        )
    }

    /// Each variable's right-hand side, from two very short steps.
    fn rates(&self, settings: &[&str]) -> Result<Vec<(usize, ArrayD<f64>)>> {
        let mut case = started(&self.config(), settings)?;
        let mut rates = Vec::new();
        for variable in (0..5).filter(|&variable| self.has(variable)) {
            rates.push((variable, case.field(STATE[variable])? * -1.5e6));
        }
        for weight in [2e6, -0.5e6] {
            case.advance(1)?;
            for (variable, rate) in &mut rates {
                rate.scaled_add(weight, &case.field(STATE[*variable])?);
            }
        }
        Ok(rates)
    }

    /// The mean error of some rates against a flux's exact divergence, over the mean size of that, in some of the cells.
    fn error(&self, rates: &[(usize, ArrayD<f64>)], flux: fn(&Self, usize, usize, Point) -> f64) -> f64 {
        let (mut error, mut size) = (0.0, 0.0);
        for (variable, rate) in rates {
            for (index, found) in rate.indexed_iter().step_by((rate.len() / 500) | 1) {
                let along = |axis| slope(&|at| flux(self, *variable, axis, at), self.centre(index.slice()), axis);
                let exact = -(0..self.dimensions).map(along).sum::<f64>();
                (error, size) = (error + (found - exact).abs(), size + exact.abs());
            }
        }
        error / size
    }

    fn errors(&self) -> Result<[f64; 2]> {
        let (central, mut viscous) = (self.rates(&[])?, self.rates(&[VISCOSITY])?);
        viscous.iter_mut().zip(&central).for_each(|((_, both), (_, central))| *both -= central);
        Ok([self.error(&viscous, Self::viscous_flux), self.error(&central, Self::convective_flux)])
    }
}

fn assert_orders(dimensions: usize, cells: usize) -> Result {
    let (coarse, fine) = (Problem { dimensions, cells }.errors()?, Problem { dimensions, cells: 2 * cells }.errors()?);
    let [viscous, central] = [0, 1].map(|flux| (coarse[flux] / fine[flux]).log2());
    assert!(viscous > 3.8 && central > 5.7, "orders {viscous} and {central}, from {coarse:?} to {fine:?}");
    Ok(())
}

#[test]
fn the_viscous_flux_has_order_4_and_the_central_one_6_in_2d() -> Result {
    assert_orders(2, 48)
}

#[test]
#[ignore = "takes half a minute"]
fn the_viscous_flux_has_order_4_and_the_central_one_6_in_3d() -> Result {
    assert_orders(3, 24)
}
