//! A row's entries, rounded so that several share a number of a field. None of them is negative.
//!
//! Each keeps the whole exponent of an f64, so any units will do. The cycle is then exactly that of a matrix whose
//! entries differ by at most 0.05%, which serves as well, and takes less memory and less of its bandwidth.

use sim_core::Expr;

/// Three entries have 11 bits of exponent and 10 of fraction each.
const MOST_PER_WORD: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Packing {
    entries: usize,
    per_word: usize,
}

impl Packing {
    /// One that rounds nothing.
    pub fn exact(entries: usize) -> Self {
        Self { entries, per_word: 1 }
    }

    /// One with the fewest words.
    pub fn tight(entries: usize) -> Self {
        Self { entries, per_word: entries.div_ceil(entries.div_ceil(MOST_PER_WORD)) }
    }

    pub fn words(self) -> usize {
        self.entries.div_ceil(self.per_word)
    }

    /// The first entry of a word lies where its own exponent does, so the word is never a NaN.
    pub fn pack(self, entries: &[Expr]) -> Vec<Expr> {
        let half = Expr::u64((1 << (63 - self.width())) / 2);
        let placed = |(slot, entry): (u32, &Expr)| ((entry.to_bits() + half) & self.mask()) >> (slot * self.width());
        let word = |entries| (0..).zip(entries).map(placed).fold(Expr::u64(0), |word, part| word | part);
        entries.chunks(self.per_word).map(word).map(Expr::bits_to_float).collect()
    }

    pub fn unpack(self, words: &[Expr]) -> Vec<Expr> {
        let entry = |number: usize| {
            let (word, slot) = (words[number / self.per_word], (number % self.per_word) as u32);
            ((word.to_bits() << (slot * self.width())) & self.mask()).bits_to_float()
        };
        (0..self.entries).map(entry).collect()
    }

    fn width(self) -> u32 {
        63 / self.per_word as u32
    }

    /// The bits of an f64 that are kept.
    fn mask(self) -> Expr {
        Expr::u64(((1 << self.width()) - 1) << (63 - self.width()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_of_any_size_come_back_rounded_once_and_zero_stays_zero() {
        let entries = [8.85e-290, 0.0, 1.999_999_9e280, 1.0 / 3.0];
        for (packing, within) in [(Packing::exact(4), 0.0), (Packing::tight(4), 5e-7), (Packing::tight(3), 5e-4)] {
            let given: Vec<_> = entries[..packing.entries].iter().map(|&entry| Expr::from(entry)).collect();
            let rounded = packing.unpack(&packing.pack(&given));
            for (found, entry) in rounded.iter().map(|found| found.as_constant().expect("it folds")).zip(entries) {
                assert!((found - entry).abs() <= within * entry, "{entry:e} came back as {found:e}");
            }
            assert!(packing.unpack(&packing.pack(&rounded)) == rounded);
        }
    }
}
