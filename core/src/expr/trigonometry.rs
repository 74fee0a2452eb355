//! Circular functions and their inverses, built like those of [`super::exponential`].

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, FRAC_PI_8, PI, SQRT_2};

use super::exponential::{factorial, polynomial};
use super::{Expr, ROUNDING_SHIFT, Type};

/// Three numbers whose sum is pi/2 to 160 bits.
const QUARTER_TURN: [f64; 3] = [FRAC_PI_2, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];

/// Beyond this, neighbouring numbers lie a sizeable part of a turn apart.
const LARGEST_ANGLE: f64 = 1e15;

fn alternating(n: u32) -> f64 {
    if n.is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// The sine of `x` plus a number of quarter turns.
fn turned_sine(x: Expr, quarter_turns: u64) -> Expr {
    let rounded = x.mul_add(FRAC_2_PI, ROUNDING_SHIFT);
    let r = QUARTER_TURN.iter().fold(x, |r, part| (rounded - ROUNDING_SHIFT).mul_add(-part, r));
    let series = |first: u32| polynomial(r.square(), (1..=8).map(|n| alternating(n) / factorial(2 * n + first)));
    let (sine, cosine) = ((r * r.square()).mul_add(series(1), r), r.square().mul_add(series(0), 1.0));
    let quadrant_has =
        |bit: u64| !((rounded.bitcast() + Expr::u64(quarter_turns)) & Expr::u64(bit)).equals(Expr::u64(0));
    let size = quadrant_has(1).select(cosine, sine);
    x.abs().le(LARGEST_ANGLE).select(quadrant_has(2).select(-size, size), f64::NAN)
}

/// The angle of `(x, y)`, for f64 values.
fn angle(y: Expr, x: Expr) -> Expr {
    let steep = y.abs().gt(x.abs());
    let (rise, run) = (steep.select(x, y).abs(), steep.select(y, x).abs());
    let slope = rise.equals(run).select(run.equals(0.0).select(0.0, 1.0), rise / run);
    // Turn by 0, pi/8 or pi/4, whichever is nearest, so that a short series suffices.
    let nearest = |eighth: f64, quarter: f64| slope.gt(0.668).select(quarter, slope.gt(0.199).select(eighth, 0.0));
    let tangent = nearest(SQRT_2 - 1.0, 1.0);
    let t = (slope - tangent) / slope.mul_add(tangent, 1.0);
    let series = polynomial(t.square(), (1..=11).map(|n| alternating(n) / f64::from(2 * n + 1)));
    // The rounded tangent belongs to an angle a little above pi/8.
    let octant = nearest(FRAC_PI_8, FRAC_PI_4) + (t * t.square()).mul_add(series, t + nearest(9.78e-17, 3.06e-17));
    let quadrant = steep.select(FRAC_PI_2 - octant, octant);
    let half = x.lt(0.0).select(PI - quadrant, quadrant);
    y.lt(0.0).select(-half, half)
}

/// `sqrt(1 - x^2)`, accurate near both ends.
fn other_leg(x: Expr) -> Expr {
    (-x).mul_add(x, 1.0).sqrt()
}

impl Expr {
    /// The sine. Angles beyond 1e15 in size give NaN.
    pub fn sin(self) -> Self {
        self.in_f64(|x| turned_sine(x, 0))
    }

    /// The cosine. Angles beyond 1e15 in size give NaN.
    pub fn cos(self) -> Self {
        self.in_f64(|x| turned_sine(x, 1))
    }

    /// The tangent. Angles beyond 1e15 in size give NaN.
    pub fn tan(self) -> Self {
        self.in_f64(|x| turned_sine(x, 0) / turned_sine(x, 1))
    }

    /// The arcsine.
    pub fn asin(self) -> Self {
        self.in_f64(|x| angle(x, other_leg(x)))
    }

    /// The arccosine.
    pub fn acos(self) -> Self {
        self.in_f64(|x| angle(other_leg(x), x))
    }

    /// The arctangent.
    pub fn atan(self) -> Self {
        self.in_f64(|x| angle(x, 1.0.into()))
    }

    /// The angle of the point `(x, self)`, in `[-pi, pi]`. It is 0 at the origin, and ignores the sign of a zero.
    pub fn atan2(self, x: impl Into<Expr>) -> Self {
        let x = x.into();
        let ty = if x.ty() == Type::F32 { Type::F32 } else { self.ty() };
        angle(self.cast(Type::F64), x.cast(Type::F64)).cast(ty)
    }
}
