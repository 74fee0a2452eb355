//! Chooses which products fuse with a sum. It runs on each stage alone, before any schedule, so that all agree.

use rustc_hash::FxHashMap;

use super::{Expr, Op, Rewriter, post_order};

/// Turns each sum with a product that nothing else uses into a fused multiply-add.
pub(crate) fn fuse_products(roots: &[Expr]) -> Vec<Expr> {
    let mut uses = FxHashMap::<Expr, usize>::default();
    for used in post_order(roots).into_iter().flat_map(Expr::operands).chain(roots.iter().copied()) {
        *uses.entry(used).or_default() += 1;
    }
    Rewriter::default().rewrite(roots, |node, operands| {
        if !(matches!(node.op(), Op::Add | Op::Sub) && node.ty().is_float()) {
            return node.with_operands(operands);
        }
        let fusable = |&slot: &usize| {
            let product = node.operands()[slot];
            // A product that is hoisted out of the loop over cells is better left there.
            let stays_in_place = product.variation().reads_memory() == node.variation().reads_memory();
            product.op() == Op::Mul && uses[&product] == 1 && stays_in_place
        };
        let Some(slot) = [1, 0].into_iter().find(fusable) else { return node.with_operands(operands) };
        let (factors, other) = (operands[slot].operands(), operands[1 - slot]);
        let fused = match (node.op(), slot) {
            (Op::Add, _) => [factors[0], factors[1], other],
            (_, 0) => [factors[0], factors[1], -other],
            _ => [-factors[0], factors[1], other],
        };
        Expr::exact(Op::Fma, node.ty(), &fused)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_product_with_one_use_is_fused() {
        let [x, y, z] = [0, 1, 2].map(Expr::index);
        assert_eq!(fuse_products(&[z - x * y]), [(-x).mul_add(y, z)]);
        // Fusing here would turn an exact zero into the product's rounding error.
        assert_eq!(fuse_products(&[x * y - x * y]), [x * y - x * y]);
    }
}
