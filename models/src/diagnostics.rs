//! The table `[diagnostics]`.

use sim_config::language::{Scope, Term, Uses};
use sim_config::{All, At, Formula, Mistakes, Name, Result};
use sim_core::expr::Op;
use sim_core::{Expr, ProgramBuilder, Simulation};

use crate::host::HostFunction;
use crate::totals::reductions;
use crate::{Expressions, Setup, Totals};

/// Most series that a config may ask for.
const MAX_DIAGNOSTICS: usize = 256;
/// The series that the output always has.
const BUILT_IN: [&str; 2] = ["time", "step"];

/// The series that the config asks for.
pub struct Diagnostics {
    names: Vec<String>,
    totals: Totals,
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
        let mut totals = Totals::new(volume);
        totals.add(program, "diagnostics", &mut expressions, &roots);
        let mut lowering = expressions.lowering();
        Ok(Self {
            names: setup.diagnostics.0.iter().map(|(name, _)| name.value.clone()).collect(),
            totals,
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
        self.totals.update(simulation)?;
        Ok(self.combine.evaluate(|input| {
            let Op::Param(param) = input else { unreachable!("outside its reductions a diagnostic reads no cell") };
            simulation.get(param)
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
