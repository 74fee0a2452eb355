//! Turns the terms of the expression language into `Expr`s and stages. `docs/equations.md` states each stencil.
//!
//! A term is lowered for a [`Site`]: the cell's centre, a face, and so on. Plain functions pass their site on to their
//! operands, and stencils ask for their operands at other sites.

mod closing;
mod conductance;
mod noise;
mod rims;
mod stencils;
mod symmetry;
mod upwind;
mod walls;

use std::collections::{HashMap, HashSet};

use sim_config::language::{Binary, Graph, Mark, Node, Term, Unary, Uses, as_mask, as_number};
use sim_core::{Expr, Grid, Param, Precision, Stage, along};

use crate::{Parameters, Setup};
pub(crate) use symmetry::Symmetry;
pub(crate) use walls::{Conditions, Inflow, Rim, Wall, Walls};

/// What the leaves of terms stand for.
#[derive(Clone)]
pub(crate) struct Inputs {
    pub grid: Grid,
    pub symmetry: Symmetry,
    pub seed: u64,
    /// The format in which random numbers are made.
    pub noise_precision: Precision,
    pub position: Vec<Expr>,
    /// Whether that moves along the last axis.
    pub has_window: bool,
    pub parameters: Parameters,
    /// See [`Setup::thinning`].
    pub thinning: usize,
    pub fields: Vec<Expr>,
    /// The keys of `[initial]` that files give, each with its value.
    pub arrays: Vec<(String, Expr)>,
    /// What stands for each reduction.
    pub totals: HashMap<Term, Expr>,
    /// Without these, stencils know no boundary and simply read the fields' ghosts.
    pub conditions: Option<Conditions>,
    /// Whether the model counts the current cell, unless there are such conditions.
    pub is_counted: Expr,
}

impl Inputs {
    pub fn new(setup: &Setup, fields: Vec<Expr>) -> Self {
        let grid = setup.grid.clone();
        let position = (0..grid.dimensions()).map(|axis| grid.coordinate(axis)).collect();
        let (symmetry, noise_precision) = (Symmetry::None, Precision::F64);
        Self {
            grid,
            symmetry,
            seed: setup.seed,
            noise_precision,
            position,
            has_window: false,
            thinning: setup.thinning,
            parameters: setup.parameters.clone(),
            fields,
            arrays: setup.initial_values(),
            totals: HashMap::new(),
            conditions: None,
            is_counted: true.into(),
        }
    }

    /// Whether the current cell belongs to the domain.
    pub fn is_inside(&self) -> Expr {
        self.conditions.as_ref().map_or(self.is_counted, Conditions::is_inside)
    }

    /// `value` in the cell inside the grid that the current one stands for on the periodic axes.
    fn wrapped(&self, value: Expr, owner: Option<usize>) -> Expr {
        let Some(walls) = self.conditions.as_ref().map(|conditions| conditions.inner(owner)) else { return value };
        let periodic = (0..self.grid.dimensions()).filter(|&axis| walls.ends(axis).is_none());
        periodic.fold(value, |value, axis| value.with_index(axis, self.grid.wrapped_index(axis)))
    }
}

/// Where a term is wanted, seen from the current cell.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Site {
    Centre,
    /// The centre, with first derivatives taken toward one corner: upward on the axes whose bit is set.
    Corner(usize),
    /// The lower face on an axis.
    Face(usize),
    Neighbour(Neighbour),
    /// The lower face, taken to be on a rim.
    OnRim(Rim),
    /// The cell beyond that face.
    Beyond(Rim),
}

/// The cell `offset` away along an axis, seen from the current cell or from its lower face on that axis.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Neighbour {
    axis: usize,
    offset: i32,
    from_face: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Context {
    site: Site,
    /// The field in whose equation the term stands.
    owner: Option<usize>,
    /// Whether a stencil reads the term, so that the current cell may be a ghost.
    in_stencil: bool,
    /// If the term is the factor of a derivative across a face, the faces on which that starts from a given value.
    one_sided: Option<Expr>,
}

impl Context {
    fn of(owner: Option<usize>) -> Self {
        Self { site: Site::Centre, owner, in_stencil: false, one_sided: None }
    }

    /// The context of a stencil's operand.
    fn at(self, site: Site) -> Self {
        Self { site, in_stencil: true, one_sided: None, ..self }
    }
}

/// Lowers terms of one graph, each at most once for each context.
pub(crate) struct Lowering<'a> {
    graph: &'a Graph,
    inputs: &'a Inputs,
    values: HashMap<(Term, Context), Expr>,
    /// Terms of position and time alone, by their displacement in half cells.
    functions: HashMap<(Term, [i32; 3]), Expr>,
    stages: HashMap<(Term, Context), Stage>,
    /// What [`Lowering::one_sided`] has noted.
    one_sided: HashMap<(Term, usize), Expr>,
    /// The addends of each field's rate.
    balances: HashSet<(Term, Option<usize>)>,
}

