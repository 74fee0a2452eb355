//! The entries of `[define]` that `output.fields` names.

use sim_config::language::{Term, Uses};
use sim_config::{Formula, Mistakes, Result};
use sim_core::{Action, Kernel, ProgramBuilder, Simulation};

use crate::{Dataset, Expressions, Setup, Totals};

/// Definitions that frames show as fields.
#[derive(Default)]
pub struct DefinedFields {
    datasets: Vec<Dataset>,
    totals: Totals,
    derive: Option<Kernel>,
}

impl DefinedFields {
    /// Adds those that are asked for and are none of the model's `own` datasets.
    ///
    /// `expressions` knows the model's quantities. `volume` is as for [`Diagnostics::new`](crate::Diagnostics::new).
    pub fn new(
        setup: &Setup,
        program: &mut ProgramBuilder,
        expressions: &Expressions,
        volume: Option<sim_core::Expr>,
        own: &[Dataset],
    ) -> Result<Self> {
        let is_wanted = |name: &String| setup.asked_fields.contains(name) && own.iter().all(|own| own.name != *name);
        let names: Vec<_> = expressions.scope.defined_names().filter(|name| is_wanted(name)).collect();
        if names.is_empty() {
            return Ok(Self::default());
        }
        let (mut expressions, mut totals) = (expressions.clone(), Totals::new(volume));
        let roots: Vec<Term> = Mistakes::collect(names.iter().map(|name| {
            let formula = Formula::parse(name, &name.place)?;
            let root = expressions.scope.scalar(&formula, Uses::CELL | Uses::TIME | Uses::REDUCTIONS);
            let root = root.map_err(|error| error.note("`output.fields` names it"))?;
            expressions.refuse_stencils(&formula, root, &totals).map(|()| root)
        }))?;
        totals.add(program, "defined", &mut expressions, &roots);
        let (mut lowering, is_inside) = (expressions.lowering(), expressions.inputs.is_inside());
        let values: Vec<_> = roots.into_iter().map(|root| is_inside.select(lowering.in_cell(root), 0.0)).collect();
        let names: Vec<_> = names.into_iter().map(|name| name.value.clone()).collect();
        let field = program.field("defined", &names);
        let derive = program.kernel("defined").store(field, &values).auxiliary().add();
        Ok(Self { datasets: Dataset::all_of(field, names, false), totals, derive: Some(derive) })
    }

    /// What they add to [`Model::datasets`](crate::Model::datasets).
    pub fn datasets(&self) -> Vec<Dataset> {
        self.datasets.clone()
    }

    /// Computes them, if there are any, after the `fills` of the quantities' ghosts.
    pub fn derive(&self, simulation: &mut Simulation, fills: &[Action]) -> sim_core::Result<()> {
        let Some(derive) = self.derive else { return Ok(()) };
        simulation.run(fills)?;
        self.totals.update(simulation)?;
        simulation.run(&[Action::Launch(derive)])
    }
}
