//! Rust's operators on expressions.

use std::iter::{Product, Sum};
use std::ops;

use super::{Expr, Op, Type};

macro_rules! binary {
    ($trait:ident $method:ident $assign_trait:ident $assign:ident, $op:expr, $allowed:expr) => {
        impl<T: Into<Expr>> ops::$trait<T> for Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.binary($op, other.into(), $allowed)
            }
        }

        impl<T: Into<Expr>> ops::$assign_trait<T> for Expr {
            fn $assign(&mut self, other: T) {
                *self = ops::$trait::$method(*self, other);
            }
        }
    };
}

binary!(Add add AddAssign add_assign, Op::Add, |ty| ty != Type::Mask);
binary!(Sub sub SubAssign sub_assign, Op::Sub, |ty| ty != Type::Mask);
binary!(Mul mul MulAssign mul_assign, Op::Mul, |ty| ty != Type::Mask);
binary!(Div div DivAssign div_assign, Op::Div, Type::is_float);
binary!(BitAnd bitand BitAndAssign bitand_assign, Op::And, |ty| !ty.is_float());
binary!(BitOr bitor BitOrAssign bitor_assign, Op::Or, |ty| !ty.is_float());
binary!(BitXor bitxor BitXorAssign bitxor_assign, Op::Xor, |ty| !ty.is_float());

macro_rules! number_on_the_left {
    ($($trait:ident $method:ident),*) => {$(
        impl ops::$trait<Expr> for f64 {
            type Output = Expr;

            fn $method(self, other: Expr) -> Expr {
                ops::$trait::$method(Expr::from(self), other)
            }
        }
    )*};
}

number_on_the_left!(Add add, Sub sub, Mul mul, Div div);

impl ops::Neg for Expr {
    type Output = Expr;

    fn neg(self) -> Expr {
        self.unary(Op::Neg, Type::is_float)
    }
}

impl ops::Not for Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        self.unary(Op::Not, |ty| !ty.is_float())
    }
}

impl Expr {
    fn shift(self, op: Op, bits: u32) -> Expr {
        assert!(bits < if self.ty() == Type::U32 { 32 } else { 64 }, "cannot shift {:?} by {bits} bits", self.ty());
        self.unary(op, Type::is_word)
    }
}

impl ops::Shl<u32> for Expr {
    type Output = Expr;

    fn shl(self, bits: u32) -> Expr {
        self.shift(Op::ShiftLeft(bits), bits)
    }
}

impl ops::Shr<u32> for Expr {
    type Output = Expr;

    fn shr(self, bits: u32) -> Expr {
        self.shift(Op::ShiftRight(bits), bits)
    }
}

impl Sum for Expr {
    fn sum<I: Iterator<Item = Expr>>(terms: I) -> Expr {
        terms.reduce(ops::Add::add).unwrap_or(0.0.into())
    }
}

impl Product for Expr {
    fn product<I: Iterator<Item = Expr>>(factors: I) -> Expr {
        factors.reduce(ops::Mul::mul).unwrap_or(1.0.into())
    }
}
