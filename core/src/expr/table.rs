//! Constant arrays that kernels read at a computed row.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use super::pool::{Handle, List, Pool};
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
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Table(Handle<Columns>);

/// The length of a column, and the bits of one after another.
type Columns = List<usize, u64>;

pub(super) static TABLES: Pool<Columns> = Pool::new();

impl Table {
    /// A table of these columns.
    ///
    /// # Panics
    ///
    /// If it would be empty, or the columns differ in length.
    pub fn new(columns: &[Vec<f64>]) -> Self {
        let rows = columns.first().map_or(0, Vec::len);
        assert!(rows > 0 && columns.iter().all(|column| column.len() == rows), "a table needs columns of one length");
        let words: Vec<u64> = columns.iter().flatten().map(|value| value.to_bits()).collect();
        Self(TABLES.intern_list(FxBuildHasher.hash_one((rows, &words)), rows, &words))
    }

    /// The length of each column.
    pub fn rows(self) -> usize {
        self.0.with_list(|rows, _| rows)
    }

    /// The f64 that a column has in the row that a number gives, counted from 0. A number that is no row reads row 0.
    ///
    /// # Panics
    ///
    /// If there is no such column.
    pub fn look_up(self, row: Expr, column: usize) -> Expr {
        assert!(column < self.words().len() / self.rows(), "the table has no column {column}");
        let row = row.cast(Type::F64);
        let is_row = row.floor().equals(row) & row.ge(0.0) & row.lt(self.rows() as f64);
        record(Op::LookUp { table: self, column }, Type::F64, &[is_row.select(row, 0.0).round_to_word()])
    }

    /// The same on the host.
    pub fn get(self, row: usize, column: usize) -> f64 {
        f64::from_bits(self.word(row as u64, column))
    }

    /// The bits of one column after another.
    pub fn words(self) -> Arc<[u64]> {
        self.0.with_list(|_, words| words.clone())
    }

    /// The meaning of [`Op::LookUp`].
    pub(super) fn word(self, row: u64, column: usize) -> u64 {
        self.0.with_list(|rows, words| words[column * rows + if row < rows as u64 { row as usize } else { 0 }])
    }
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Table(#{:x})", self.0.fingerprint())
    }
}
