//! The scalar operations and their meaning as `Expr`s. Constants fold through the same `Expr`s, so a value does not
//! depend on whether the host or a kernel computes it.

use sim_core::Expr;
use sim_core::expr::Type;

/// An operation on one value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each is named for its function")]
pub enum Unary {
    Negate,
    Not,
    Abs,
    Sign,
    Floor,
    Sqrt,
    Exp,
    Log,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Erf,
    Erfc,
    /// The value itself, but on a face the harmonic mean of the two cells' values.
    Harmonic,
}

/// An operation on two values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each is named for its function")]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Min,
    Max,
    Modulo,
    Atan2,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    And,
    Or,
}

/// A number from a number or a mask.
pub fn as_number(value: Expr) -> Expr {
    if value.ty() == Type::Mask { value.select(1.0, 0.0) } else { value }
}

/// A mask from a number or a mask.
pub fn as_mask(value: Expr) -> Expr {
    if value.ty() == Type::Mask { value } else { !value.equals(0.0) }
}

fn folded(value: Expr) -> f64 {
    as_number(value).as_constant().expect("operations on constants fold")
}

impl Unary {
    /// The result, which is a mask for a condition. The operand may be one too.
    pub fn apply(self, operand: Expr) -> Expr {
        let a = as_number(operand);
        match self {
            Self::Negate => -a,
            Self::Not => !as_mask(operand),
            Self::Abs => a.abs(),
            Self::Sign => a.gt(0.0).select(1.0, a.lt(0.0).select(-1.0, a)),
            Self::Floor => a.floor(),
            Self::Sqrt => a.sqrt(),
            Self::Exp => a.exp(),
            Self::Log => a.ln(),
            Self::Sin => a.sin(),
            Self::Cos => a.cos(),
            Self::Tan => a.tan(),
            Self::Asin => a.asin(),
            Self::Acos => a.acos(),
            Self::Atan => a.atan(),
            Self::Sinh => a.sinh(),
            Self::Cosh => a.cosh(),
            Self::Tanh => a.tanh(),
            Self::Erf => a.erf(),
            Self::Erfc => a.erfc(),
            Self::Harmonic => a,
        }
    }

    pub(super) fn fold(self, a: f64) -> f64 {
        folded(self.apply(a.into()))
    }
}

impl Binary {
    /// The result, which is a mask for a condition. The operands may be masks too.
    pub fn apply(self, left: Expr, right: Expr) -> Expr {
        let (a, b) = (as_number(left), as_number(right));
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Power => a.powf(b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            // A product with a constant zero is dropped, and the NaN of the quotient with it.
            Self::Modulo => b.equals(0.0).select(f64::NAN, a - b * (a / b).floor()),
            Self::Atan2 => a.atan2(b),
            Self::Less => a.lt(b),
            Self::LessOrEqual => a.le(b),
            Self::Greater => a.gt(b),
            Self::GreaterOrEqual => a.ge(b),
            Self::Equal => a.equals(b),
            Self::NotEqual => !a.equals(b),
            Self::And => as_mask(left) & as_mask(right),
            Self::Or => as_mask(left) | as_mask(right),
        }
    }

    pub(super) fn fold(self, a: f64, b: f64) -> f64 {
        folded(self.apply(a.into(), b.into()))
    }

    /// Whether it is one of `<`, `==` and their like.
    pub fn is_comparison(self) -> bool {
        use Binary::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
        matches!(self, Less | LessOrEqual | Greater | GreaterOrEqual | Equal | NotEqual)
    }
}
