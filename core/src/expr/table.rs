//! Constant arrays that kernels read at a computed row.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Expr, Op, Type, record};

/// Columns of f64 numbers that never change. They reach a device as data, and are no part of the generated source.
///
/// ```
/// use sim_core::{Expr, Table};
///
/// let table = Table::new(&[vec![10.0, 20.0, 30.0], vec![1.0, 2.0, 3.0]]);
/// assert_eq!(table.look_up(Expr::from(2.0), 0).as_constant(), Some(30.0));
/// assert_eq!(table.look_up(Expr::from(7.0), 1).as_constant(), Some(1.0));
/// ```
#[derive(Clone, Copy)]
pub struct Table(&'static Contents);

#[derive(PartialEq, Eq, Hash)]
struct Contents {
    fingerprint: u64,
    rows: usize,
    /// The bits of one column after another.
    words: Box<[u64]>,
}

/// Equal tables are one table, as equal expressions are.
static TABLES: LazyLock<Mutex<FxHashSet<&'static Contents>>> = LazyLock::new(Mutex::default);

impl Table {
    /// A table of these columns.
    ///
    /// # Panics
    ///
    /// If it would be empty, or the columns differ in length.
    pub fn new(columns: &[Vec<f64>]) -> Self {
        let rows = columns.first().map_or(0, Vec::len);
        assert!(rows > 0 && columns.iter().all(|column| column.len() == rows), "a table needs columns of one length");
        let words: Box<[u64]> = columns.iter().flatten().map(|value| value.to_bits()).collect();
        let contents = Contents { fingerprint: FxBuildHasher.hash_one((rows, &words)), rows, words };
        let mut tables = TABLES.lock().unwrap_or_else(PoisonError::into_inner);
        let interned = tables.get(&contents).copied().unwrap_or_else(|| Box::leak(Box::new(contents)));
        tables.insert(interned);
        Self(interned)
    }

    /// The length of each column.
    pub fn rows(self) -> usize {
        self.0.rows
    }

    /// The f64 that a column has in the row that a number gives, counted from 0. A number that is no row reads row 0.
    ///
    /// # Panics
    ///
    /// If there is no such column.
    pub fn look_up(self, row: Expr, column: usize) -> Expr {
        assert!(column < self.0.words.len() / self.rows(), "the table has no column {column}");
        let row = row.cast(Type::F64);
        let is_row = row.floor().equals(row) & row.ge(0.0) & row.lt(self.rows() as f64);
        record(Op::LookUp { table: self, column }, Type::F64, &[is_row.select(row, 0.0).round_to_word()])
    }

    /// The same on the host.
    pub fn get(self, row: usize, column: usize) -> f64 {
        f64::from_bits(self.word(row as u64, column))
    }

    /// The bits of one column after another.
    #[doc(hidden)]
    pub fn words(self) -> &'static [u64] {
        &self.0.words
    }

    /// The meaning of [`Op::LookUp`].
    pub(super) fn word(self, row: u64, column: usize) -> u64 {
        self.0.words[column * self.rows() + if row < self.rows() as u64 { row as usize } else { 0 }]
    }
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Table {}

impl Hash for Table {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.fingerprint);
    }
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Table(#{:x})", self.0.fingerprint)
    }
}
