//! Fifth-order weighted reconstruction, from the differences between neighbours.

use sim_core::expr::Type;
use sim_core::{Expr, Precision};

sim_config::choice! {
    /// How WENO weighs its three stencils.
    pub enum Weights {
        /// The weights of Jiang and Shu, which are the more robust.
        Js = "js",
        /// The weights of Borges, Carmona, Costa and Don, which resolve more.
        Z = "z",
    }
}

impl Weights {
    /// The epsilon that suits them.
    pub fn default_epsilon(self) -> f64 {
        if self == Self::Js { 1e-6 } else { 1e-8 }
    }
}

#[derive(Clone, Copy, Debug)]
pub(in crate::euler) struct Weno {
    pub weights: Weights,
    pub epsilon: f64,
}

/// What one side's reconstruction adds to the central value: `linear - 4 numerator / denominator`.
struct Side {
    linear: Expr,
    numerator: Expr,
    denominator: Expr,
}

impl Weno {
    /// The least epsilon whose square is still a normal number, with room to spare.
    pub fn least_epsilon(precision: Precision) -> f64 {
        if precision == Precision::F32 { 1e-18 } else { 1e-100 }
    }

    /// 12 times what both upwind reconstructions add to the fourth-order central values.
    ///
    /// Each side has its four differences in the order in which its wind meets them.
    pub(super) fn correction(self, forward: [Expr; 4], backward: [Expr; 4]) -> Expr {
        // The product of both denominators is a 16th power of the differences, and at least an 8th power of epsilon.
        let has_range = forward[0].ty() == Type::F64 && self.epsilon >= 1e-30;
        let [forward, backward] = [forward, backward].map(|differences| self.side(differences, has_range));
        let nonlinear = if has_range {
            (forward.numerator * backward.denominator - backward.numerator * forward.denominator)
                * (forward.denominator * backward.denominator).recip_in_range()
        } else {
            let quotient = |side: &Side| side.numerator * side.denominator.recip_in_range();
            quotient(&forward) - quotient(&backward)
        };
        (forward.linear - backward.linear) - nonlinear * 4.0
    }

    fn side(self, [a, b, c, d]: [Expr; 4], has_range: bool) -> Side {
        // Three times the usual indicators, with their squares completed.
        let floor = 3.0 * self.epsilon;
        let completed = [b.mul_add(-11.0 / 8.0, a), c.mul_add(-5.0 / 8.0, b), c.mul_add(-11.0 / 8.0, d)];
        let remainders = [b, c, c].map(|near| (near * (39.0 / 64.0)).mul_add(near, floor));
        let roughness = [0, 1, 2].map(|s| completed[s].mul_add(completed[s], remainders[s]));

        let others = if has_range { products_of_others(roughness, 1.0) } else { scaled_products(roughness, floor) };
        let [first, middle, last] = match self.weights {
            Weights::Js => others.map(Expr::square),
            Weights::Z => [0, 1, 2].map(|s| (roughness[s] + (roughness[0] - roughness[2]).abs()) * others[s]),
        };
        let linear = completed[1] + completed[2];
        Side {
            linear,
            numerator: first * (b.mul_add(-2.0, a) + c) + (last * 1.5) * linear,
            denominator: first + middle * 6.0 + last * 3.0,
        }
    }
}

/// For each of three values, the product of the other two and a factor.
fn products_of_others([first, middle, last]: [Expr; 3], factor: f64) -> [Expr; 3] {
    [middle * factor * last, first * factor * last, first * factor * middle]
}

/// The same products of values that are at least `floor`, in a unit that brings the greatest near 1.
fn scaled_products(values: [Expr; 3], floor: f64) -> [Expr; 3] {
    // Putting the least product at the bottom of f32's range leaves all the rest of it for large values.
    let products = products_of_others(values, (1e-36 / (floor * floor)).clamp(1e-22, 1.0));
    let bits = (products[0] + products[1] + products[2]).to_bits();
    // Any unit gives the same weights, so negating the exponent is reciprocal enough.
    let twice_one = if bits.ty() == Type::U32 { Expr::u32(2 * 1f32.to_bits()) } else { Expr::u64(2 * 1f64.to_bits()) };
    products.map(|product| product * (twice_one - bits).bits_to_float())
}
