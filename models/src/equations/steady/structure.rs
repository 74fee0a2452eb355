//! How steady equations depend on their fields: their groups, their diffusion terms, and what cannot be solved.

use std::collections::HashMap;

use sim_config::language::{Graph, Node, Scope, Term, Uses};
use sim_config::{Formula, Result};

/// The fields that any of some terms read, also within reductions.
pub(super) fn fields_in(graph: &Graph, terms: impl IntoIterator<Item = Term>) -> Vec<usize> {
    let nodes = terms.into_iter().flat_map(|term| graph.ordered(term, |_| true)).map(|term| graph.node(term));
    nodes.filter_map(|node| if let Node::Field(field) = node { Some(field) } else { None }).collect()
}

/// The sets of equations that depend on each other, each after those that it needs. `reads[a][b]` tells whether
/// equation `a` holds the field of `b`.
pub(super) fn groups(mut reads: Vec<Vec<bool>>) -> Vec<Vec<usize>> {
    let count = reads.len();
    for (via, from, to) in
        (0..count.pow(3)).map(|number| (number / count / count, number / count % count, number % count))
    {
        reads[from][to] |= from == to || reads[from][via] && reads[via][to];
    }
    let group_of = |own: usize| (0..count).filter(|&other| reads[own][other] && reads[other][own]).collect::<Vec<_>>();
    let mut groups: Vec<_> = (0..count).map(group_of).enumerate().filter(|(own, group)| group[0] == *own).collect();
    groups.sort_by_key(|&(own, _)| reads[own].iter().filter(|&&is_read| is_read).count());
    groups.into_iter().map(|(_, group)| group).collect()
}

/// A flux along an axis that is the product of some factors and of the slope of a function of the equation's field.
pub(super) struct Diffusion {
    pub axis: usize,
    pub factors: [Term; 3],
    pub diffused: Term,
}

/// One equation, taken apart.
#[derive(Default)]
pub(super) struct Structure {
    pub diffusions: Vec<Diffusion>,
    /// The slope of the terms without stencils by the equation's field.
    pub growth: Option<Term>,
    /// Whether the group's fields do more than that.
    pub has_remainder: bool,
}

pub(super) struct Analyst<'a> {
    pub scope: &'a mut Scope,
    pub group: &'a [usize],
    pub names: &'a [String],
    /// The equation's field, and its place in the config.
    pub field: usize,
    pub formula: &'a Formula,
}

