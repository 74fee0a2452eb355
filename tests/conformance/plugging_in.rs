//! The example's backend, and what the suite and a run say of a backend that is flawed.

#[allow(dead_code, reason = "only its backend is used here")]
#[path = "../../examples/own_backend.rs"]
mod own_backend;

use std::sync::Arc;

use sim_backend_cpu::Cpu;
use sim_core::backend::{self, Batch, Request};
use sim_core::{Action, Backend, Error, Expr, Grid, Layout, Precision, Program, Result, Schedule, Simulation};

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    /// It cannot round down, and forgets failed checks. So that the suite is quick, it lacks large grids too.
    Careless,
    /// These three would let generated code leave its arrays.
    SwapsKernels,
    AllocatesTooLittle,
    TakesAnotherProgram,
}

struct Flawed(Arc<dyn Backend>, Flaw);

impl Backend for Flawed {
    fn name(&self) -> &'static str {
        "flawed"
    }

    fn device_name(&self) -> String {
        self.0.device_name()
    }

    fn row_alignment(&self) -> usize {
        self.0.row_alignment()
    }

    fn allocate(&self, layout: Layout, components: usize) -> Result<Box<dyn backend::Field>> {
        if layout.interior().len() > 1000 {
            return Err(Error::OutOfMemory { bytes: layout.bytes(components), device: self.device_name() });
        }
        self.0.allocate(layout, components - usize::from(self.1 == Flaw::AllocatesTooLittle))
    }

    fn grid(&self, program: &Arc<Program>) -> Result<Box<dyn backend::Grid>> {
        let own = if self.1 == Flaw::TakesAnotherProgram { Arc::new((**program).clone()) } else { program.clone() };
        Ok(Box::new(FlawedGrid(self.0.grid(&own)?, self.1, own)))
    }
}

struct FlawedGrid(Box<dyn backend::Grid>, Flaw, Arc<Program>);

impl backend::Grid for FlawedGrid {
    fn compile(&self, requests: &[Request]) -> Result<Vec<Arc<dyn backend::Kernel>>> {
        for kernel in requests.iter().filter(|_| self.1 == Flaw::Careless).map(|request| self.2.kernel(request.kernel))
        {
            if sim_core::expr::post_order(&kernel.roots).iter().any(|node| node.op() == sim_core::expr::Op::Floor) {
                let (kernel, operation) = (kernel.name.clone(), "the operation Floor".into());
                return Err(Error::Unsupported { backend: "flawed", kernel, operation });
            }
        }
        let mut kernels = self.0.compile(requests)?;
        kernels.rotate_left(usize::from(self.1 == Flaw::SwapsKernels));
        Ok(kernels)
    }

    fn adopt(&mut self, kernels: &[Arc<dyn backend::Kernel>]) -> Result<()> {
        self.0.adopt(kernels)
    }

    fn run(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        self.0.run(batch)
    }

    fn reduce(&mut self, batch: &mut Batch<'_>) -> Result<Vec<u64>> {
        self.0.reduce(batch)
    }

    fn take_fault(&mut self) -> Result<Option<u64>> {
        Ok(None)
    }
}

#[test]
fn the_suite_names_each_flaw_of_a_backend() {
    let backend: Arc<dyn Backend> = Arc::new(Flawed(Arc::new(sim_backend_cpu::Reference), Flaw::Careless));
    let failures = sim::conformance::check(&backend).unwrap_err();
    let cause = |name: &str| failures.iter().find(|(check, _)| check.starts_with(name)).map(|(_, cause)| cause);
    let lacking = "the flawed backend lacks the operation Floor, which kernel `operations` needs";
    assert_eq!(cause("arithmetic_is_ieee"), Some(lacking));
    assert!(cause("a_fault_names").is_some_and(|cause| cause.contains("`bad` is not finite")), "{failures}");
    assert_eq!(cause("words_casts"), None);
}

#[test]
fn a_backend_in_safe_rust_cannot_lead_generated_code_astray() -> Result<()> {
    let gpus = crate::support::compiled_backends().iter().filter(|backend| backend.device().is_some()).cloned();
    for inner in gpus.chain([Arc::new(Cpu::new()?) as _]) {
        for (flaw, phrase) in [
            (Flaw::SwapsKernels, "not those of the grid's program"),
            (Flaw::AllocatesTooLittle, "another shape"),
            (Flaw::TakesAnotherProgram, "another program"),
        ] {
            let mut program = Program::builder(Grid::with_unit_spacing(&[5])?, Precision::F64);
            let field = program.field("u", ["a", "b"]);
            let [kernel, _] = [1, 0].map(|own| program.kernel("k").store_component(field, own, Expr::index(0)).add());
            let outcome = Simulation::new(&Flawed(inner.clone(), flaw), program.finish()?, &Schedule::default())
                .and_then(|mut simulation| simulation.run(&[Action::Launch(kernel)]).and(simulation.take_fault()));
            assert!(outcome.as_ref().is_err_and(|error| error.to_string().contains(phrase)), "{outcome:?}");
        }
    }
    Ok(())
}
