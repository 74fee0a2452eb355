//! Values that record how they are computed.
//!
//! ```
//! use sim_core::Expr;
//!
//! let x = Expr::index(0);
//! assert_eq!((x + 1.0) * 2.0, (x + 1.0) * 2.0); // repeats are shared
//! assert_eq!(Expr::from(9.0).sqrt().as_constant(), Some(3.0)); // constants fold
//! ```
//!
//! Numbers, time and coordinates are f64. Where one meets an f32 value it is rounded to f32, once. Any other mix of
//! types is a mistake in the model, and panics.

mod error_function;
mod exponential;
mod fuse;
mod in_range;
mod meaning;
mod node;
mod operators;
pub(crate) mod pool;
mod simplify;
mod table;
mod tangent;
mod trigonometry;
mod walk;

use std::hash::BuildHasher;

pub(crate) use fuse::fuse_products;
pub use meaning::apply;
#[doc(hidden)]
pub use node::Variation;
pub use node::{Op, Operands, Type};
#[doc(hidden)]
pub use pool::Scope;
pub use pool::scoped;
use simplify::record;
pub use table::Table;
#[doc(hidden)]
pub use tangent::Tangent;
#[doc(hidden)]
pub use walk::Rewriter;
pub use walk::post_order;

/// A value in each cell of the grid: a number, a word or a mask.
///
/// Two expressions are equal if they are the same computation. [`Expr::equals`] compares their values.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Expr(pool::Handle<node::Node>);

/// An f64 that is the same in every cell and may change between launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Param(pub(crate) usize);

impl Param {
    /// The number of the step being taken, from 0.
    pub const STEP: Param = Param(0);
    /// The time at which the kernel is evaluated.
    pub const TIME: Param = Param(1);
    /// The length of the step.
    pub const DT: Param = Param(2);
    pub(crate) const BUILT_IN: usize = 3;

    /// Its value in a kernel.
    pub fn expr(self) -> Expr {
        Expr::exact(Op::Param(self), Type::F64, &[])
    }

    /// Its position among the parameters of its program.
    pub fn index(self) -> usize {
        self.0
    }
}

/// Adding this to a number below 2^51 in size rounds it to an integer, and leaves that in the low bits.
pub(crate) const ROUNDING_SHIFT: f64 = 6_755_399_441_055_744.0;

/// A guard: `expensive` where the condition holds, and `otherwise` elsewhere.
///
/// It means the same as [`Expr::select`], but the generated code skips a side that no cell nearby needs.
pub fn when(condition: Expr, expensive: &[Expr], otherwise: &[Expr]) -> Vec<Expr> {
    assert_eq!(expensive.len(), otherwise.len(), "both sides of a guard need the same number of values");
    let tag = rustc_hash::FxBuildHasher.hash_one((expensive, otherwise));
    expensive.iter().zip(otherwise).map(|(&a, &b)| condition.choose(Op::When(tag), a, b)).collect()
}

impl Expr {
    /// The global index of the current cell along an axis, as an f64. Ghost cells continue the count.
    pub fn index(axis: usize) -> Self {
        assert!(axis < 3, "there is no axis {axis}");
        Self::exact(Op::Index { axis, offset: 0 }, Type::F64, &[])
    }

    /// A constant `U32`.
    pub fn u32(value: u32) -> Self {
        Self::from_parts(value.into(), Type::U32)
    }

    /// A constant `U64`.
    pub fn u64(value: u64) -> Self {
        Self::from_parts(value, Type::U64)
    }

    fn from_parts(bits: u64, ty: Type) -> Self {
        Self::exact(Op::Constant(bits), ty, &[])
    }

    /// The bits of a constant of any type. A mask is 0 or 1.
    pub fn constant_bits(self) -> Option<u64> {
        if let Op::Constant(bits) = self.op() { Some(bits) } else { None }
    }

