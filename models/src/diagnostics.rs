//! The table `[diagnostics]`.

use sim_config::language::{Graph, Node, Reduction as Kind, Scope, Term, Uses};
use sim_config::{All, At, Formula, Mistakes, Name, Result};
use sim_core::expr::{Op, Type};
use sim_core::{Expr, Param, ProgramBuilder, Reduce, Reduction, Simulation};

use crate::host::HostFunction;
use crate::{Expressions, Setup};

/// Most series that a config may ask for.
const MAX_DIAGNOSTICS: usize = 256;
/// The series that the output always has.
const BUILT_IN: [&str; 2] = ["time", "step"];

/// The series that the config asks for.
pub struct Diagnostics {
    names: Vec<String>,
    reduction: Option<Reduction>,
    /// Stand for the results of the reduction in `combine`.
    placeholders: Vec<Param>,
    combine: HostFunction,
}

impl Diagnostics {
    /// Adds the config's diagnostics to the program, and checks the definitions that nothing has used.
    ///
    /// `expressions` knows the model's quantities. `volume` is that of the current cell if the grid is curvilinear,
    /// where stencils are refused. `taken` names the model's own series.
    pub fn new(
        setup: &Setup,
        program: &mut ProgramBuilder,
        mut expressions: Expressions,
        volume: Option<Expr>,
        taken: &[String],
    ) -> Result<Self> {
        let roots = roots(setup, &mut expressions.scope, volume.is_some(), taken)?;
        let volume = volume.or(expressions.inputs.symmetry.cell_volume(&setup.grid));
        let is_inside = expressions.inputs.is_inside();
        let mut reducer = Reducer { program, volume, is_inside, items: Vec::new(), placeholders: Vec::new() };
        let mut lowering = expressions.lowering();
        let mut terms: Vec<_> = roots.iter().flat_map(|&root| reductions(expressions.scope.graph(), root)).collect();
        terms.sort_by_key(|&(term, ..)| term);
        terms.dedup();
        for (term, kind, integrand) in terms {
            let value = match kind {
                Kind::Integral | Kind::Mean => lowering.cell_average(integrand),
                Kind::Min | Kind::Max => lowering.in_cell(integrand),
            };
            lowering.define(term, reducer.reduce(kind, value));
        }
        let Reducer { program, items, placeholders, .. } = reducer;
        Ok(Self {
            names: setup.diagnostics.0.iter().map(|(name, _)| name.value.clone()).collect(),
            reduction: (!items.is_empty()).then(|| program.reduction("diagnostics", &items)),
            placeholders,
            combine: HostFunction::new(&roots.into_iter().map(|root| lowering.in_cell(root)).collect::<Vec<_>>()),
        })
    }

    /// The mistakes that [`Diagnostics::new`] would find, for reporting them together with others, or the series' terms.
    pub(crate) fn check(setup: &Setup, scope: &mut Scope) -> Result<Vec<Term>> {
        roots(setup, scope, false, &[])
    }

    /// The names of the series.
    pub fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    /// Their present values. The ghosts of the quantities' fields must be filled.
    pub fn evaluate(&self, simulation: &mut Simulation) -> sim_core::Result<Vec<f64>> {
        let reduced = self.reduction.map_or(Ok(Vec::new()), |reduction| simulation.reduce(reduction))?;
        Ok(self.combine.evaluate(|input| {
            let Op::Param(param) = input else { unreachable!("outside its reductions a diagnostic reads no cell") };
            self.placeholders.iter().position(|&own| own == param).map_or(simulation.get(param), |item| reduced[item])
        }))
    }
}

fn roots(setup: &Setup, scope: &mut Scope, is_curvilinear: bool, taken: &[String]) -> Result<Vec<Term>> {
    let entries = &setup.diagnostics.0;
    if let Some((name, _)) = entries.get(MAX_DIAGNOSTICS) {
        return Err(name.error(format!("[diagnostics] has more than the limit of {MAX_DIAGNOSTICS} entries")));
    }
    let roots = Mistakes::collect(entries.iter().map(|(name, formula)| {
        (check_name(name, taken), series(formula, scope, is_curvilinear)).all().map(|((), root)| root)
    }));
    (roots, scope.check_definitions()).all().map(|(roots, ())| roots)
}

fn check_name(name: &At<String>, taken: &[String]) -> Result<()> {
    Name::new(name)?;
    if BUILT_IN.contains(&name.as_str()) || taken.contains(name) {
        return Err(name
            .error(format!("the output already has a series `{}`", name.value))
            .help("choose another name"));
    }
    Ok(())
}

fn series(formula: &Formula, scope: &mut Scope, is_curvilinear: bool) -> Result<Term> {
    let root = scope.scalar(formula, Uses::REDUCTIONS | Uses::TIME)?;
    let has_stencil = |&(_, _, integrand): &_| scope.graph().uses(integrand).any(Uses::STENCILS);
    if is_curvilinear && reductions(scope.graph(), root).iter().any(has_stencil) {
        return Err(formula.error("stencils such as grad and laplace need a uniform grid"));
    }
    Ok(root)
}

/// The reductions in `root`, each with its kind and its argument.
fn reductions(graph: &Graph, root: Term) -> Vec<(Term, Kind, Term)> {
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
    placeholders: Vec<Param>,
}

impl Reducer<'_> {
    /// The reduction of `value`, in terms of placeholders.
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
        }
    }

    fn item(&mut self, item: Reduce) -> Expr {
        let placeholder = self.program.param();
        self.items.push(item);
        self.placeholders.push(placeholder);
        placeholder.expr()
    }
}