impl Analyst<'_> {
    pub fn structure(&mut self, equation: Term) -> Result<Structure> {
        self.check(equation)?;
        let (mut structure, mut has_varying_factor) = (Structure::default(), false);
        for (part, slope) in self.slopes(equation)? {
            let graph = self.scope.graph();
            structure.has_remainder |= graph.node(part).is_stencil() && self.holds_group(slope);
            match graph.node(part) {
                Node::Field(field) if field == self.field => structure.growth = Some(slope),
                Node::Divergence(axis, flux) | Node::Derivative(axis, flux) if graph.nesting(flux) > 0 => {
                    let is_uniform = !graph.uses(slope).any(Uses::CELL) && graph.as_constant(slope) != Some(0.0);
                    let (found, has_remainder) = self.diffusion(axis, flux, slope)?;
                    structure.has_remainder |= has_remainder || !is_uniform;
                    has_varying_factor |= found.iter().any(|_| !is_uniform);
                    structure.diffusions.extend(found.into_iter().filter(|_| is_uniform));
                }
                _ => structure.has_remainder = true,
            }
        }
        let name = &self.names[self.field];
        match (structure.diffusions.is_empty(), has_varying_factor) {
            (false, _) => Ok(structure),
            (true, true) => Err(self
                .formula
                .error(format!("the factor on the second derivative of `{name}` must be the same in all cells"))
                .help(format!(
                    "divide the equation by it; a conductivity belongs inside, as in div(k * grad({name}))"
                ))),
            (true, false) => Err(self
                .formula
                .error(format!(
                    "a steady equation needs a `div`, `laplace` or second derivative of its field, `{name}`"
                ))
                .help("a value that is given by a formula belongs in [define]")),
        }
    }

    /// The diffusion in a flux, and whether the group's fields do more there.
    fn diffusion(&mut self, axis: usize, flux: Term, factor: Term) -> Result<(Vec<Diffusion>, bool)> {
        let (mut found, mut has_remainder) = (Vec::new(), false);
        for (part, slope) in self.slopes(flux)? {
            let diffused = match self.scope.graph().node(part) {
                Node::Derivative(own, diffused) if own == axis => diffused,
                _ => {
                    has_remainder = true;
                    continue;
                }
            };
            for (inner, inner_slope) in self.slopes(diffused)? {
                let graph = self.scope.graph();
                let is_own = graph.node(inner) == Node::Field(self.field);
                let is_plain = graph.is_fixed(inner_slope) && graph.nesting(diffused) == 0;
                has_remainder |= !is_own || !is_plain || self.holds_group(slope);
                found.extend(is_own.then_some(Diffusion { axis, factors: [factor, slope, inner_slope], diffused }));
            }
        }
        // A rate or a definition with sides of its own is a mean on the faces, which widens the stencil.
        let graph = self.scope.graph();
        let is_marked = |term| matches!(graph.node(term), Node::Marked(..)) && self.holds_group(term);
        Ok((found, has_remainder || graph.ordered(flux, |_| true).into_iter().any(is_marked)))
    }

    /// Those of [`Scope::slopes`] whose part holds a field of the group.
    pub fn slopes(&mut self, term: Term) -> Result<Vec<(Term, Term)>> {
        let slopes =
            self.scope.slopes(term).ok_or_else(|| self.formula.error("this is too large to be differentiated"))?;
        Ok(slopes.into_iter().filter(|&(part, _)| self.holds_group(part)).collect())
    }

    pub fn holds_group(&self, term: Term) -> bool {
        fields_in(self.scope.graph(), [term]).iter().any(|field| self.group.contains(field))
    }

    /// Refuses what the cycle is no match for.
    fn check(&self, equation: Term) -> Result<()> {
        let graph = self.scope.graph();
        // The highest derivative of a field of the group in each term, with that field.
        let mut orders: HashMap<Term, (usize, usize)> = HashMap::new();
        for term in graph.ordered(equation, |_| true) {
            let node = graph.node(term);
            let own = self.group.iter().find(|&&field| node == Node::Field(field)).map(|&field| (0, field));
            let Some((order, field)) =
                node.operands().filter_map(|operand| orders.get(&operand).copied()).max().or(own)
            else {
                continue;
            };
            let (order, name) = (order + usize::from(node.is_stencil()), &self.names[field]);
            let (cause, remedy) = match node {
                Node::Reduce(..) => (format!("a reduction of `{name}`"), "the solver removes a net source by itself"),
                Node::Advection(_, _, of) if orders.contains_key(&of) => {
                    (format!("`advect` of `{name}`"), "write the transport with `div` or `grad`")
                }
                _ if order > 2 => (
                    format!("more than a second derivative of `{name}`"),
                    "split it into two steady fields of second order",
                ),
                _ => {
                    orders.insert(term, (order, field));
                    continue;
                }
            };
            return Err(self
                .formula
                .error(format!("the solver cannot take {cause}, for which it solves"))
                .help(remedy));
        }
        Ok(())
    }
}

/// Whether adding a constant to a field leaves some terms as they are, because only its derivatives occur.
pub(super) fn has_only_slopes(graph: &Graph, terms: &[Term], field: usize) -> bool {
    let is_field = |term| graph.node(term) == Node::Field(field);
    let is_slope = |term| matches!(graph.node(term), Node::Derivative(_, of) if is_field(of));
    !terms.iter().flat_map(|&term| graph.ordered(term, |part| !is_slope(part))).any(is_field)
}