impl<'a> Lowering<'a> {
    pub fn new(graph: &'a Graph, inputs: &'a Inputs) -> Self {
        let (values, functions, stages, one_sided, balances) = Default::default();
        Self { graph, inputs, values, functions, stages, one_sided, balances }
    }

    /// The value at the centre of the current cell.
    pub fn in_cell(&mut self, term: Term) -> Expr {
        self.number(term, Context::of(None))
    }

    /// The mean over the current cell. Averaging one-sided derivatives makes the integral of `dot(grad(u), grad(u))`
    /// the very energy that the compact Laplacian lowers; central ones would miss the shortest waves.
    pub fn cell_average(&mut self, term: Term) -> Expr {
        let corners = 1 << self.inputs.grid.dimensions();
        let in_corner = |corner| self.number(term, Context { site: Site::Corner(corner), ..Context::of(None) });
        let values: Vec<Expr> = (0..corners).map(in_corner).collect();
        if values.iter().all(|&value| value == values[0]) {
            values[0]
        } else {
            values.into_iter().sum::<Expr>() / corners as f64
        }
    }

    /// The value at the centre of the current cell, in the equation of a field.
    pub fn in_equation(&mut self, term: Term, field: usize) -> Expr {
        self.number(term, Context::of(Some(field)))
    }

    fn number(&mut self, root: Term, context: Context) -> Expr {
        let is_split = |term| match context.site {
            Site::Neighbour(_) => self.graph.uses(term).any(Uses::BOUNDED),
            Site::Face(_) | Site::OnRim(_) if matches!(self.graph.node(term), Node::Unary(Unary::Harmonic, _)) => false,
            _ => !self.is_function(term),
        };
        let is_split = |term| self.graph.node(term).is_pointwise() && is_split(term);
        let terms = self.graph.ordered(root, |term| is_split(term) && !self.values.contains_key(&(term, context)));
        for (term, is_split) in terms.into_iter().map(|term| (term, is_split(term))).collect::<Vec<_>>() {
            if !self.values.contains_key(&(term, context)) {
                let value = if is_split { self.combined(term, context) } else { self.leaf(term, context) };
                if let (Site::Face(axis), None) = (context.site, context.one_sided) {
                    self.one_sided(term, axis);
                }
                self.values.insert((term, context), value);
            }
        }
        as_number(self.values[&(root, context)])
    }

    /// A plain function of operands that have their values.
    fn combined(&mut self, term: Term, context: Context) -> Expr {
        let node = self.graph.node(term);
        let (Node::Binary(operator @ (Binary::Multiply | Binary::Divide), a, b), Site::Face(axis), None) =
            (node, context.site, context.one_sided)
        else {
            return pointwise(node, |operand| self.values[&(operand, context)]);
        };
        let [a, b] = [(a, b), (b, a)].map(|(factor, other)| match self.one_sided[&(other, axis)] {
            faces if faces == false.into() => self.values[&(factor, context)],
            faces => self.number(factor, Context { one_sided: Some(faces), ..context }),
        });
        operator.apply(a, b)
    }

    /// Whether `term` is known everywhere, not just in the cells.
    fn is_function(&self, term: Term) -> bool {
        !self.graph.uses(term).any(Uses::FIELDS | Uses::RANDOM | Uses::BOUNDED | Uses::CENTRES)
    }

