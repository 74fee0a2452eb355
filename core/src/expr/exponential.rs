//! Exponentials, logarithms and powers, built from correctly rounded operations so that every backend agrees.
//!
//! They compute in f64 and are good to a few units in the last place. Every product that feeds a sum is fused here,
//! so a folded constant equals the kernel's value.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::{Expr, Op, ROUNDING_SHIFT, Type};

/// What `LN_2` lacks of the true value.
const LN_2_TAIL: f64 = 2.319_046_813_846_299_6e-17;

/// The polynomial with these coefficients, the constant term first.
pub(super) fn polynomial(x: Expr, coefficients: impl DoubleEndedIterator<Item = f64>) -> Expr {
    coefficients.rev().fold(0.0.into(), |sum, coefficient| sum.mul_add(x, coefficient))
}

pub(super) fn factorial(n: u32) -> f64 {
    (1..=n).map(f64::from).product()
}

/// Two to the power of a whole number in the normal range.
fn power_of_two(exponent: Expr) -> Expr {
    ((exponent + (ROUNDING_SHIFT + 1023.0)).bitcast() << 52).bitcast()
}

/// Splits `exp(x + tail)` into `2^k (1 + rest)`, and returns `k` and `rest`.
fn reduced_exp(x: Expr, tail: Expr) -> (Expr, Expr) {
    let x = Expr::from(-800.0).max(Expr::from(800.0).min(x));
    let k = x.mul_add(LOG2_E, ROUNDING_SHIFT) - ROUNDING_SHIFT;
    let r = k.mul_add(-LN_2, x) + k.mul_add(-LN_2_TAIL, tail);
    (k, r.square().mul_add(polynomial(r, (2..=13).map(|n| 1.0 / factorial(n))), r))
}

/// `2^doublings exp(x + tail)`.
pub(super) fn scaled_exp(x: Expr, tail: Expr, doublings: f64) -> Expr {
    let (k, rest) = reduced_exp(x, tail);
    // In two factors, so that the result may overflow or be subnormal while neither factor does.
    let half = k.mul_add(0.5, ROUNDING_SHIFT) - ROUNDING_SHIFT;
    (rest + 1.0) * power_of_two(half) * power_of_two(k - half + doublings)
}

/// `exp(x) - 1` for `x` from 0 to 50, without cancellation near zero.
fn exp_minus_one(x: Expr) -> Expr {
    let (k, rest) = reduced_exp(x, 0.0.into());
    power_of_two(k).mul_add(rest, power_of_two(k) - 1.0)
}

