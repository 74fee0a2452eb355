//! Reciprocals and roots in range, which a GPU refines from an estimate.

use sim_core::random::philox;
use sim_core::{Action, Grid, Precision, Program, Result};

use crate::support::{Subjects, assert_same_bits, compare_with_reference, values};

fn assert_correctly_rounded(backends: Subjects, operands: &[f64]) -> Result<()> {
    let mut program = Program::builder(Grid::with_unit_spacing(&[operands.len()])?, Precision::F64);
    let (input, output) = (program.field("input", ["a"]), program.field("output", ["recip", "negative", "root"]));
    let a = input.get(0);
    let results = [a.recip_in_range(), (-a).recip_in_range(), a.sqrt_in_range()];
    let kernel = program.kernel("in_range").store(output, &results).add();
    let found = compare_with_reference(backends, program.finish()?, |simulation| {
        simulation.write(input, 0, simulation.grid().whole(), operands)?;
        simulation.run(&[Action::Launch(kernel)])?;
        values(simulation, output)
    })?;
    let in_rust = [f64::recip, |a: f64| -1.0 / a, f64::sqrt].map(|of| operands.iter().copied().map(of).collect());
    assert_same_bits(&found, &in_rust, "reference");
    Ok(())
}

/// Numbers near 1, scaled by odd and even powers of two from one end of the range to the other.
fn at_many_exponents(numbers: impl Iterator<Item = f64>, step: usize) -> Vec<f64> {
    numbers.flat_map(|number| (-956..990).step_by(step).map(move |exponent| number * 2f64.powi(exponent))).collect()
}

pub fn random_operands_are_correctly_rounded(backends: Subjects) -> Result<()> {
    // Some lie next to a power of two, or where the upper word, from which the estimate is made, is about to change.
    let operand = |cell: u32| {
        let [low, high, exponent, kind] = philox([cell, 0, 0, 0], [7, 11]).map(u64::from);
        let (fraction, step) = ((high << 32 | low) >> 12, (kind >> 8) % 9);
        let near = [0, fraction >> 32 << 32, fraction, fraction][kind as usize % 4];
        f64::from_bits(((1023 - 960 + exponent % 1950) << 52) + near + step - 4)
    };
    assert_correctly_rounded(backends, &(0..1 << 18).map(operand).chain([1e-290, 1e300, f64::NAN]).collect::<Vec<_>>())
}

pub fn operands_beside_a_power_of_two_are_correctly_rounded(backends: Subjects) -> Result<()> {
    let beside_one = (0..128).map(|step| f64::from_bits(1f64.to_bits() - 64 + step));
    assert_correctly_rounded(backends, &at_many_exponents(beside_one, 7))
}

/// If `a m = 2^106 + d` with a small `d`, then `2^106 / a` is within `d / a` of `m`, which is a tie if it is odd.
pub fn reciprocals_next_to_a_tie_are_correctly_rounded(backends: Subjects) -> Result<()> {
    let words = include_str!("hard_reciprocals.txt").lines().filter(|line| !line.starts_with('#'));
    let divisors: Vec<u128> = words.flat_map(str::split_whitespace).map(|word| word.parse().unwrap()).collect();
    assert!(divisors.len() > 400 && divisors.iter().all(|a| ((1 << 106) + 24) % a <= 48));
    assert_correctly_rounded(backends, &at_many_exponents(divisors.iter().map(|&a| a as f64 / 2f64.powi(52)), 25))
}

/// The root of `m² - d`, with a small `d`, is within `d / 2m` of `m`, which is a tie if it is odd and has 54 bits.
pub fn roots_next_to_a_tie_are_correctly_rounded(backends: Subjects) -> Result<()> {
    const TOP: i128 = 1 << 53;
    let squares = (-199_999..=200_001).step_by(8).flat_map(|d: i128| {
        // Hensel's lemma solves m² = d modulo 2^56 a bit at a time. Then m² - d is short enough to be an f64.
        let root = (3..56).fold(1, |m, bit| if (m * m - d) >> bit & 1 == 0 { m } else { m + (1 << (bit - 1)) });
        [root, -root].map(|root: i128| (TOP + root.rem_euclid(TOP)).pow(2) - d)
    });
    let exact: Vec<_> = squares.filter(|&square| square as f64 as i128 == square).collect();
    assert!(exact.len() > 70_000, "only {} cases", exact.len());
    // Only an even power of two keeps a root next to its tie.
    let scaled = |square: i128| {
        [-1060, -106, 880].map(|exponent| square as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent / 2))
    };
    assert_correctly_rounded(backends, &exact.into_iter().flat_map(scaled).collect::<Vec<_>>())
}
