//! The backends under test, and ways to feed and compare them.

use std::io::Write;
use std::sync::{Arc, LazyLock};

use sim::BackendChoice;
use sim_backend_cpu::{Cpu, Reference, Vectors};
use sim_core::random::{philox, uniform};
use sim_core::{Backend, Field, Precision, Program, Result, Schedule, Simulation};

pub const PRECISIONS: [Precision; 2] = [Precision::F64, Precision::F32];

/// Every backend that this machine has, except `reference`; `cpu` once for each set of vector instructions.
pub fn compiled_backends() -> &'static [Arc<dyn Backend>] {
    static BACKENDS: LazyLock<Vec<Arc<dyn Backend>>> = LazyLock::new(|| {
        let cpus = Vectors::available()
            .into_iter()
            .map(|vectors| Ok(Arc::new(Cpu::with_vectors(vectors)?) as Arc<dyn Backend>));
        let opened = cpus
            .map(|cpu| (BackendChoice::Cpu, cpu))
            .chain([BackendChoice::Opencl, BackendChoice::Cuda].map(|choice| (choice, choice.open())));
        opened
            .filter_map(|(choice, backend)| {
                backend.inspect_err(|error| skip(error, choice == BackendChoice::Cuda)).ok()
            })
            .collect()
    });
    &BACKENDS
}

/// Reports a skip where the test harness does not hide it. Under CI only what needs a real GPU may be skipped.
pub fn skip(reason: &dyn std::fmt::Display, needs_gpu: bool) {
    let must_have_gpu = std::env::var("SIM_TEST_REQUIRE_GPU").is_ok_and(|value| !["", "0"].contains(&value.as_str()));
    assert!(!(needs_gpu && must_have_gpu), "SIM_TEST_REQUIRE_GPU is set, but {reason}");
    assert!(needs_gpu || !std::env::var("CI").is_ok_and(|value| value == "true"), "CI may not skip this: {reason}");
    _ = writeln!(std::io::stderr(), "skipped: {reason}");
}

pub fn all_backends() -> impl Iterator<Item = &'static dyn Backend> {
    [&Reference as &dyn Backend].into_iter().chain(compiled_backends().iter().map(|backend| &**backend))
}

pub fn label(backend: &dyn Backend) -> String {
    format!("{} ({})", backend.name(), backend.device_name())
}

/// A number between -1 and 1 that depends on the cell and the component alone.
pub fn noise(cell: [i64; 3], component: usize) -> f64 {
    let words = philox([cell[0] as u32, cell[1] as u32, cell[2] as u32, component as u32], [1, 2]);
    2.0 * uniform(words[0]) - 1.0 + 1e-7 * uniform(words[1])
}

pub fn paint_noise(simulation: &mut Simulation, field: Field) -> Result<()> {
    simulation.paint(field, simulation.grid().part(), |cell, values| {
        values.iter_mut().enumerate().for_each(|(component, value)| *value = noise(cell, component));
    })
}

/// Every component of a field in this rank's cells.
pub fn values(simulation: &mut Simulation, field: Field) -> Result<Vec<Vec<f64>>> {
    (0..field.components()).map(|component| Ok(simulation.array(field, component)?.into_iter().collect())).collect()
}

/// Compares bits, except that all NaNs count as equal.
#[track_caller]
pub fn assert_same_bits(found: &[Vec<f64>], expected: &[Vec<f64>], context: &str) {
    assert!(found.iter().map(Vec::len).eq(expected.iter().map(Vec::len)), "{context}: the shapes differ");
    for (component, (found, expected)) in found.iter().zip(expected).enumerate() {
        for (cell, (a, b)) in found.iter().zip(expected).enumerate() {
            let same = a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
            assert!(same, "{context}: component {component} of cell {cell} is {a:e}, not {b:e}");
        }
    }
}

/// Runs `experiment` on the reference and on each compiled backend, compares, and returns the reference's result.
pub fn compare_with_reference(
    program: Program,
    experiment: impl Fn(&mut Simulation) -> Result<Vec<Vec<f64>>>,
) -> Result<Vec<Vec<f64>>> {
    let (program, schedule) = (Arc::new(program), Schedule::default());
    let expected = experiment(&mut Simulation::new(&Reference, program.clone(), &schedule)?)?;
    for backend in compiled_backends() {
        let found = experiment(&mut Simulation::new(&**backend, program.clone(), &schedule)?)?;
        assert_same_bits(&found, &expected, &format!("{} in {}", label(&**backend), program.precision()));
    }
    Ok(expected)
}
