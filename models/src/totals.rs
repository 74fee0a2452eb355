//! Reductions over the grid, as numbers that other expressions read.

use sim_config::language::{Graph, Node, Reduction as Kind, Term};
use sim_core::expr::Type;
use sim_core::{Expr, Param, ProgramBuilder, Reduce, Reduction, Result, Simulation};

use crate::Expressions;
use crate::probe::Probes;

/// The values of `mean`, `integral`, `min`, `max` and `probe` in some formulas. Kernels read them as parameters.
#[derive(Clone, Default)]
pub struct Totals {
    /// That of the current cell, if the grid is curvilinear.
    volume: Option<Expr>,
    reductions: Vec<(Reduction, Vec<Param>)>,
    probes: Vec<Probes>,
}

impl Totals {
    /// None so far. `volume` is that of the current cell if the grid is curvilinear.
    pub fn new(volume: Option<Expr>) -> Self {
        Self { volume, ..Self::default() }
    }

    /// Whether no formula has a reduction.
    pub fn is_empty(&self) -> bool {
        self.reductions.is_empty() && self.probes.is_empty()
    }

    /// Computes them from the present state, whose ghosts must be filled. It waits for the device, unless there are none.
    pub fn update(&self, simulation: &mut Simulation) -> Result<()> {
        for (reduction, params) in &self.reductions {
            let values = simulation.reduce(*reduction)?;
            params.iter().zip(values).for_each(|(&param, value)| simulation.set(param, value));
        }
        self.probes.iter().try_for_each(|probes| probes.update(simulation))
    }

    /// Adds the reductions in `roots`, and tells `expressions` what stands for each.
    pub(crate) fn add(
        &mut self,
        program: &mut ProgramBuilder,
        name: &str,
        expressions: &mut Expressions,
        roots: &[Term],
    ) {
        let mut terms: Vec<_> = roots.iter().flat_map(|&root| reductions(expressions.scope.graph(), root)).collect();
        terms.sort_by_key(|&(term, ..)| term);
        terms.dedup();
        self.add_probes(program, expressions, &terms);
        terms.retain(|(_, kind, _)| !matches!(kind, Kind::Probe(_)));
        let (inputs, mut lowering) = (&expressions.inputs, expressions.lowering());
        let volume = self.volume.or(inputs.symmetry.cell_volume(&inputs.grid));
        let mut reducer =
            Reducer { program, volume, is_inside: inputs.is_inside(), items: Vec::new(), params: Vec::new() };
        let value = |(term, kind, integrand)| {
            let value = match kind {
                Kind::Integral | Kind::Mean => lowering.cell_average(integrand),
                Kind::Min | Kind::Max | Kind::Probe(_) => lowering.in_cell(integrand),
            };
            (term, reducer.reduce(kind, value))
        };
        let values: Vec<_> = terms.into_iter().map(value).collect();
        let Reducer { program, items, params, .. } = reducer;
        self.reductions.extend((!items.is_empty()).then(|| (program.reduction(name, &items), params)));
        expressions.inputs.totals.extend(values);
    }

    fn add_probes(&mut self, program: &mut ProgramBuilder, expressions: &mut Expressions, all: &[(Term, Kind, Term)]) {
        let probe = |&(term, kind, of)| if let Kind::Probe(point) = kind { Some((term, (point, of))) } else { None };
        let (terms, probes): (Vec<_>, Vec<_>) = all.iter().filter_map(probe).unzip();
        if !probes.is_empty() {
            let (probes, results) = Probes::new(program, expressions, &probes, self.is_curvilinear());
            self.probes.push(probes);
            expressions.inputs.totals.extend(terms.into_iter().zip(results));
        }
    }

    pub(crate) fn is_curvilinear(&self) -> bool {
        self.volume.is_some()
    }
}

/// The reductions in `root`, each with its kind and its argument.
pub(crate) fn reductions(graph: &Graph, root: Term) -> Vec<(Term, Kind, Term)> {
    let terms = graph.ordered(root, |term| !matches!(graph.node(term), Node::Reduce(..))).into_iter();
    terms
        .filter_map(|term| if let Node::Reduce(kind, of) = graph.node(term) { Some((term, kind, of)) } else { None })
        .collect()
}

struct Reducer<'a> {
    program: &'a mut ProgramBuilder,
    volume: Option<Expr>,
    /// The cells that count.
    is_inside: Expr,
    items: Vec<Reduce>,
    params: Vec<Param>,
}

impl Reducer<'_> {
    /// The reduction of `value`, in terms of parameters.
    fn reduce(&mut self, kind: Kind, value: Expr) -> Expr {
        let grid = self.program.grid();
        let (cell_volume, cells) = (grid.cell_volume(), grid.whole().len() as f64);
        let is_inside = self.is_inside;
        let sum = |value: Expr| Reduce::Sum(is_inside.select(value, 0.0));
        let weighted = |volume: Expr| sum(value.cast(Type::F64) * volume.cast(Type::F64));
        match (kind, self.volume) {
            (Kind::Min, _) => self.item(Reduce::Min(is_inside.select(value, f64::INFINITY))),
            (Kind::Max, _) => self.item(Reduce::Max(is_inside.select(value, f64::NEG_INFINITY))),
            (Kind::Integral, None) => self.item(sum(value)) * cell_volume,
            (Kind::Mean, None) if is_inside == true.into() => self.item(sum(value)) / cells,
            (Kind::Mean, None) => self.item(sum(value)) / self.item(sum(1.0.into())),
            (Kind::Integral, Some(volume)) => self.item(weighted(volume)),
            (Kind::Mean, Some(volume)) => self.item(weighted(volume)) / self.item(sum(volume)),
            (Kind::Probe(_), _) => unreachable!("a probe reads only a few cells"),
        }
    }

    fn item(&mut self, item: Reduce) -> Expr {
        let param = self.program.param();
        self.items.push(item);
        self.params.push(param);
        param.expr()
    }
}
