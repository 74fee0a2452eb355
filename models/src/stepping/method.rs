//! The coefficients of the explicit Runge-Kutta methods, and how far each is stable.

use num_complex::Complex64;

/// Most stages in a step of the stabilised method, whose rounding errors grow with their square.
pub(crate) const MAX_STAGES: u32 = 2000;

/// One evaluation of the right-hand side: when it happens, in steps, and the weights of the method's kernel.
pub(super) type StageRow = (f64, [f64; 4]);

/// An explicit Runge-Kutta method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// First order, one stage.
    ForwardEuler,
    /// Heun's method: second order, two stages.
    Rk2,
    /// Strong-stability-preserving: third order, three stages.
    Rk3,
    /// The classic method: fourth order, four stages.
    Rk4,
    /// Runge-Kutta-Legendre: second order, with as many stages as stiff diffusion needs.
    Stabilized,
}

impl Method {
    pub(super) fn rows(self, stages: u32) -> Vec<StageRow> {
        let convex = |fraction, of_start: f64, of_step| (fraction, [of_start, 1.0 - of_start, of_step, 0.0]);
        let first = convex(0.0, 0.0, 1.0);
        match self {
            Self::ForwardEuler => vec![first],
            Self::Rk2 => vec![first, convex(1.0, 0.5, 0.5)],
            Self::Rk3 => vec![first, convex(1.0, 0.75, 0.25), convex(0.5, 1.0 / 3.0, 2.0 / 3.0)],
            Self::Rk4 => vec![
                (0.0, [1.0 / 6.0, 0.5, 0.0, 0.0]),
                (0.5, [1.0 / 3.0, 0.5, 0.0, 0.0]),
                (0.5, [1.0 / 3.0, 1.0, 0.0, 0.0]),
                (1.0, [1.0 / 6.0, 0.0, 1.0, 0.0]),
            ],
            Self::Stabilized => legendre_rows(stages),
        }
    }

    /// Whether it is stable along a stretch of the imaginary axis, as undamped waves need.
    pub(crate) fn follows_waves(self) -> bool {
        matches!(self, Self::Rk3 | Self::Rk4)
    }

    /// The largest stable product of the step and an eigenvalue's size: on the negative real axis, or anywhere to the
    /// left if the equations may oscillate and the method follows waves.
    pub(crate) fn reach(self, stages: u32, may_oscillate: bool) -> f64 {
        match (self, may_oscillate) {
            (Self::ForwardEuler | Self::Rk2, _) => 2.0,
            (Self::Rk3, false) => 2.51,
            (Self::Rk3, true) => 1.73,
            (Self::Rk4, false) => 2.78,
            (Self::Rk4, true) => 2.61,
            (Self::Stabilized, _) => growth(stages) / 2.0,
        }
    }

    /// The factor by which a step multiplies a mode, as a function of its eigenvalue times the step.
    pub(crate) fn amplification(self, stages: u32) -> impl Fn(Complex64) -> f64 {
        let rows = self.rows(stages);
        move |z| {
            let one = Complex64::ONE;
            let factor = if self == Self::Stabilized {
                let next = |(older, last), &(_, [of_last, of_older, of_rate, of_first]): &StageRow| {
                    (last, of_last * last + of_older * older + of_rate * z * (one + last) + of_first * z)
                };
                one + rows.iter().fold((Complex64::ZERO, Complex64::ZERO), next).1
            } else {
                // These methods have as many stages as their order, so the factor is the exponential's series.
                (1..=rows.len()).rev().fold(one, |sum, power| one + sum * z / power as f64)
            };
            factor.norm_sqr().sqrt()
        }
    }
}

/// `j² + j - 2`, to which both the reach and the time of stage `j` are proportional.
fn growth(j: u32) -> f64 {
    f64::from(j) * f64::from(j + 1) - 2.0
}

fn legendre_rows(stages: u32) -> Vec<StageRow> {
    let w = 4.0 / growth(stages);
    let b = |j: u32| if j < 2 { 1.0 / 3.0 } else { growth(j) / (2.0 * (growth(j) + 2.0)) };
    let later = (2..=stages).map(|j| {
        let of_last = f64::from(2 * j - 1) / f64::from(j) * b(j) / b(j - 1);
        // The stage before the last is still the start when j is 2, so its increment is zero.
        let of_older = if j == 2 { 0.0 } else { -f64::from(j - 1) / f64::from(j) * b(j) / b(j - 2) };
        let fraction = if j == 2 { w / 3.0 } else { growth(j - 1) / growth(stages) };
        (fraction, [of_last, of_older, of_last * w, (b(j - 1) - 1.0) * of_last * w])
    });
    [(0.0, [0.0, 0.0, w / 3.0, 0.0])].into_iter().chain(later).collect()
}

/// The fewest stages of the stabilised method that have this reach, if the limit allows them.
pub(crate) fn stages_for(needed: f64) -> Option<u32> {
    (2..=MAX_STAGES).find(|&stages| Method::Stabilized.reach(stages, false) >= needed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_method_is_stable_as_far_as_its_reach() {
        for method in [Method::ForwardEuler, Method::Rk2, Method::Rk3, Method::Rk4, Method::Stabilized] {
            let (factor, reach) = (method.amplification(12), method.reach(12, false));
            let [within, beyond] = [0.999, 1.02].map(|share| factor((-share * reach).into()));
            assert!(within < 1.0 && beyond > 1.0, "{method:?}: {within} and {beyond}");
            assert_eq!(factor(Complex64::I) <= 1.0, method.follows_waves(), "{method:?}");
        }
    }
}
