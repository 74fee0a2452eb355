//! Reciprocals and roots of numbers that are known to be ordinary.
//!
//! A GPU divides in software, with a branch for zeros, subnormals and infinities that keeps it from overlapping one
//! division with the next. These leave out the branch.

use super::{Expr, Op, Type};

impl Expr {
    /// Adding this brings zero into the range of [`Expr::sqrt_in_range`].
    pub const LEAST_IN_RANGE: f64 = 1e-290;
    /// The other end of that range.
    #[doc(hidden)]
    pub const MOST_IN_RANGE: f64 = 1e300;

    /// `1 / self`, correctly rounded, for sizes from 1e-290 to 1e300, and quicker on a GPU.
    ///
    /// NaN gives NaN. What any other value outside that range gives, zero included, depends on the backend, and
    /// `reference` fails if the result is used.
    pub fn recip_in_range(self) -> Self {
        if self.ty() == Type::F64 { self.unary(Op::RecipInRange, Type::is_float) } else { 1.0 / self }
    }

    /// The square root, correctly rounded, for numbers from 1e-290 to 1e300, and quicker on a GPU.
    ///
    /// NaN and negative numbers give NaN. What any other value outside that range gives, zero included, depends on the
    /// backend, and `reference` fails if the result is used.
    pub fn sqrt_in_range(self) -> Self {
        self.unary(if self.ty() == Type::F64 { Op::SqrtInRange } else { Op::Sqrt }, Type::is_float)
    }
}
