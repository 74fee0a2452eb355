//! Sums and extremes over the grid that do not depend on the order of their terms.
//!
//! Backends only add and compare 64-bit words. An extreme is the greatest of words that sort like the numbers. A sum
//! takes two passes: the first finds the largest term, and the second adds every term in fixed point, with 87 bits
//! below that one.

use super::ProgramBuilder;
use super::kernel::{KernelDefinition, Role};
use crate::backend::Fold;
use crate::expr::{ROUNDING_SHIFT, Type, fuse_products};
use crate::{Expr, Kernel, Param};

/// One number to get from all the cells. A NaN in any cell makes it NaN.
#[derive(Clone, Copy, Debug)]
pub enum Reduce {
    /// The sum, good to the last bit unless the terms cancel to less than about 1e-10 of the largest, times the
    /// number of cells.
    Sum(Expr),
    /// The least value.
    Min(Expr),
    /// The greatest value.
    Max(Expr),
}

/// A handle to several [`Reduce`]s that are computed together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reduction(pub(crate) usize);

/// Each of 2^40 cells can add this many bits to a signed word.
const DIGIT_BITS: i32 = 22;
const DIGITS: usize = 4;
const SIGN: u64 = 1 << 63;

#[derive(Clone)]
pub(crate) struct ReductionDefinition {
    items: Vec<Reduce>,
    pub extremes: Kernel,
    pub sums: Option<Kernel>,
    /// For each sum, the power of two that brings its largest term just below one digit.
    scales: Vec<Param>,
}

impl ReductionDefinition {
    /// Divides the items among kernels. The time to compile one grows much faster than the words that it folds.
    pub(super) fn groups(program: &mut ProgramBuilder, name: &str, items: &[Reduce]) -> Vec<Self> {
        const MOST_WORDS: usize = 48;
        let words = |item: &Reduce| if matches!(item, Reduce::Sum(_)) { DIGITS } else { 1 };
        let mut filled = items.first().map_or(0, words);
        let fits = |_: &Reduce, next: &Reduce| {
            let fits = filled + words(next) <= MOST_WORDS;
            filled = words(next) + if fits { filled } else { 0 };
            fits
        };
        let name = |group: usize| if group == 0 { name.into() } else { format!("{name}{}", group + 1) };
        items.chunk_by(fits).enumerate().map(|(group, items)| Self::new(program, &name(group), items)).collect()
    }

    fn new(program: &mut ProgramBuilder, name: &str, items: &[Reduce]) -> Self {
        let values: Vec<_> =
            items.iter().map(|(Reduce::Sum(x) | Reduce::Min(x) | Reduce::Max(x))| x.cast(Type::F64)).collect();
        let (mut keys, mut digits, mut scales) = (Vec::new(), Vec::new(), Vec::new());
        for (item, value) in items.iter().zip(fuse_products(&values)) {
            keys.push(sort_key(match item {
                Reduce::Sum(_) => value.abs(),
                Reduce::Min(_) => -value,
                Reduce::Max(_) => value,
            }));
            if let Reduce::Sum(_) = item {
                let scale = program.param();
                digits.extend(fixed_point(value * scale));
                scales.push(scale);
            }
        }
        let mut add = |name: String, fold, words: Vec<Expr>| {
            let folds = vec![fold; words.len()];
            program.add_kernel(KernelDefinition {
                folds,
                ..KernelDefinition::new(&name, Role::Auxiliary, Vec::new(), words)
            })
        };
        let extremes = add(format!("{name}_extremes"), Fold::Max, keys);
        let sums = (!digits.is_empty()).then(|| add(format!("{name}_sums"), Fold::Add, digits));
        Self { items: items.to_vec(), extremes, sums, scales }
    }

    /// The parameters of the second pass, from the result of the first.
    pub fn scales(&self, keys: &[u64]) -> Vec<(Param, f64)> {
        let sums = self.items.iter().zip(keys).filter(|(item, _)| matches!(item, Reduce::Sum(_)));
        self.scales.iter().zip(sums).map(|(&param, (_, &key))| (param, scale_for(from_key(key)))).collect()
    }

    /// The results, from both passes.
    pub fn results(&self, keys: &[u64], digits: &[u64]) -> Vec<f64> {
        let mut sums = digits.chunks(DIGITS);
        let result = |(item, &key)| match item {
            &Reduce::Min(_) => -from_key(key),
            Reduce::Max(_) => from_key(key),
            Reduce::Sum(_) => {
                let digits = sums.next().unwrap_or_default();
                let total = digits.iter().fold(0, |total, &digit| (total << DIGIT_BITS) + i128::from(digit as i64));
                let unit = 2f64.powi(-DIGIT_BITS * (DIGITS as i32 - 1));
                if key == 0 || from_key(key).is_finite() {
                    total as f64 * unit / scale_for(from_key(key))
                } else {
                    f64::NAN
                }
            }
        };
        self.items.iter().zip(keys).map(result).collect()
    }
}

/// A word that sorts as the number does, with NaN above everything. Zero stands for no cell at all.
fn sort_key(value: Expr) -> Expr {
    let bits = value.bitcast();
    let flipped = (bits >> 63).equals(Expr::u64(1)).select(!bits, bits | Expr::u64(SIGN));
    value.equals(value).select(flipped, Expr::u64(u64::MAX))
}

fn from_key(key: u64) -> f64 {
    f64::from_bits(if key & SIGN == 0 { !key } else { key ^ SIGN })
}

fn scale_for(largest: f64) -> f64 {
    let exponent = (largest.to_bits() >> 52 & 0x7ff) as i32 - 1022;
    f64::from_bits(((DIGIT_BITS - 1 - exponent).min(1023) + 1023).cast_unsigned() as u64 * (1 << 52))
}

/// The signed digits of a number, the units first. Every operation here is exact but for the last rounding.
fn fixed_point(mut rest: Expr) -> [Expr; DIGITS] {
    std::array::from_fn(|_| {
        let rounded = rest + ROUNDING_SHIFT;
        rest = (rest - (rounded - ROUNDING_SHIFT)) * 2f64.powi(DIGIT_BITS);
        rounded.bitcast() - Expr::u64(ROUNDING_SHIFT.to_bits())
    })
}
