//! The whole `sim` command with one more model, as the `main.rs` of a crate that depends only on `sim`:
//! `cargo run --release --example own_model -- run examples/own_model.toml`.

use std::process::ExitCode;
use std::sync::Arc;

use sim::config::{At, Config, Formula, NonNegative, section};
use sim::core::{Action, Field, Kernel, Param, Program, Result, Simulation};
use sim::models::{Dataset, Diagnostics, Expressions, Model, Physics, Setup};

section! {
    struct Keys {
        /// The share that decays in a unit of time.
        rate: NonNegative,
    }
}

section! {
    struct Initial {
        /// The amount at the start.
        amount: Formula,
    }
}

/// Exponential decay in each cell.
struct Decay {
    program: Arc<Program>,
    amount: Field,
    /// Sets the first state, unless a file gives it.
    start: Option<Kernel>,
    step: [Action; 2],
    diagnostics: Diagnostics,
}

impl Physics for Decay {
    const NAME: &'static str = "decay";
    type Keys = Keys;
    type Initial = Initial;

    fn build(config: &Config, setup: &Setup, keys: Keys, initial: Option<At<Initial>>) -> sim::config::Result<Self> {
        let mut program = setup.program();
        let amount = program.field("amount", ["amount"]);
        let next = program.twin(amount);
        let decayed = amount.get(0) * (-keys.rate.0 * Param::DT.expr()).exp();
        let step =
            [Action::Launch(program.kernel("decay").store_finite(next, &[decayed]).add()), Action::Swap(amount, next)];

        let first = initial.map(|initial| Expressions::new(config, setup)?.initial(&initial.amount)).transpose()?;
        let start = first.map(|first| program.kernel("start").store_finite(amount, &[first]).auxiliary().add());
        let quantities = Expressions::with_quantities(config, setup, &[("amount".into(), amount.get(0))])?;
        let diagnostics = Diagnostics::new(setup, &mut program, quantities, None, &[])?;
        Ok(Self { program: setup.finish(config, program)?, amount, start, step, diagnostics })
    }
}

impl Model for Decay {
    fn program(&self) -> Arc<Program> {
        self.program.clone()
    }

    fn datasets(&self) -> Vec<Dataset> {
        vec![Dataset { name: "amount".into(), units: "mol".into(), field: self.amount, component: 0, is_state: true }]
    }

    fn diagnostic_names(&self) -> Vec<String> {
        self.diagnostics.names()
    }

    fn initialize(&mut self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(self.start.map(Action::Launch).as_slice())
    }

    /// No kernel reads a neighbour, so there are no ghosts to fill.
    fn begin(&mut self, _: &mut Simulation) -> Result<()> {
        Ok(())
    }

    fn step(&mut self, simulation: &mut Simulation, dt: f64, _: bool) -> Result<f64> {
        simulation.run(&self.step).map(|()| dt)
    }

    fn config_diagnostics(&self) -> Option<&Diagnostics> {
        Some(&self.diagnostics)
    }

    fn diagnostics(&mut self, simulation: &mut Simulation) -> Result<Vec<f64>> {
        self.diagnostics.evaluate(simulation)
    }
}

fn main() -> ExitCode {
    sim::App::new().model::<Decay>().main()
}
