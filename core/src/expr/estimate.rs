//! Reciprocals without a division: a guess from the bits, refined by fused multiply-adds.
//!
//! A GPU divides in software, with a branch that keeps it from overlapping one division with the next. These have no
//! branch, and give the same bits everywhere.

use super::{Expr, Type};

impl Expr {
    /// `1 / self` to about one unit in the last place, for sizes from 1e-300 to 1e300 (1e-37 to 1e37 in f32).
    ///
    /// NaN and infinity give NaN. Any other value outside that range, zero included, gives a meaningless number.
    pub fn recip_in_range(self) -> Self {
        // The guess is within 5.1%. A cubic step cubes the error, and Newton's squares it.
        let (magic, cubic_steps) = match self.ty() {
            Type::F32 => (Self::u32(0x7EF3_11C7), 1),
            _ => (Self::u64(0x7FDE_6238_22FC_16E6), 2),
        };
        let mut estimate = (magic - self.bitcast()).bitcast();
        for _ in 0..cubic_steps {
            let error = (-self).mul_add(estimate, 1.0);
            estimate = estimate.mul_add(error.mul_add(error, error), estimate);
        }
        estimate.mul_add((-self).mul_add(estimate, 1.0), estimate)
    }

    /// `1 / sqrt(self)` to about one unit in the last place, for positive normal numbers.
    ///
    /// Zero gives a finite number, so `x * x.rsqrt_in_range()` is a square root that also holds there. NaN gives NaN,
    /// and a negative value a meaningless result.
    pub fn rsqrt_in_range(self) -> Self {
        // The guess is within 3.5%.
        let (magic, cubic_steps) = match self.ty() {
            Type::F32 => (Self::u32(0x5F37_5A86), 1),
            _ => (Self::u64(0x5FE6_EB50_C7B5_37A9), 2),
        };
        let error = |estimate: Expr| (-(self * estimate)).mul_add(estimate, 1.0);
        let mut estimate = (magic - (self.bitcast() >> 1)).bitcast();
        for _ in 0..cubic_steps {
            let error = error(estimate);
            estimate = (estimate * error).mul_add(error.mul_add(0.375, 0.5), estimate);
        }
        (estimate * 0.5).mul_add(error(estimate), estimate)
    }
}