    fn leaf(&mut self, term: Term, context: Context) -> Expr {
        let face = match (context.site, self.graph.node(term)) {
            (Site::Neighbour(neighbour), _) => return self.neighbour(term, neighbour, context),
            (Site::OnRim(rim), Node::Field(field)) => {
                return self.inputs.wrapped(self.field_on(field, rim), context.owner);
            }
            (Site::OnRim(rim), _) => return self.number(term, context.at(Site::Face(rim.axis))),
            (Site::Beyond(rim), Node::Field(field)) => return self.field_beyond(field, rim),
            (Site::Beyond(rim), _) => return self.number(term, context.at(Site::Centre)).shifted(rim.cell(-1)),
            (Site::Centre, Node::Marked(Mark::Rate(field), rate)) => return self.rate(field, rate, context),
            (Site::Face(axis), _) => Some(axis),
            (Site::Centre | Site::Corner(_), _) => None,
        };
        if self.is_function(term) {
            let value = self.function(term, face.map_or([0; 3], |axis| along(axis, -1)));
            return if context.in_stencil { self.inputs.wrapped(value, context.owner) } else { value };
        }
        match (self.graph.node(term), face) {
            (Node::Random(distribution, stream), _) => {
                let value = noise::draw(self.inputs, distribution, stream, face);
                if context.in_stencil { self.inputs.wrapped(value, context.owner) } else { value }
            }
            (Node::Derivative(axis, operand), _) => self.derivative(term, axis, operand, context),
            (Node::Unary(Unary::Harmonic, of), Some(axis)) => self.harmonic_mean(of, axis, context),
            (Node::Field(field), Some(axis)) if let Some(faces) = context.one_sided => {
                let mean = self.mean_on_face(term, axis, context);
                self.quartered(field, axis, faces, mean, context.owner)
            }
            (_, Some(axis)) => self.mean_on_face(term, axis, context),
            (_, None) if context.site != Site::Centre => self.number(term, Context { site: Site::Centre, ..context }),
            (Node::Field(field), None) => self.inputs.fields[field],
            (Node::Divergence(axis, flux), None) => self.divergence(axis, flux, context),
            (Node::Advection(axis, velocity, operand), None) => self.advection(axis, velocity, operand, context),
            (Node::Marked(_, inner), None) => self.number(inner, context),
            (node, None) => unreachable!("{node:?} is a function or is split into its operands"),
        }
    }

    /// The right-hand side of a field, with what its `flux` sides add.
    fn rate(&mut self, field: usize, rate: Term, context: Context) -> Expr {
        self.balances.extend(self.addends(rate).into_iter().map(|addend| (addend, Some(field))));
        let value = self.number(rate, Context { owner: Some(field), ..context });
        let inflows = self.inputs.conditions.iter().flat_map(|conditions| &conditions.inflows[field]);
        inflows.fold(value, |value, &inflow| value + self.inflow(inflow, inflow.value, field))
    }

    /// A term of position and time, `halves` half cells away. It needs no ghosts, so its stencils span a single cell.
    fn function(&mut self, root: Term, halves: [i32; 3]) -> Expr {
        let is_open = |term| self.graph.node(term).is_pointwise() && !self.functions.contains_key(&(term, halves));
        for term in self.graph.ordered(root, is_open) {
            if self.functions.contains_key(&(term, halves)) {
                continue;
            }
            let value = match self.graph.node(term) {
                Node::Constant(bits) => f64::from_bits(bits).into(),
                Node::Time => Param::TIME.expr(),
                Node::Parameter(index) => self.inputs.parameters.expr(index),
                Node::Reduce(..) => self.inputs.totals[&term],
                Node::Coordinate(axis) => displaced(self.inputs.position[axis], halves),
                Node::Derivative(axis, of) => self.slope(of, axis, halves, Symmetry::None),
                Node::Divergence(axis, of) => self.slope(of, axis, halves, self.inputs.symmetry),
                Node::Advection(axis, velocity, of) => {
                    as_number(self.function(velocity, halves)) * self.slope(of, axis, halves, Symmetry::None)
                }
                Node::Marked(_, inner) => self.function(inner, halves),
                node => pointwise(node, |operand| self.functions[&(operand, halves)]),
            };
            self.functions.insert((term, halves), value);
        }
        self.functions[&(root, halves)]
    }

    fn slope(&mut self, function: Term, axis: usize, halves: [i32; 3], symmetry: Symmetry) -> Expr {
        let (grid, index) = (&self.inputs.grid, Expr::index(0) + 0.5 * f64::from(halves[0]));
        let [below, above] = [-1, 1]
            .map(|step| as_number(self.function(function, std::array::from_fn(|a| halves[a] + along(axis, step)[a]))));
        let [lower_area, upper_area] = [index, index + 1.0].map(|index| symmetry.area(axis, grid, index));
        (above * upper_area - below * lower_area) * (self.per_length(axis) / symmetry.volume(axis, grid, index))
    }

    fn per_length(&self, axis: usize) -> f64 {
        1.0 / self.inputs.grid.spacing()[axis]
    }
}

fn pointwise(node: Node, value: impl Fn(Term) -> Expr) -> Expr {
    match node {
        Node::Unary(operator, a) => operator.apply(value(a)),
        Node::Binary(operator, a, b) => operator.apply(value(a), value(b)),
        Node::Select(condition, a, b) => as_mask(value(condition)).select(as_number(value(a)), as_number(value(b))),
        _ => unreachable!("{node:?} is not pointwise"),
    }
}

fn displaced(value: Expr, halves: [i32; 3]) -> Expr {
    let moved = (0..3).filter(|&axis| halves[axis] != 0);
    moved.fold(value, |value, axis| value.with_index(axis, Expr::index(axis) + 0.5 * f64::from(halves[axis])))
}
