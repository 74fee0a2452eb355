//! The algebra that is done while recording. It is the only rewriting that may change bits, and it happens once for
//! all backends.

use super::{Expr, Op, Type, apply};

/// The node for an operation, folded or simplified where possible.
pub(super) fn record(op: Op, ty: Type, operands: &[Expr]) -> Expr {
    fold(op, ty, operands).or_else(|| simplify(op, ty, operands)).unwrap_or_else(|| Expr::exact(op, ty, operands))
}

fn fold(op: Op, ty: Type, operands: &[Expr]) -> Option<Expr> {
    let mut bits = [0; 3];
    for (slot, operand) in bits.iter_mut().zip(operands) {
        *slot = operand.constant_bits()?;
    }
    let folded = Expr::from_parts(apply(op, operands.first()?.ty(), bits), ty);
    (op != Op::Cast || !is_lost(operands[0], folded)).then_some(folded)
}

/// Whether rounding takes a number out of the range of f32. Such a cast stays in the graph, where a model can find it.
fn is_lost(number: Expr, rounded: Expr) -> bool {
    let (Some(number), Some(value), Type::F32) = (number.as_constant(), rounded.as_constant(), rounded.ty()) else {
        return false;
    };
    number != 0.0 && number.is_finite() && number != Expr::LEAST_IN_RANGE && !(value as f32).is_normal()
}

fn simplify(op: Op, ty: Type, operands: &[Expr]) -> Option<Expr> {
    let is = |x: Expr, value: f64| x.as_constant() == Some(value);
    let negated = |x: Expr| (x.op() == Op::Neg).then(|| x.operands()[0]);
    match (op, operands) {
        (Op::Add, &[zero, x]) | (Op::Add | Op::Sub, &[x, zero]) if is(zero, 0.0) => Some(x),
        (Op::Sub, &[zero, x]) if is(zero, 0.0) => Some(-x),
        (Op::Add, &[x, y]) => negated(y).map(|y| x - y).or_else(|| negated(x).map(|x| y - x)),
        (Op::Sub, &[x, y]) => negated(y).map(|y| x + y),
        (Op::Mul, &[zero, _] | &[_, zero]) if is(zero, 0.0) => Some(zero),
        (Op::Mul, &[one, x] | &[x, one]) if is(one, 1.0) => Some(x),
        (Op::Mul, &[minus_one, x] | &[x, minus_one]) if is(minus_one, -1.0) => Some(-x),
        (Op::Div, &[x, divisor]) => exact_reciprocal(divisor).map(|factor| x * factor),
        (Op::Fma, &[x, y, z]) if is(z, 0.0) || [x, y].iter().any(|&factor| is(factor, 0.0) || is(factor, 1.0)) => {
            Some(x * y + z)
        }
        (Op::Neg, &[x]) => negated(x),
        (Op::Not, &[x]) if x.op() == Op::Not => Some(x.operands()[0]),
        (Op::And | Op::Or, &[x, y]) if ty == Type::Mask => {
            let neutral = u64::from(op == Op::And);
            [(x, y), (y, x)].into_iter().find_map(|(a, b)| Some(if a.constant_bits()? == neutral { b } else { a }))
        }
        (Op::Select | Op::When(_), &[_, x, y]) if x == y => Some(x),
        (Op::Select | Op::When(_), &[condition, x, y]) => Some(if condition.constant_bits()? != 0 { x } else { y }),
        // A choice between constants is then made in the program's own precision.
        (Op::Cast, &[x])
            if x.op() == Op::Select && x.operands()[1..].iter().all(|side| side.constant_bits().is_some()) =>
        {
            Some(x.operands()[0].select(x.operands()[1].cast(ty), x.operands()[2].cast(ty)))
        }
        (Op::Cast, &[x]) if x.op() == Op::Cast && matches!(ty, Type::F32 | Type::U32) => Some(x.operands()[0]),
        _ => None,
    }
}

/// The reciprocal of a power of two, by which to multiply instead.
fn exact_reciprocal(divisor: Expr) -> Option<f64> {
    let value = divisor.as_constant()?;
    (value.to_bits() << 12 == 0 && (1e-30..1e30).contains(&value.abs())).then(|| 1.0 / value)
}
