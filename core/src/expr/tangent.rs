//! The derivative of a graph along a change of one field, by forward differentiation through its stages.

use rustc_hash::FxHashMap;

use super::{Expr, Op, ROUNDING_SHIFT, exponential, post_order, when};
use crate::program::stages_read;
use crate::{Field, Stage};

/// How some values change, to first order, if a field changes by another.
#[doc(hidden)]
pub struct Tangent {
    pub values: Vec<Expr>,
    /// Whether that is exact for a change of any size.
    pub is_linear: bool,
}

impl Tangent {
    pub fn of(values: &[Expr], field: Field, change: Field) -> Self {
        let (slopes, stages) = Default::default();
        let mut pass = Pass { field, change, slopes, stages, is_linear: true };
        for stage in stages_read(values) {
            let slopes = pass.slopes_of(&stage.values());
            if stage.values().iter().any(|value| pass.slopes.contains_key(value)) {
                let tangent =
                    stage.face_axis().map_or_else(|| Stage::on_cells(&slopes), |axis| Stage::on_faces(axis, &slopes));
                pass.stages.insert(stage, tangent);
            }
        }
        Self { values: pass.slopes_of(values), is_linear: pass.is_linear }
    }
}

struct Pass {
    field: Field,
    change: Field,
    /// Of each node that depends on the field. That of a word or a mask is zero.
    slopes: FxHashMap<Expr, Expr>,
    stages: FxHashMap<Stage, Stage>,
    is_linear: bool,
}

impl Pass {
    fn slopes_of(&mut self, values: &[Expr]) -> Vec<Expr> {
        for node in post_order(values) {
            let slope = match node.op() {
                Op::Load { field, component, offset } if field == self.field => self.change.at(component, offset),
                Op::Read { stage, component, offset } if self.stages.contains_key(&stage) => {
                    self.stages[&stage].at(component, offset)
                }
                _ if node.operands().iter().any(|operand| self.slopes.contains_key(operand)) => {
                    self.is_linear &= self.keeps_linear(node);
                    self.chain(node)
                }
                _ => continue,
            };
            self.slopes.insert(node, slope);
        }
        values.iter().map(|&value| self.slope(value)).collect()
    }

    fn slope(&self, node: Expr) -> Expr {
        self.slopes.get(&node).copied().unwrap_or(0.0.into())
    }

    fn keeps_linear(&self, node: Expr) -> bool {
        let is_fixed = |slot: usize| !self.slopes.contains_key(&node.operands()[slot]);
        match node.op() {
            Op::Neg | Op::Add | Op::Sub | Op::Cast => true,
            Op::Mul | Op::Fma => is_fixed(0) || is_fixed(1),
            Op::Div => is_fixed(1),
            Op::Select | Op::When(_) => is_fixed(0),
            _ => false,
        }
    }

    fn chain(&self, node: Expr) -> Expr {
        let [a, b, c] = [0, 1, 2].map(|slot| node.operands().get(slot).copied().unwrap_or(node));
        let [da, db, dc] = [a, b, c].map(|operand| self.slope(operand));
        let rounds = |addend: Expr| addend.as_constant() == Some(ROUNDING_SHIFT);
        match node.op() {
            _ if !node.ty().is_float() => 0.0.into(),
            Op::Add if rounds(b) => 0.0.into(),
            Op::Fma if rounds(c) => 0.0.into(),
            Op::Neg => -da,
            Op::Cast => da.cast(node.ty()),
            Op::Add => da + db,
            Op::Sub => da - db,
            Op::Mul => da * b + a * db,
            Op::Fma => da * b + a * db + dc,
            Op::Div => (da - node * db) / b,
            Op::RecipInRange => -da * node.square(),
            // So a vector's norm has the slope 0 at the origin.
            Op::Sqrt | Op::SqrtInRange => node.equals(0.0).select(0.0, 0.5 * da / node),
            // One side's slope at 0 keeps that of the odd functions which are built on `abs`.
            Op::Abs => a.lt(0.0).select(-da, da),
            Op::Min => a.lt(b).select(da, db),
            Op::Max => a.gt(b).select(da, db),
            // A special value at one point, as of 1^y, has the slope around it.
            Op::Select if self.slopes.contains_key(&a) && is_equality(a) && db == 0.0.into() => {
                (a & !dc.is_finite()).select(0.0, dc)
            }
            Op::Select => a.select(db, dc),
            Op::When(_) => when(a, &[db], &[dc])[0],
            Op::Bitcast => exponential::whose_mantissa(node).map_or(0.0.into(), |of| self.slope(of) * (node / of)),
            _ => 0.0.into(),
        }
    }
}

fn is_equality(mask: Expr) -> bool {
    mask.op() == Op::Equal || mask.op() == Op::Or && mask.operands().iter().all(|side| side.op() == Op::Equal)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Grid, Precision, Program};

    #[test]
    fn every_function_has_the_slope_of_its_differences() -> crate::Result<()> {
        let mut program = Program::builder(Grid::with_unit_spacing(&[1])?, Precision::F64);
        let [u, v] = ["u", "v"].map(|name| program.field(name, [name]));
        let x = u.get(0);
        let at = |value: Expr, place: f64| {
            let leaf = |node| [(x, place), (v.get(0), 1.0)].into_iter().find(|&(load, _)| load == node);
            value.substitute(|node| leaf(node).map(|(_, number)| number.into())).as_constant().expect("it folds")
        };
        let circular = [x.sin(), x.cos(), x.tan(), (x / 9.0).asin(), (x / 9.0).acos(), x.atan(), x.atan2(x + 7.0)];
        let growing = [x.exp(), x.sinh(), x.cosh(), x.tanh(), (x + 4.0).ln(), (x + 4.0).powf(x), (x + 4.0).sqrt()];
        for (number, function) in
            circular.into_iter().chain(growing).chain([x.powi(3), x.max(0.5), (x + 4.0).powf(1.5)]).enumerate()
        {
            let tangent = Tangent::of(&[function], u, v);
            assert!(!tangent.is_linear);
            for place in [-3.1, -3.0, -0.4, 0.0, 0.7, 1.0, 5.3] {
                let difference = (at(function, place + 1e-6) - at(function, place - 1e-6)) / 2e-6;
                let slope = at(tangent.values[0], place);
                assert!((slope - difference).abs() < 1e-7 * (1.0 + slope.abs()), "{number} at {place}: {slope}");
            }
        }
        assert!(Tangent::of(&[x / Expr::index(0).exp() - 3.0], u, v).is_linear);
        assert!(!Tangent::of(&[x.gt(0.0).select(1.0, 0.0)], u, v).is_linear, "a step has no slope, yet is not linear");
        Ok(())
    }
}
