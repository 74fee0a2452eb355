//! The error function and its complement, in f64 and to a few units in the last place.
//!
//! Both polynomials interpolate at Chebyshev nodes, and miss their functions by less than 1e-17.

use super::Expr;
use super::exponential::{polynomial, scaled_exp};

/// Below this size `erf` is the smaller and is computed directly, and above it `erfc`.
const CROSSOVER: f64 = 0.75;
/// Here `erfc` has underflowed.
const FARTHEST: f64 = 28.0;

/// `erf(x) / x - 1` in powers of `x²`, up to the crossover.
const NEAR: [f64; 11] = [
    0.1283791670955126,
    -0.37612638903183715,
    0.11283791670952596,
    -0.026866170644428485,
    0.005223977615420539,
    -0.0008548326188759752,
    0.00012055289567541706,
    -1.4924196305569617e-05,
    1.643068417974155e-06,
    -1.5940066854661717e-07,
    1.1472499701094691e-08,
];

/// `(1 + 2x) exp(x²) erfc(x) - 1` in powers of `(x - 4) / (x + 4)`, from the crossover on.
const FAR: [f64; 21] = [
    0.2329951186255525,
    -0.1396211168405624,
    0.015379652102622616,
    0.06809705425467243,
    -0.10103906603650287,
    0.09373283499925197,
    -0.06633036580691523,
    0.03716751551891285,
    -0.016197734129440578,
    0.005031970189530972,
    -0.0007577727357132399,
    -0.00019925815355818023,
    0.0001506191023045993,
    -2.4392857871123476e-05,
    -1.1214740187742729e-05,
    5.692072736894521e-06,
    2.817718190193912e-07,
    -7.949149282105125e-07,
    8.45587471901452e-08,
    7.97379566112316e-08,
    -1.957424074212662e-08,
];

fn erf_near(x: Expr) -> Expr {
    x.mul_add(polynomial(x.square(), NEAR.into_iter()), x)
}

/// `erfc` of the size of `x`. It ends in a quotient, which no sum can fuse with.
fn erfc_far(x: Expr) -> Expr {
    let x = Expr::from(FARTHEST).min(x.abs());
    let gaussian = scaled_exp(-x.square(), (-x).mul_add(x, x.square()), 0.0);
    gaussian.mul_add(polynomial((x - 4.0) / (x + 4.0), FAR.into_iter()), gaussian) / x.mul_add(2.0, 1.0)
}

impl Expr {
    /// The error function.
    pub fn erf(self) -> Self {
        self.in_f64(|x| {
            let size = 1.0 - erfc_far(x);
            x.abs().lt(CROSSOVER).select(erf_near(x), x.lt(0.0).select(-size, size))
        })
    }

    /// `1 - erf`, which keeps its digits however small it is.
    pub fn erfc(self) -> Self {
        self.in_f64(|x| {
            let far = erfc_far(x);
            x.abs().lt(CROSSOVER).select(1.0 - erf_near(x), x.lt(0.0).select(2.0 - far, far))
        })
    }
}
