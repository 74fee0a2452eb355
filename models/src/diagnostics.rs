//! The table `[diagnostics]`.

use std::panic::AssertUnwindSafe;

use sim_config::language::{Binary, Node, Reduction, Scope, Term, Unary, Uses};
use sim_config::{All, At, Formula, Mistakes, Name, Result};
use sim_core::{Expr, Program, ProgramBuilder, Simulation};

use crate::host::HostFunction;
use crate::query::Context;
use crate::totals::reductions;
use crate::{Expressions, Query, Setup, Totals, probe};

/// Most series that a config may ask for.
const MAX_DIAGNOSTICS: usize = 256;
/// The series that the output always has.
const BUILT_IN: [&str; 2] = ["time", "step"];

/// The series that the config asks for.
pub struct Diagnostics {
    names: Vec<String>,
    totals: Totals,
    combine: HostFunction,
    /// It is only ever copied, so no panic can leave it half changed.
    context: AssertUnwindSafe<Context>,
}

impl Diagnostics {
    /// The name of the series that is 1 where `time.until` holds. The driver keeps it out of the output.
    #[doc(hidden)]
    pub const UNTIL: &str = "time.until";

    /// Adds the config's diagnostics to the program, and checks the definitions that nothing has used.
    ///
    /// `expressions` knows the model's quantities. `volume` is that of the current cell if the grid is curvilinear,
    /// where stencils are refused. `taken` names the model's own series. The quantities' fields must have their fills.
    pub fn new(
        setup: &Setup,
        program: &mut ProgramBuilder,
        mut expressions: Expressions,
        volume: Option<Expr>,
        taken: &[String],
    ) -> Result<Self> {
        let roots = roots(setup, &mut expressions.scope, volume.is_some(), taken)?;
        if volume.is_none() {
            Mistakes::collect(formulas(setup).zip(&roots).map(|(own, &root)| check_probes(own, root, &expressions)))?;
        }
        let boundaries = program.boundaries().map(|(field, boundary)| (field, boundary.clone())).collect();
        let context = AssertUnwindSafe(Context { expressions: expressions.clone(), volume, boundaries });
        let mut totals = Totals::new(volume);
        totals.add(program, "diagnostics", &mut expressions, &roots);
        let (mut lowering, names) = (expressions.lowering(), setup.diagnostics.0.iter().map(|(name, _)| name.as_str()));
        Ok(Self {
            names: names.chain(setup.until.as_ref().map(|_| Self::UNTIL)).map(String::from).collect(),
            totals,
            combine: HostFunction::new(&roots.into_iter().map(|root| lowering.in_cell(root)).collect::<Vec<_>>()),
            context,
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
        self.totals.update(simulation)?;
        Ok(self.combine.with_params_of(simulation))
    }

    /// Prepares any formula of the same quantities, for the model that runs this program.
    #[doc(hidden)]
    pub fn query(&self, formula: &Formula, running: &Program) -> Result<Query> {
        Query::new(&self.context, formula, running)
    }
}

fn formulas(setup: &Setup) -> impl Iterator<Item = &Formula> {
    setup.diagnostics.0.iter().map(|(_, formula)| formula).chain(&setup.until)
}

fn roots(setup: &Setup, scope: &mut Scope, is_curvilinear: bool, taken: &[String]) -> Result<Vec<Term>> {
    let entries = &setup.diagnostics.0;
    if let Some((name, _)) = entries.get(MAX_DIAGNOSTICS) {
        return Err(name.error(format!("[diagnostics] has more than the limit of {MAX_DIAGNOSTICS} entries")));
    }
    let roots = Mistakes::collect(entries.iter().map(|(name, formula)| {
        (check_name(name, taken), series(formula, scope, is_curvilinear)).all().map(|((), root)| root)
    }));
    let until = setup.until.as_ref().map(|formula| condition(formula, scope, is_curvilinear)).transpose();
    let (roots, until, ()) = (roots, until, scope.check_definitions()).all()?;
    Ok(roots.into_iter().chain(until).collect())
}

/// Any number but 0 would count as true, and end the run at once.
fn condition(formula: &Formula, scope: &mut Scope, is_curvilinear: bool) -> Result<Term> {
    let root = series(formula, scope, is_curvilinear)?;
    match scope.graph().node(root) {
        Node::Unary(Unary::Not, _) | Node::Binary(Binary::And | Binary::Or, ..) => Ok(root),
        Node::Binary(operator, ..) if operator.is_comparison() => Ok(root),
        _ => Err(formula
            .error("`time.until` must be a condition on reductions or on `t`")
            .help("write a comparison, as in \"max(u) < 0.1\"; the time at which a run ends is `time.end`")),
    }
}

fn check_probes(formula: &Formula, root: Term, expressions: &Expressions) -> Result<()> {
    let objection = |(_, kind, _)| match kind {
        Reduction::Probe(point) => probe::objection(expressions, point).map(|cause| formula.error(cause)),
        _ => None,
    };
    Mistakes::refuse(reductions(expressions.scope.graph(), root).into_iter().filter_map(objection))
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
