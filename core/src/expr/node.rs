//! The nodes of the graph, each of which exists only once.

use std::hash::BuildHasher;
use std::ops::Deref;

use crossbeam_utils::atomic::AtomicCell;
use rustc_hash::FxBuildHasher;

use super::pool::{Contents, Pool};
use super::{Expr, Param, Table};
use crate::{Field, Offset, Precision, Stage};

/// The type of a node's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// A single-precision number.
    F32,
    /// A double-precision number.
    F64,
    /// A 32-bit word, with wrapping arithmetic.
    U32,
    /// A 64-bit word, with wrapping arithmetic.
    U64,
    /// True or false.
    Mask,
}

impl Type {
    /// Whether this is `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is `U32` or `U64`.
    pub fn is_word(self) -> bool {
        matches!(self, Self::U32 | Self::U64)
    }
}

impl From<Precision> for Type {
    fn from(precision: Precision) -> Self {
        if precision == Precision::F32 { Self::F32 } else { Self::F64 }
    }
}

/// What a node computes. [`apply`](super::apply) is the meaning of each operation that has operands.
///
/// Arithmetic is IEEE 754, correctly rounded and with subnormals. On words it wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// The bits of a value.
    Constant(u64),
    /// A number that comes with the launch.
    Param(Param),
    /// The cell's global index plus `offset`, as an f64.
    Index {
        /// 0 for x.
        axis: usize,
        /// What is added.
        offset: i32,
    },
    /// A value of a field.
    Load {
        /// One of the kernel's fields.
        field: Field,
        /// Which of its values.
        component: usize,
        /// Where, from the current cell.
        offset: Offset,
    },
    /// What one of a stage's [values](Stage::values) is in another cell.
    Read {
        /// The stage.
        stage: Stage,
        /// Which of its values.
        component: usize,
        /// Where, from the current cell.
        offset: Offset,
    },
    /// A value that the code generator has computed ahead, by its number. No program holds one.
    #[doc(hidden)]
    Hoisted(usize),
    /// `-a`.
    Neg,
    /// The absolute value.
    Abs,
    /// The square root.
    Sqrt,
    /// The same, in f64 only, and defined only for [ordinary numbers](Expr::sqrt_in_range).
    SqrtInRange,
    /// `1 / a`, likewise.
    RecipInRange,
    /// The greatest integer that is not above the value.
    Floor,
    /// The complement of a word or a mask.
    Not,
    /// Between the two floats, or between the two words.
    Cast,
    /// Between a float and the word of its size.
    Bitcast,
    /// `a << bits`.
    ShiftLeft(u32),
    /// `a >> bits`.
    ShiftRight(u32),
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`.
    Div,
    /// `a < b ? a : b`.
    Min,
    /// `a > b ? a : b`.
    Max,
    /// `a & b`.
    And,
    /// `a | b`.
    Or,
    /// `a ^ b`.
    Xor,
    /// `a < b`.
    Less,
    /// `a <= b`.
    LessEqual,
    /// `a == b`.
    Equal,
    /// `a * b + c`, rounded once. No other product may be fused.
    Fma,
    /// `a ? b : c`.
    Select,
    /// A select whose sides may be skipped. The results of one guard share a tag and a condition.
    When(u64),
    /// An f64 in the row that a `U64` gives, or in row 0 if there is none. It varies only as that word does.
    LookUp {
        /// The table.
        table: Table,
        /// Which of its columns.
        column: usize,
    },
}

/// The operands of a node, as a slice of at most three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operands(List);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum List {
    None,
    One([Expr; 1]),
    Two([Expr; 2]),
    Three([Expr; 3]),
}

impl Operands {
    fn of(operands: &[Expr]) -> Self {
        Self(match *operands {
            [] => List::None,
            [a] => List::One([a]),
            [a, b] => List::Two([a, b]),
            [a, b, c] => List::Three([a, b, c]),
            _ => panic!("no operation has {} operands", operands.len()),
        })
    }
}

impl Deref for Operands {
    type Target = [Expr];

    #[inline]
    fn deref(&self) -> &[Expr] {
        match &self.0 {
            List::None => &[],
            List::One(operands) => operands,
            List::Two(operands) => operands,
            List::Three(operands) => operands,
        }
    }
}

impl IntoIterator for Operands {
    type Item = Expr;
    type IntoIter = std::iter::Flatten<std::array::IntoIter<Option<Expr>, 3>>;

    fn into_iter(self) -> Self::IntoIter {
        [0, 1, 2].map(|slot| self.get(slot).copied()).into_iter().flatten()
    }
}

/// The set of things on which a value depends.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variation(u8);

impl Variation {
    const MEMORY: u8 = 0b1000;

    /// Whether the value may differ between cells along `axis`.
    pub fn along(self, axis: usize) -> bool {
        self.0 & (1 << axis | Self::MEMORY) != 0
    }

    pub fn reads_memory(self) -> bool {
        self.0 & Self::MEMORY != 0
    }

    pub fn is_uniform(self) -> bool {
        self.0 == 0
    }
}

/// Reading a cell takes no lock, which matters since the compiler's passes do little else.
pub(super) struct Node {
    op: AtomicCell<Op>,
    operands: AtomicCell<Operands>,
    ty: AtomicCell<Type>,
    variation: AtomicCell<Variation>,
}

impl Default for Node {
    fn default() -> Self {
        let (op, ty) = (Op::Constant(0).into(), Type::Mask.into());
        Self { op, operands: Operands(List::None).into(), ty, variation: Variation(0).into() }
    }
}

impl Contents for Node {}

pub(super) static NODES: Pool<Node> = Pool::new();

impl Expr {
    /// The node with exactly this operation and these operands, not simplified.
    #[doc(hidden)]
    pub fn exact(op: Op, ty: Type, operands: &[Expr]) -> Self {
        let (fingerprint, operands) = (FxBuildHasher.hash_one((op, ty, operands)), Operands::of(operands));
        let own = match op {
            Op::Index { axis, .. } => 1 << axis,
            Op::Load { .. } | Op::Read { .. } | Op::Hoisted(_) => Variation::MEMORY,
            _ => 0,
        };
        let variation = Variation(operands.iter().fold(own, |set, operand| set | operand.variation().0));
        let is_wanted = |node: &Node| (node.op.load(), node.ty.load(), node.operands.load()) == (op, ty, operands);
        Self(NODES.intern(fingerprint, is_wanted, |node| {
            node.op.store(op);
            node.operands.store(operands);
            node.ty.store(ty);
            node.variation.store(variation);
        }))
    }

    /// The type of the value.
    pub fn ty(self) -> Type {
        self.0.read(|node| node.ty.load())
    }

    /// The last operation in computing it.
    pub fn op(self) -> Op {
        self.0.read(|node| node.op.load())
    }

    /// What that operation is applied to.
    pub fn operands(self) -> Operands {
        self.0.read(|node| node.operands.load())
    }

    #[doc(hidden)]
    pub fn variation(self) -> Variation {
        self.0.read(|node| node.variation.load())
    }
}

impl std::fmt::Debug for Expr {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // A shared graph can be exponentially long when written out, so only the root is shown.
        write!(f, "Expr({:?} {:?} #{:x})", self.ty(), self.op(), self.0.fingerprint())
    }
}
