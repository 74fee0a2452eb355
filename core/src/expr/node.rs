//! The nodes of the graph, and the table that interns them.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};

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

/// What a node computes. [`apply`](super::apply) gives each operation its meaning.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The bits of a value.
    Constant(u64),
    Param(Param),
    /// The cell's global index plus `offset`, as an f64.
    Index {
        axis: usize,
        offset: i32,
    },
    Load {
        field: Field,
        component: usize,
        offset: Offset,
    },
    Read {
        stage: Stage,
        component: usize,
        offset: Offset,
    },
    /// A value that a backend has computed ahead, by its number. No program holds one.
    Hoisted(usize),
    Neg,
    Abs,
    Sqrt,
    /// In f64 only, and defined only for ordinary numbers.
    SqrtInRange,
    /// Likewise.
    RecipInRange,
    Floor,
    Not,
    /// Between the two floats, or between the two words.
    Cast,
    /// Between a float and the word of its size.
    Bitcast,
    ShiftLeft(u32),
    ShiftRight(u32),
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    And,
    Or,
    Xor,
    Less,
    LessEqual,
    Equal,
    Fma,
    Select,
    /// A select whose sides may be skipped. The results of one guard share a tag and a condition.
    When(u64),
    /// An f64 in the row that a `U64` gives, or in row 0 if there is none. It varies only as that word does.
    LookUp {
        table: Table,
        column: usize,
    },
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

pub(super) struct Node {
    pub op: Op,
    pub ty: Type,
    pub operands: Box<[Expr]>,
    pub variation: Variation,
    /// Depends on the structure alone, so that nothing generated depends on what was recorded earlier.
    pub fingerprint: u64,
}

type Key = (Op, Type, [Option<Expr>; 3]);

/// Nodes live as long as the process, which is what lets an [`Expr`] be copied like a number.
static NODES: LazyLock<Mutex<FxHashMap<Key, Expr>>> = LazyLock::new(Mutex::default);

impl Expr {
    /// The node with exactly this operation and these operands, not simplified.
    #[doc(hidden)]
    pub fn exact(op: Op, ty: Type, operands: &[Expr]) -> Self {
        let key = (op, ty, std::array::from_fn(|slot| operands.get(slot).copied()));
        *NODES.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert_with(|| {
            let own = match op {
                Op::Index { axis, .. } => 1 << axis,
                Op::Load { .. } | Op::Read { .. } | Op::Hoisted(_) => Variation::MEMORY,
                _ => 0,
            };
            let variation = Variation(operands.iter().fold(own, |set, operand| set | operand.0.variation.0));
            let fingerprint = FxBuildHasher.hash_one((op, ty, operands));
            Expr(Box::leak(Box::new(Node { op, ty, operands: operands.into(), variation, fingerprint })))
        })
    }

    /// The type of the value.
    pub fn ty(self) -> Type {
        self.0.ty
    }

    #[doc(hidden)]
    pub fn op(self) -> Op {
        self.0.op
    }

    #[doc(hidden)]
    pub fn operands(self) -> &'static [Expr] {
        &self.0.operands
    }

    #[doc(hidden)]
    pub fn variation(self) -> Variation {
        self.0.variation
    }
}

/// Two expressions are equal if they are the same computation. [`Expr::equals`] compares their values.
impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Expr {}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.fingerprint);
    }
}

impl std::fmt::Debug for Expr {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // A shared graph can be exponentially long when written out, so only the root is shown.
        write!(f, "Expr({:?} {:?} #{:x})", self.ty(), self.op(), self.0.fingerprint)
    }
}
