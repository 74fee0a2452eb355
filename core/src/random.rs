//! Random numbers that depend only on a counter and a key, and so not on threads, blocks or ranks.
//!
//! The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, SC11).

use crate::Expr;
use crate::expr::Type;

const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

fn round_keys(key: [u32; 2]) -> impl Iterator<Item = [u32; 2]> {
    (0..10).map(move |round| [0, 1].map(|half| key[half].wrapping_add(KEY_STEPS[half].wrapping_mul(round))))
}

/// Four random words, on the host.
pub fn philox(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    round_keys(key).fold(counter, |x, key| {
        let (a, b) = (u64::from(x[0]) * MULTIPLIERS[0], u64::from(x[2]) * MULTIPLIERS[1]);
        [(b >> 32) as u32 ^ x[1] ^ key[0], b as u32, (a >> 32) as u32 ^ x[3] ^ key[1], a as u32]
    })
}

/// The same four words, in a kernel. The counter holds whole numbers, of which the low 32 bits count.
pub fn philox_in_kernel(counter: [Expr; 4], key: [u32; 2]) -> [Expr; 4] {
    let low = |word: Expr| word.cast(Type::U32);
    let counter = counter.map(|value| low(if value.ty().is_float() { value.round_to_word() } else { value }));
    round_keys(key).fold(counter, |x, key| {
        let [a, b] = [0, 1].map(|half| x[2 * half].cast(Type::U64) * Expr::u64(MULTIPLIERS[half]));
        [low(b >> 32) ^ x[1] ^ Expr::u32(key[0]), low(b), low(a >> 32) ^ x[3] ^ Expr::u32(key[1]), low(a)]
    })
}

const UNIFORM_STEP: f64 = 1.0 / (1 << 23) as f64;

/// A number strictly between 0 and 1, from the top 23 bits of a word. It is exact in f32 too.
pub fn uniform(word: u32) -> f64 {
    (f64::from(word >> 9) + 0.5) * UNIFORM_STEP
}

/// The same number in a kernel, as an f64.
pub fn uniform_in_kernel(word: Expr) -> Expr {
    ((word >> 9).word_to_float() + 0.5) * UNIFORM_STEP
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn host_and_kernel_give_the_published_words() {
        assert_eq!(philox([0; 4], [0; 2]), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
        let words = philox([7, u32::MAX, 3, 900], [42, 1]);
        let recorded = philox_in_kernel([7.0, -1.0, 3.0, 900.0].map(Expr::from), [42, 1]);
        assert_eq!(recorded.map(Expr::constant_bits), words.map(|word| Some(word.into())));
        assert_eq!(uniform_in_kernel(recorded[0]).as_constant(), Some(uniform(words[0])));
    }
}
