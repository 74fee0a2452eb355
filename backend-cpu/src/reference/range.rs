//! Checking the operands of `recip_in_range` and `sqrt_in_range`.
//!
//! Both sides of a guard are evaluated here, so an operand outside the range is wrong only if its result is used. It
//! gives a NaN with a mark, which arithmetic hands on and a selection can drop. Stores and checks then show it.

use sim_core::Expr;
use sim_core::expr::{Op, Type, apply};

const MARKED_NAN: u64 = 0x7ffc_0de0_0000_0000;

pub(super) fn checked(op: Op, bits: u64) -> u64 {
    let operand = f64::from_bits(bits);
    let is_nan_everywhere = operand.is_nan() || (op == Op::SqrtInRange && operand < 0.0);
    if is_nan_everywhere || (Expr::LEAST_IN_RANGE..=Expr::MOST_IN_RANGE).contains(&operand.abs()) {
        apply(op, Type::F64, [bits; 3])
    } else {
        MARKED_NAN
    }
}

pub(super) fn is_marked(bits: u64) -> bool {
    f64::from_bits(bits).abs().to_bits() == MARKED_NAN
}
