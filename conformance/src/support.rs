//! Ways to feed backends, and to compare them.

use std::sync::Arc;

use sim_backend_cpu::Reference;
use sim_core::random::{philox, uniform};
use sim_core::{Backend, Field, Precision, Program, Result, Schedule, Simulation};

pub const PRECISIONS: [Precision; 2] = [Precision::F64, Precision::F32];

/// The backends under test. They share each result of the reference.
pub type Subjects<'a> = &'a [Arc<dyn Backend>];

/// The reference, and then the others, for a check that knows the answer by itself.
pub fn with_reference(backends: Subjects) -> Vec<Arc<dyn Backend>> {
    [&[Arc::new(Reference) as _], backends].concat()
}

/// Whether a backend has the name of an earlier one, as the `cpu` backend with narrower vectors has.
pub fn is_variant(backends: Subjects, number: usize) -> bool {
    backends[..number].iter().any(|earlier| earlier.name() == backends[number].name())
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

/// Runs `experiment` on the reference and on each backend, compares, and returns the reference's result.
pub fn compare_with_reference(
    backends: Subjects,
    program: Program,
    experiment: impl Fn(&mut Simulation) -> Result<Vec<Vec<f64>>>,
) -> Result<Vec<Vec<f64>>> {
    let (program, schedule) = (Arc::new(program), Schedule::default());
    let expected = experiment(&mut Simulation::new(&Reference, program.clone(), &schedule)?)?;
    for backend in backends {
        let found = experiment(&mut Simulation::new(&**backend, program.clone(), &schedule)?)?;
        assert_same_bits(&found, &expected, &format!("{} in {}", label(&**backend), program.precision()));
    }
    Ok(expected)
}
