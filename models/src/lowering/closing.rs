//! Which fluxes `no_flux` stops, and the spellings for which that has no single right answer.

use std::collections::HashMap;

use sim_config::language::{AXES, Binary, Mark, Node, Term, Unary, Uses};
use sim_core::expr::Op;
use sim_core::{Expr, Region};

use super::{Context, Lowering, Rim, Site, Walls};

/// What turning an axis around does to the derivatives in a term, taken together.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Parity {
    Even,
    Odd,
    Mixed,
}

impl Parity {
    fn times(self, other: Self) -> Self {
        match (self, other) {
            (Self::Mixed, _) | (_, Self::Mixed) => Self::Mixed,
            _ if self == other => Self::Even,
            _ => Self::Odd,
        }
    }
}

impl Lowering<'_> {
    /// The mask of the boundary faces where `no_flux` must set `flux` to zero, if there may be any.
    pub(super) fn stopped_faces(&self, flux: Term, axis: usize, owner: Option<usize>) -> Option<Expr> {
        let faces = self.rims(axis).into_iter().filter(|&(rim, _)| !self.vanishes_by_itself(flux, rim, owner));
        let stopped = Expr::any(faces.map(|(rim, is_on)| self.is_closed(flux, rim, owner) & is_on));
        (stopped != false.into()).then_some(stopped)
    }

    /// Whether `term`, the derivative of `operand` along `axis`, is the divergence of a flux.
    ///
    /// A first or third derivative is a flux anywhere. A second one, or a square, may be a potential whose gradient is
    /// wanted, so it counts only where the rate is a sum with `term`.
    pub(super) fn is_divergence(&self, term: Term, axis: usize, operand: Term, owner: Option<usize>) -> bool {
        let uses = self.graph.uses(operand);
        let is_noise = uses.any(Uses::RANDOM) && !uses.any(Uses::FIELDS) && self.graph.nesting(operand) == 0;
        let has_derivative = || {
            let parts = self
                .graph
                .ordered(operand, |part| !self.is_function(part))
                .into_iter()
                .filter(|&part| !self.is_function(part));
            parts.into_iter().any(|part| matches!(self.graph.node(part), Node::Derivative(own, _) if own == axis))
        };
        let is_balance =
            || self.balances.contains(&(term, owner)) && self.stopped_faces(operand, axis, owner).is_some();
        is_noise || self.parity(operand, axis) != Parity::Even || is_balance() && has_derivative()
    }

    fn parity(&self, term: Term, axis: usize) -> Parity {
        let mut parities: HashMap<Term, Parity> = HashMap::new();
        for part in self.graph.ordered(term, |part| !self.is_function(part)) {
            let (node, of) = (self.graph.node(part), |operand| parities[&operand]);
            let is_even_number = |term| self.graph.as_constant(term).is_some_and(|number| number % 2.0 == 0.0);
            let parity = match node {
                _ if self.is_function(part) => Parity::Even,
                Node::Derivative(own, a) if own == axis => of(a).times(Parity::Odd),
                Node::Derivative(_, a) | Node::Unary(Unary::Negate, a) => of(a),
                _ if !node.is_pointwise() => Parity::Even,
                Node::Binary(Binary::Multiply | Binary::Divide, a, b) => of(a).times(of(b)),
                Node::Binary(Binary::Add | Binary::Subtract, a, b) if of(a) == of(b) => of(a),
                Node::Binary(Binary::Power, a, exponent) if is_even_number(exponent) => of(a).times(of(a)),
                Node::Unary(Unary::Abs, a) => of(a).times(of(a)),
                _ if node.operands().all(|operand| of(operand) == Parity::Even) => Parity::Even,
                _ => Parity::Mixed,
            };
            parities.insert(part, parity);
        }
        parities[&term]
    }

    /// The fields in `term`, and the definitions that have conditions of their own.
    fn carriers(&self, term: Term) -> Vec<Term> {
        let is_leaf = |part| matches!(self.graph.node(part), Node::Marked(Mark::Bounded(_), _) | Node::Reduce(..));
        let parts = self.graph.ordered(term, |part| !is_leaf(part)).into_iter();
        parts.filter(|&part| self.own_walls(part).is_some()).collect()
    }

    fn holds(&self, term: Term, field: usize) -> bool {
        self.carriers(term).into_iter().any(|part| self.graph.node(part) == Node::Field(field))
    }

    fn is_closed(&self, flux: Term, rim: Rim, owner: Option<usize>) -> Expr {
        let carriers: Vec<&Walls> = self.carriers(flux).into_iter().filter_map(|part| self.own_walls(part)).collect();
        let is_noise = carriers.is_empty() && self.graph.uses(flux).any(Uses::RANDOM);
        let own = owner.map(|owner| (owner, &self.conditions().fields[owner]));
        if let Some((_, walls)) = own.filter(|&(owner, _)| is_noise || self.holds(flux, owner)) {
            return walls.mask(rim, |wall| wall.closed);
        }
        // A `flux` side closes only the equations that get an inflow instead.
        let is_replaced = own.map_or(false.into(), |(_, walls)| walls.mask(rim, |wall| wall.has_inflow));
        let closed =
            carriers.iter().map(|walls| walls.mask(rim, |wall| wall.closed & (!wall.has_inflow | is_replaced)));
        Expr::all(closed) & Expr::from(!carriers.is_empty())
    }

    /// Whether `flux` is a gradient that is already zero wherever it would be stopped.
    fn vanishes_by_itself(&self, flux: Term, rim: Rim, owner: Option<usize>) -> bool {
        match self.graph.node(flux) {
            Node::Derivative(axis, of) if axis == rim.axis => match self.graph.node(of) {
                Node::Field(field) => self.conditions().fields[field].mask(rim, |wall| wall.has_inflow) == false.into(),
                _ => self.is_level_at(of, rim, owner),
            },
            _ => false,
        }
    }

    /// A warning for each place where the `rate` of a field could mean two things at a closed side.
    pub fn ambiguities(&mut self, rate: Term, names: &[String]) -> Vec<String> {
        let Node::Marked(Mark::Rate(field), sum) = self.graph.node(rate) else { return Vec::new() };
        let (name, addends, mut warnings) = (&names[field], self.addends(sum), Vec::new());
        for &addend in &addends {
            let (axis, flux) = match self.graph.node(addend) {
                Node::Divergence(axis, flux) => (axis, flux),
                Node::Derivative(axis, flux) if self.is_divergence(addend, axis, flux, Some(field)) => (axis, flux),
                _ => continue,
            };
            let along = AXES[axis];
            for (rim, _) in self.rims(axis).into_iter().filter(|_| self.holds(flux, field)).collect::<Vec<_>>() {
                let closed = self.is_closed(flux, rim, Some(field));
                if closed != false.into() && addends.iter().any(|&other| self.drifts_through(other, field, rim)) {
                    warnings.push(format!(
                        "along {along}, the boundary closes the `div` or `laplace` in the rate of `{name}`, but its \
                         `d_d{along}` or `advect` still carries `{name}` through\n  \
                         help: to close that too, write it inside the `div`; to leave both open, use \
                         {{ kind = \"gradient\", value = 0 }}"
                    ));
                }
                // A traction is meant to replace the whole flux.
                let closed = self.conditions().fields[field].mask(rim, |wall| wall.closed & !wall.has_inflow);
                let foreign = self.addends(flux).into_iter().filter(|&part| !self.holds(part, field));
                for part in foreign.flat_map(|part| self.carriers(part)) {
                    let Node::Field(other) = self.graph.node(part) else { continue };
                    let is_open = self.conditions().fields[other].mask(rim, |wall| !wall.closed & !wall.is_free);
                    if (closed & is_open) != false.into() && is_open != !closed {
                        warnings.push(format!(
                            "along {along}, the boundary of `{name}` also stops the part of its flux that depends only \
                             on `{}`, whose own side is open\n  help: to let that part pass, give it a `div` of its own",
                            names[other]
                        ));
                    }
                }
            }
        }
        warnings.sort();
        warnings.dedup();
        warnings
    }

    /// Whether `term` moves a field across a rim without being a `div`.
    fn drifts_through(&mut self, term: Term, field: usize, rim: Rim) -> bool {
        let is_carried = |of| self.graph.nesting(of) == 0 && self.holds(of, field);
        match self.graph.node(term) {
            Node::Derivative(axis, of) => axis == rim.axis && is_carried(of),
            Node::Advection(axis, velocity, of) if axis == rim.axis && is_carried(of) => !self.stops_at(velocity, rim),
            _ => false,
        }
    }

    /// Whether a velocity is zero on a side, by a given value or as a function of position.
    fn stops_at(&mut self, velocity: Term, rim: Rim) -> bool {
        const SAMPLES: usize = 5;
        if self.graph.uses(velocity).any(Uses::REDUCTIONS) {
            return false;
        }
        let (grid, on_side) = (&self.inputs.grid, self.number(velocity, Context::of(None).at(Site::OnRim(rim))));
        if self.graph.nesting(velocity) > 0 || on_side.variation().reads_memory() {
            return false;
        }
        let on_rim = on_side.with_index(rim.axis, rim.on_face(Expr::index(rim.axis), grid) + 0.5);
        let function = self.inputs.parameters.on_host(&[on_rim, on_side]);
        let points = Region::of_size([SAMPLES; 3]);
        let speeds = (0..points.len()).map(|point| {
            function.evaluate(|input| match input {
                Op::Index { axis, .. } => {
                    (points.cell(point)[axis] as f64 + 0.3) / SAMPLES as f64 * grid.cells()[axis] as f64
                }
                _ => 0.3,
            })
        });
        let [on_side, anywhere] =
            speeds.fold([0.0_f64; 2], |most, speeds| [0, 1].map(|at| most[at].max(speeds[at].abs())));
        on_side <= 1e-12 * anywhere
    }
}