    /// The value of a constant number.
    pub fn as_constant(self) -> Option<f64> {
        let bits = self.constant_bits()?;
        match self.ty() {
            Type::F32 => Some(f32::from_bits(bits as u32).into()),
            Type::F64 => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// Converts a number to another precision, or a word to another width, dropping its high bits.
    pub fn cast(self, ty: impl Into<Type>) -> Self {
        let (from, to) = (self.ty(), ty.into());
        if from == to {
            return self;
        }
        assert!(from.is_float() && to.is_float() || from.is_word() && to.is_word(), "cannot cast {from:?} to {to:?}");
        record(Op::Cast, to, &[self])
    }

    /// The nearest integer, as a `U64` in two's complement. The number must be below 2^51 in size.
    pub fn round_to_word(self) -> Self {
        (self.cast(Type::F64) + ROUNDING_SHIFT).to_bits() - Self::u64(ROUNDING_SHIFT.to_bits())
    }

    /// The value of a word below 2^51, as an f64.
    pub fn word_to_float(self) -> Self {
        (self.cast(Type::U64) + Self::u64(ROUNDING_SHIFT.to_bits())).bitcast() - ROUNDING_SHIFT
    }

    /// The bits of a number. Every NaN gives the same ones.
    pub fn to_bits(self) -> Self {
        self.equals(self).select(self, f64::NAN).bitcast()
    }

    /// The number with the bits of this word.
    pub fn bits_to_float(self) -> Self {
        self.expect(Type::is_word).bitcast()
    }

    /// Shows the payload of a NaN, so callers must keep that from their results.
    pub(crate) fn bitcast(self) -> Self {
        let ty = match self.ty() {
            Type::F32 => Type::U32,
            Type::F64 => Type::U64,
            Type::U32 => Type::F32,
            Type::U64 => Type::F64,
            Type::Mask => panic!("a mask has no bits"),
        };
        record(Op::Bitcast, ty, &[self])
    }

    /// The absolute value.
    pub fn abs(self) -> Self {
        self.unary(Op::Abs, Type::is_float)
    }

    /// The correctly rounded square root.
    pub fn sqrt(self) -> Self {
        self.unary(Op::Sqrt, Type::is_float)
    }

    /// The greatest integer that is not above the value.
    pub fn floor(self) -> Self {
        self.unary(Op::Floor, Type::is_float)
    }

    /// The value times itself.
    pub fn square(self) -> Self {
        self * self
    }

    /// `self` if it is less, else `other`: so `other` if they are equal or either is NaN.
    pub fn min(self, other: impl Into<Expr>) -> Self {
        self.binary(Op::Min, other.into(), Type::is_float)
    }

    /// `self` if it is greater, else `other`: so `other` if they are equal or either is NaN.
    pub fn max(self, other: impl Into<Expr>) -> Self {
        self.binary(Op::Max, other.into(), Type::is_float)
    }

    /// `self * factor + addend`, rounded once. A product that is used only by one sum is fused without asking.
    pub fn mul_add(self, factor: impl Into<Expr>, addend: impl Into<Expr>) -> Self {
        let operands = alike([self.expect(Type::is_float), factor.into(), addend.into()]);
        record(Op::Fma, operands[0].ty(), &operands)
    }

    /// The mask `self < other`.
    pub fn lt(self, other: impl Into<Expr>) -> Self {
        self.compare(Op::Less, other.into())
    }

    /// The mask `self <= other`.
    pub fn le(self, other: impl Into<Expr>) -> Self {
        self.compare(Op::LessEqual, other.into())
    }

    /// The mask `self > other`.
    pub fn gt(self, other: impl Into<Expr>) -> Self {
        other.into().lt(self)
    }

    /// The mask `self >= other`.
    pub fn ge(self, other: impl Into<Expr>) -> Self {
        other.into().le(self)
    }

    /// The mask `self == other`.
    pub fn equals(self, other: impl Into<Expr>) -> Self {
        self.compare(Op::Equal, other.into())
    }

    /// The mask of values that are neither infinite nor NaN.
    pub fn is_finite(self) -> Self {
        self.abs().lt(f64::INFINITY)
    }

    /// The mask that holds where all of `masks` do.
    pub fn all(masks: impl IntoIterator<Item = Expr>) -> Self {
        in_pairs(masks.into_iter().collect(), std::ops::BitAnd::bitand).unwrap_or(true.into())
    }

    /// The mask that holds where any of `masks` does.
    pub fn any(masks: impl IntoIterator<Item = Expr>) -> Self {
        in_pairs(masks.into_iter().collect(), std::ops::BitOr::bitor).unwrap_or(false.into())
    }

    /// The sum of the products of two lists.
    pub fn dot(a: &[Expr], b: &[Expr]) -> Self {
        assert_eq!(a.len(), b.len(), "a dot product needs lists of one length");
        a.iter().zip(b).map(|(&a, &b)| a * b).sum()
    }

    /// `then` where this mask holds, and `otherwise` elsewhere. Both are computed; [`when`] can skip one.
    pub fn select(self, then: impl Into<Expr>, otherwise: impl Into<Expr>) -> Self {
        self.choose(Op::Select, then.into(), otherwise.into())
    }

    fn choose(self, op: Op, then: Expr, otherwise: Expr) -> Self {
        let (condition, [then, otherwise]) = (self.expect(|ty| ty == Type::Mask), alike([then, otherwise]));
        if then.ty() == Type::Mask {
            return (condition & then) | (!condition & otherwise);
        }
        record(op, then.ty(), &[condition, then, otherwise])
    }

    fn compare(self, op: Op, other: Expr) -> Self {
        record(op, Type::Mask, &alike([self.expect(|ty| ty != Type::Mask), other]))
    }

    fn unary(self, op: Op, allowed: fn(Type) -> bool) -> Self {
        record(op, self.ty(), &[self.expect(allowed)])
    }

    fn binary(self, op: Op, other: Expr, allowed: fn(Type) -> bool) -> Self {
        let operands = alike([self.expect(allowed), other]);
        record(op, operands[0].ty(), &operands)
    }

    fn expect(self, allowed: fn(Type) -> bool) -> Self {
        assert!(allowed(self.ty()), "this operation is not defined on {:?}", self.ty());
        self
    }
}

/// Combines values as a balanced tree, so that no long chain of them waits on each other.
fn in_pairs(mut values: Vec<Expr>, combine: fn(Expr, Expr) -> Expr) -> Option<Expr> {
    while values.len() > 1 {
        values = values.chunks(2).filter_map(|pair| pair.iter().copied().reduce(combine)).collect();
    }
    values.pop()
}

/// Brings operands to one type, rounding f64 where it meets f32.
fn alike<const N: usize>(operands: [Expr; N]) -> [Expr; N] {
    let ty = if operands.iter().any(|operand| operand.ty() == Type::F32) { Type::F32 } else { operands[0].ty() };
    operands.map(|operand| {
        assert!(
            operand.ty() == ty || operand.ty().is_float() && ty.is_float(),
            "cannot mix {ty:?} and {:?}",
            operand.ty()
        );
        operand.cast(ty)
    })
}

impl From<f64> for Expr {
    fn from(value: f64) -> Self {
        Self::from_parts(value.to_bits(), Type::F64)
    }
}

impl From<bool> for Expr {
    fn from(value: bool) -> Self {
        Self::from_parts(value.into(), Type::Mask)
    }
}

impl From<Param> for Expr {
    fn from(param: Param) -> Self {
        param.expr()
    }
}
