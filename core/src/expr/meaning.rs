//! The one definition of each operation, used by constant folding and by the reference backend.

use super::{Op, Type};

/// Applies an operation to the bits of its operands. `ty` is the type of the first operand.
///
/// A mask is 0 or 1, and a 32-bit value fills the low half of its word. Operands that the operation lacks are ignored.
///
/// # Panics
///
/// If the operation has no operands, or none of this type.
#[inline(always)]
pub fn apply(op: Op, ty: Type, [a, b, c]: [u64; 3]) -> u64 {
    macro_rules! float {
        ($float:ty, $word:ty, $other:ty) => {{
            let [x, y, z] = [a, b, c].map(|bits| <$float>::from_bits(bits as $word));
            let value = match op {
                Op::Less => return u64::from(x < y),
                Op::LessEqual => return u64::from(x <= y),
                Op::Equal => return u64::from(x == y),
                Op::Cast => return u64::from((x as $other).to_bits()),
                Op::Bitcast => return a,
                Op::Neg => -x,
                Op::Abs => x.abs(),
                Op::Sqrt | Op::SqrtInRange => x.sqrt(),
                Op::RecipInRange => 1.0 / x,
                Op::Floor => x.floor(),
                Op::Add => x + y,
                Op::Sub => x - y,
                Op::Mul => x * y,
                Op::Div => x / y,
                Op::Min => {
                    if x < y {
                        x
                    } else {
                        y
                    }
                }
                Op::Max => {
                    if x > y {
                        x
                    } else {
                        y
                    }
                }
                Op::Fma => x.mul_add(y, z),
                _ => unreachable!("{op:?} is not defined on floats"),
            };
            u64::from(value.to_bits())
        }};
    }
    match ty {
        Type::F32 => float!(f32, u32, f64),
        Type::F64 => float!(f64, u64, f32),
        Type::U32 => word(op, a, b) & u64::from(u32::MAX),
        Type::U64 => word(op, a, b),
        Type::Mask => match op {
            Op::Select | Op::When(_) => {
                if a != 0 {
                    b
                } else {
                    c
                }
            }
            _ => word(op, a, b) & 1,
        },
    }
}

#[inline(always)]
fn word(op: Op, a: u64, b: u64) -> u64 {
    match op {
        Op::Cast => a & u64::from(u32::MAX),
        Op::Bitcast => a,
        Op::Not => !a,
        Op::ShiftLeft(bits) => a << bits,
        Op::ShiftRight(bits) => a >> bits,
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Less => u64::from(a < b),
        Op::LessEqual => u64::from(a <= b),
        Op::Equal => u64::from(a == b),
        Op::LookUp { table, column } => table.word(a, column),
        _ => unreachable!("{op:?} is not defined on words"),
    }
}