/// The logarithm of a positive finite number, as a head and a small tail.
fn split_log(x: Expr) -> (Expr, Expr) {
    let subnormal = x.lt(f64::MIN_POSITIVE);
    let bits = subnormal.select(x * 2f64.powi(54), x).bitcast() + Expr::u64(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let exponent = (bits >> 52).word_to_float() - subnormal.select(1077.0, 1023.0);
    let mantissa = ((bits & Expr::u64((1 << 52) - 1)) + Expr::u64(FRAC_1_SQRT_2.to_bits())).bitcast();

    // log(m) = 2 atanh(s) with s = (m - 1) / (m + 1).
    let (f, inverse) = (mantissa - 1.0, 1.0 / (mantissa + 1.0));
    let s = f * inverse;
    let s_error = (-s).mul_add(f, s.mul_add(-2.0, f)) * inverse;
    let series = polynomial(s.square(), (1..=11).map(|n| 2.0 / f64::from(2 * n + 1)));
    let head = exponent.mul_add(LN_2, s + s);
    let scaled = exponent * LN_2;
    let rounding = ((scaled - head) + (s + s)) + exponent.mul_add(LN_2, -scaled);
    (head, exponent.mul_add(LN_2_TAIL, s_error.mul_add(2.0, series.mul_add(s * s.square(), rounding))))
}

/// The number of which `value` is the mantissa, if [`split_log`] has made it from that number's bits.
pub(super) fn whose_mantissa(value: Expr) -> Option<Expr> {
    let steps = [Op::Bitcast, Op::Add, Op::And, Op::Add, Op::Bitcast];
    steps.into_iter().try_fold(value, |node, op| (node.op() == op).then(|| node.operands()[0]))
}

/// `regular` where `x` is positive and finite, and else the logarithm's special value.
fn log_or_special(x: Expr, regular: Expr) -> Expr {
    let special = x.equals(0.0).select(f64::NEG_INFINITY, x.lt(0.0).select(f64::NAN, x));
    (x.gt(0.0) & x.lt(f64::INFINITY)).select(regular, special)
}

impl Expr {
    /// Applies a function in f64 and rounds the result to this value's precision.
    pub(super) fn in_f64(self, function: impl FnOnce(Expr) -> Expr) -> Self {
        function(self.cast(Type::F64)).cast(self.ty())
    }

    /// `e` to the power of the value.
    pub fn exp(self) -> Self {
        self.in_f64(|x| scaled_exp(x, 0.0.into(), 0.0))
    }

    /// The natural logarithm.
    pub fn ln(self) -> Self {
        self.in_f64(|x| {
            let (head, tail) = split_log(x);
            log_or_special(x, head + tail)
        })
    }

    /// A whole power, by repeated multiplication.
    pub fn powi(self, exponent: i32) -> Self {
        let count = exponent.unsigned_abs();
        let one = Expr::from(1.0).cast(self.ty());
        let power = (0..u32::BITS - count.leading_zeros())
            .rev()
            .fold(one, |power, bit| if count >> bit & 1 == 1 { power.square() * self } else { power.square() });
        if exponent < 0 { 1.0 / power } else { power }
    }

    /// Any power. A negative base needs a whole exponent, and gives NaN otherwise.
    pub fn powf(self, exponent: impl Into<Expr>) -> Self {
        let exponent = exponent.into();
        match exponent.as_constant() {
            Some(0.5) => return self.sqrt(),
            Some(n) if n.fract() == 0.0 && n.abs() <= 22.0 => return self.powi(n as i32),
            _ => {}
        }
        let ty = if exponent.ty() == Type::F32 { Type::F32 } else { self.ty() };
        let (x, y) = (self.cast(Type::F64), exponent.cast(Type::F64));
        let (head, tail) = split_log(x.abs());
        let log = log_or_special(x.abs(), head + tail);
        let product = y * log;
        let product_tail = y.mul_add((head - log) + tail, y.mul_add(log, -product));
        let size = scaled_exp(product, product.abs().lt(800.0).select(product_tail, 0.0), 0.0);
        let is_whole = |number: Expr| number.floor().equals(number);
        let of_negative = is_whole(y).select(is_whole(y * 0.5).select(size, -size), f64::NAN);
        (y.equals(0.0) | x.equals(1.0)).select(1.0, x.lt(0.0).select(of_negative, size)).cast(ty)
    }

    /// The hyperbolic sine.
    pub fn sinh(self) -> Self {
        self.in_f64(|x| {
            let grown = exp_minus_one(Expr::from(40.0).min(x.abs()));
            let size =
                x.abs().lt(40.0).select(0.5 * (grown + grown / (grown + 1.0)), scaled_exp(x.abs(), 0.0.into(), -1.0));
            x.lt(0.0).select(-size, size)
        })
    }

    /// The hyperbolic cosine.
    pub fn cosh(self) -> Self {
        self.in_f64(|x| {
            let half = scaled_exp(x.abs(), 0.0.into(), -1.0);
            half + 0.25 / half
        })
    }

    /// The hyperbolic tangent.
    pub fn tanh(self) -> Self {
        self.in_f64(|x| {
            let grown = exp_minus_one(Expr::from(40.0).min(2.0 * x.abs()));
            let size = grown / (grown + 2.0);
            x.lt(0.0).select(-size, size)
        })
    }
}
