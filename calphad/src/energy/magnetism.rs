//! The magnetic energy of Inden, Hillert and Jarl.

use super::polynomial::Jet;
use crate::R;

#[derive(Clone, Copy, Debug)]
pub struct Magnetism {
    /// Divides a negative Curie temperature or moment.
    pub antiferromagnetic_factor: f64,
    /// The share of the magnetic enthalpy that is taken up above the Curie temperature.
    pub structure_factor: f64,
}

impl Magnetism {
    /// Adds RT ln(1 + β) g(T/T_c), given the sums of the `TC` and `BMAGN` parameters.
    pub fn add_to(&self, energy: &mut Jet, temperature: f64, curie: &Jet, moment: &Jet) {
        let sign = |sum: &Jet| if sum.value < 0.0 { 1.0 / self.antiferromagnetic_factor } else { 1.0 };
        let (per_curie, per_moment) = (sign(curie) / temperature, sign(moment));
        let [g, dg, ddg] = self.shape(curie.value * per_curie);
        let (dg, ddg) = (dg * per_curie, ddg * per_curie * per_curie);
        let (rt, beta) = (R * temperature, moment.value * per_moment);
        let rate = per_moment / (1.0 + beta);
        let (h, dh, ddh) = (rt * libm::log1p(beta), rt * rate, -rt * rate * rate);

        energy.value += h * g;
        let (t, b) = (&curie.gradient, &moment.gradient);
        for i in 0..t.len() {
            energy.gradient[i] += h * dg * t[i] + dh * g * b[i];
            for j in 0..t.len() {
                energy.hessian[(i, j)] += h * (dg * curie.hessian[(i, j)] + ddg * t[i] * t[j])
                    + g * (dh * moment.hessian[(i, j)] + ddh * b[i] * b[j])
                    + dh * dg * (t[i] * b[j] + b[i] * t[j]);
            }
        }
    }

    /// g and two derivatives, as a function of r = T_c/T, which stays finite where T_c is 0.
    fn shape(&self, r: f64) -> [f64; 3] {
        let p = self.structure_factor;
        let norm = 518.0 / 1125.0 + 11692.0 / 15975.0 * (1.0 / p - 1.0);
        let (mut sums, base, terms) = if r > 1.0 {
            let (linear, weight) = (79.0 / (140.0 * p), 474.0 / 497.0 * (1.0 / p - 1.0));
            (
                [linear * r - norm, linear, 0.0],
                1.0 / r,
                [(-3, weight / 6.0), (-9, weight / 135.0), (-15, weight / 600.0)],
            )
        } else {
            ([0.0; 3], r, [(5, 1.0 / 10.0), (15, 1.0 / 315.0), (25, 1.0 / 1500.0)])
        };
        for (n, weight) in terms {
            let lowered = (0..i32::abs(n - 2)).fold(weight, |product, _| product * base);
            sums[0] += lowered * r * r;
            sums[1] += lowered * r * f64::from(n);
            sums[2] += lowered * f64::from(n * (n - 1));
        }
        sums.map(|sum| -sum / norm)
    }
}
