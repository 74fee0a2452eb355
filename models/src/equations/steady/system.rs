//! From a group of steady equations to the solver's system.

use sim_config::language::{Node, Term, Uses};
use sim_config::{Formula, Mistakes, Result};
use sim_core::expr::{Op, Tangent, post_order};
use sim_core::program::Inliner;
use sim_core::{Boundary, Expr, Field};

use super::structure::{Analyst, Structure, has_only_slopes};
use crate::Expressions;
use crate::equations::sample::Sample;
use crate::lowering::{Conditions, Inflow, Symmetry};
use crate::solver::{Matrix, System};

/// A steady field, by its number among all fields.
#[derive(Clone)]
pub(in crate::equations) struct Equation {
    pub field: usize,
    pub formula: Formula,
    pub term: Term,
}

impl Equation {
    /// Its term and those of its `flux` sides.
    pub fn terms(&self, conditions: &Conditions) -> impl Iterator<Item = Term> {
        conditions.inflows[self.field].iter().map(|inflow| inflow.value).chain([self.term])
    }
}

pub(super) struct Assembler<'a> {
    /// A copy, so that the slopes do not count against the limits of the config's own expressions.
    pub expressions: Expressions,
    pub conditions: &'a Conditions,
    pub names: &'a [String],
    pub is_material: &'a [bool],
    pub equations: &'a [Equation],
}

impl Assembler<'_> {
    pub fn system(mut self, field: Field, boundary: Boundary) -> Result<System> {
        let parts = Mistakes::collect(self.equations.iter().map(|equation| self.matrix(equation)))?;
        let (matrices, is_plain): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let mut lowering = self.expressions.lowering();
        let residuals: Vec<_> = self.equations.iter().map(|equation| lowering.in_cell(equation.term)).collect();
        let is_symmetric = is_plain == [true];
        let is_linear_sink = is_symmetric && Tangent::of(&residuals, field, field).is_linear;
        let terms: Vec<_> = self.equations.iter().flat_map(|equation| equation.terms(self.conditions)).collect();
        let may_float = |equation: &Equation| {
            let mut walls = self.conditions.fields[equation.field].sides.iter().flatten().flatten();
            let is_held = self.conditions.inside.is_none() && walls.any(|wall| wall.fixes_value == true.into());
            !is_held && (is_linear_sink || has_only_slopes(self.expressions.scope.graph(), &terms, equation.field))
        };
        Ok(System {
            volume: lowering.volume(),
            may_float: self.equations.iter().map(may_float).collect(),
            is_constant: matrices.iter().all(|matrix| self.is_constant(matrix)),
            is_symmetric,
            ..System::new(field, boundary, residuals, matrices)
        })
    }

    /// An equation's matrix, and whether that is all of its derivative.
    fn matrix(&mut self, equation: &Equation) -> Result<(Matrix, bool)> {
        let (Equation { field, formula, term }, names) = (equation, self.names);
        let group: Vec<_> = self.equations.iter().map(|equation| equation.field).collect();
        let mut analyst = Analyst { scope: &mut self.expressions.scope, group: &group, names, field: *field, formula };
        let Structure { diffusions, growth, mut has_remainder } = analyst.structure(*term)?;
        let mut gains: Vec<(Inflow, Term)> = Vec::new();
        for &inflow in &self.conditions.inflows[*field] {
            has_remainder |= analyst.holds_group(inflow.value);
            let slopes = analyst.slopes(inflow.value)?.into_iter();
            let own = slopes.filter(|&(part, _)| analyst.scope.graph().node(part) == Node::Field(*field));
            gains.extend(own.map(|(_, slope)| (inflow, slope)));
        }

        let (graph, inputs) = (self.expressions.scope.graph(), &self.expressions.inputs);
        // Along a radius, only `div` weighs its faces by their areas.
        let is_unweighted = |part| matches!(graph.node(part), Node::Derivative(0, of) if graph.nesting(of) > 0);
        has_remainder |=
            inputs.symmetry != Symmetry::None && graph.ordered(*term, |_| true).into_iter().any(is_unweighted);
        let (mut lowering, zeros) = (self.expressions.lowering(), vec![Expr::from(0.0); inputs.grid.dimensions()]);
        let volume = lowering.volume();
        let loss = |gain: Expr| if gain == 0.0.into() { gain } else { inputs.is_inside().select(-gain * volume, 0.0) };
        let sink = growth.map_or(0.0.into(), |growth| loss(lowering.in_equation(growth, *field)));
        let mut matrix = Matrix::new(zeros.clone(), zeros, sink);
        for diffusion in &diffusions {
            let [face, side] = lowering.conductances(*field, diffusion.axis, &diffusion.factors, diffusion.diffused);
            matrix.faces[diffusion.axis] += face;
            matrix.sides[diffusion.axis] += side;
        }
        for (inflow, slope) in gains {
            matrix.sides[inflow.rim.axis] += loss(lowering.inflow(inflow, slope, *field));
        }
        let is_known = |factor: &Term| !graph.uses(*factor).any(Uses::FIELDS | Uses::REDUCTIONS);
        if diffusions.iter().all(|diffusion| diffusion.factors.iter().all(is_known)) {
            self.check_signs(&matrix, equation)?;
        }
        Ok((matrix, !has_remainder))
    }

    /// Refuses coefficients of both signs where a sample of the cells shows them. The solver finds the others.
    fn check_signs(&self, matrix: &Matrix, equation: &Equation) -> Result<()> {
        let sample = Sample::new(&self.expressions.inputs, 1.0, Vec::new());
        let faces = sample.values(&matrix.faces).unwrap_or_default().concat();
        let [most, least] = [1.0, -1.0].map(|sign| faces.iter().fold(0.0, |most: f64, face| most.max(sign * face)));
        if most.min(least) <= 1e-12 * most.max(least) {
            return Ok(());
        }
        let cause =
            format!("the second derivatives of `{}` have coefficients of both signs", self.names[equation.field]);
        Err(equation.formula.error(cause).help("a steady equation must diffuse its field the same way everywhere"))
    }

    /// Whether a matrix reads nothing but the position, the domain, `[parameters]` and the fields with the rate 0.
    fn is_constant(&self, matrix: &Matrix) -> bool {
        let changing =
            self.expressions.inputs.fields.iter().zip(self.is_material).filter(|(_, is_material)| !**is_material);
        let changing: Vec<_> = changing.map(|(load, _)| load.op()).collect();
        let entries = Inliner::everything(&[&matrix.faces[..], &matrix.sides, &[matrix.sink]].concat());
        !post_order(&entries).into_iter().any(|node| match node.op() {
            Op::Load { field, component, .. } => changing.contains(&Op::Load { field, component, offset: [0; 3] }),
            Op::Param(param) => self.expressions.parameters().get(param).is_none(),
            _ => false,
        })
    }
}
