//! Each operation, on every pair of awkward values.

use sim_core::expr::Type;
use sim_core::random::{philox_in_kernel, uniform_in_kernel};
use sim_core::{Action, Expr, Grid, Math, Precision, Program, Result, Schedule, Simulation, when};

use crate::support::{PRECISIONS, Subjects, assert_same_bits, compare_with_reference, label, values};

const AWKWARD: [f64; 23] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.1,
    -0.7,
    1.5,
    -2.5,
    3.0,
    1e-5,
    710.0,
    -745.0,
    123456.789,
    1e-40,
    -1e-42,
    3e38,
    1e-310,
    5e-324,
    1e300,
    -1.7e308,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];

/// The values of each result, cell by cell.
type Columns = Vec<Vec<f64>>;
type Operations = fn(Expr, Expr, Expr) -> Vec<Expr>;

/// The operands of a cell: every pair of awkward values, and a third that depends on both.
fn operands(cell: usize) -> [f64; 3] {
    let (i, j) = (cell % AWKWARD.len(), cell / AWKWARD.len());
    [AWKWARD[i], AWKWARD[j], AWKWARD[(3 * i + 5 * j) % AWKWARD.len()]]
}

/// A program that applies operations, and a way to run it on the operands that a function gives each cell.
fn applying(
    precision: Precision,
    operations: Operations,
    operands: fn(usize) -> [f64; 3],
) -> Result<(Program, impl Fn(&mut Simulation) -> Result<Columns>)> {
    let mut program = Program::builder(Grid::with_unit_spacing(&[AWKWARD.len().pow(2)])?, precision);
    let input = program.field("input", ["a", "b", "c"]);
    let results = operations(input.get(0), input.get(1), input.get(2));
    let output = program.field("output", (0..results.len()).map(|number| number.to_string()));
    let kernel = program.kernel("operations").store(output, &results).add();
    let experiment = move |simulation: &mut Simulation| {
        simulation.paint(input, simulation.grid().whole(), |cell, values| {
            values.copy_from_slice(&operands(cell[0] as usize))
        })?;
        simulation.run(&[Action::Launch(kernel)])?;
        values(simulation, output)
    };
    Ok((program.finish()?, experiment))
}

fn on_every_backend(backends: Subjects, precision: Precision, operations: Operations) -> Result<Vec<Vec<f64>>> {
    let (program, experiment) = applying(precision, operations, operands)?;
    compare_with_reference(backends, program, experiment)
}

fn table(row: impl Fn([f64; 3]) -> Vec<f64>) -> Vec<Vec<f64>> {
    let rows: Vec<_> = (0..AWKWARD.len().pow(2)).map(|cell| row(operands(cell))).collect();
    (0..rows[0].len()).map(|column| rows.iter().map(|row| row[column]).collect()).collect()
}

pub fn arithmetic_is_ieee_754_with_subnormals_and_signed_zeros(backends: Subjects) -> Result<()> {
    let operations: Operations = |a, b, c| {
        let pick = |mask: Expr| mask.select(c, 2.0);
        let mut results =
            vec![a + b, a - b, a * b, a / b, -a, a.abs(), a.sqrt(), a.floor(), a.min(b), a.max(b), a.mul_add(b, c)];
        results
            .extend([a.lt(b), a.le(b), a.equals(b), !a.lt(b) & (a.lt(c) | b.lt(c)), a.lt(b) ^ a.is_finite()].map(pick));
        results.extend(when(a.gt(b), &[a.sqrt() / b], &[c - b]));
        results
    };
    macro_rules! in_rust {
        ($float:ty) => {
            table(|operands| {
                let [a, b, c] = operands.map(|value| value as $float);
                let (least, greatest) = (if a < b { a } else { b }, if a > b { a } else { b });
                let mut results = vec![
                    a + b,
                    a - b,
                    a * b,
                    a / b,
                    -a,
                    a.abs(),
                    a.sqrt(),
                    a.floor(),
                    least,
                    greatest,
                    a.mul_add(b, c),
                ];
                let less = a < b;
                let masks = [less, a <= b, a == b, !less && (a < c || b < c), less ^ a.is_finite()];
                results.extend(masks.map(|mask| if mask { c } else { 2.0 }));
                results.push(if a > b { a.sqrt() / b } else { c - b });
                results.into_iter().map(f64::from).collect()
            })
        };
    }
    assert_same_bits(&on_every_backend(backends, Precision::F64, operations)?, &in_rust!(f64), "reference in f64");
    assert_same_bits(&on_every_backend(backends, Precision::F32, operations)?, &in_rust!(f32), "reference in f32");
    Ok(())
}

pub fn words_casts_and_noise_agree(backends: Subjects) -> Result<()> {
    for precision in PRECISIONS {
        on_every_backend(backends, precision, |a, b, _| {
            let mut results = vec![
                a.cast(Type::F32).sqrt().cast(Type::F64),
                a.cast(Type::F64).sqrt(),
                (a.to_bits() >> 1).bits_to_float(),
            ];
            for ty in [Type::U32, Type::U64] {
                let (p, q) = (a.to_bits().cast(ty), (b.to_bits() >> 3).cast(ty));
                let words = [
                    p + q,
                    p - q,
                    p * q,
                    p & q,
                    p | q,
                    p ^ q,
                    !p,
                    p << 7,
                    p >> 13,
                    p.lt(q).select(p, q),
                    p.equals(q).select(!p, q),
                ];
                results.extend(words.map(|word| ((word >> 20).cast(Type::U32) ^ word.cast(Type::U32)).word_to_float()));
            }
            let words = philox_in_kernel([Expr::index(0), Expr::index(1), (-1.0).into(), 7.0.into()], [42, 1]);
            results.extend(words.map(uniform_in_kernel));
            results
        })?;
    }
    Ok(())
}

const FUNCTIONS: Operations = |a, b, _| {
    vec![
        a.exp(),
        a.ln(),
        a.sin(),
        a.cos(),
        a.tan(),
        a.asin(),
        a.acos(),
        a.atan(),
        a.sinh(),
        a.cosh(),
        a.tanh(),
        a.erf(),
        a.erfc(),
        a.atan2(b),
        a.powf(b),
    ]
};

pub fn functions_agree_and_constants_fold_to_the_kernels_values(backends: Subjects) -> Result<()> {
    on_every_backend(backends, Precision::F32, FUNCTIONS)?;
    let folded = table(|[a, b, c]| {
        FUNCTIONS(a.into(), b.into(), c.into()).iter().filter_map(|value| value.as_constant()).collect()
    });
    let computed = on_every_backend(backends, Precision::F64, FUNCTIONS)?;
    // A constant exponent may be worked out by multiplication instead.
    assert_same_bits(&folded[..12], &computed[..12], "folded constants");
    Ok(())
}

pub fn fast_math_is_close_and_keeps_the_root_of_zero(backends: Subjects) -> Result<()> {
    let operands = |cell: usize| {
        [(cell % 7) as f64 * 1.37f64.powi(cell as i32 % 90 - 45), -0.31 * 1.9f64.powi(cell as i32 % 41 - 20), 0.0]
    };
    for (precision, tolerance) in [(Precision::F64, 1e-7), (Precision::F32, 1e-6)] {
        for backend in backends {
            let (program, experiment) =
                applying(precision, |a, b, _| vec![a / b, a.sqrt(), b.recip_in_range()], operands)?;
            let mut schedule = Schedule::default();
            schedule.math = Math::Fast;
            let found = experiment(&mut Simulation::new(&**backend, program, &schedule)?)?;
            for (cell, (quotient, root)) in found[0].iter().zip(&found[1]).enumerate() {
                let [a, b, _] = operands(cell);
                let is_close = |found: f64, exact: f64| (found - exact).abs() <= tolerance * exact.abs();
                assert!(
                    is_close(*quotient, a / b) && is_close(*root, a.sqrt()) && is_close(found[2][cell], 1.0 / b),
                    "{}: {a} and {b} give {quotient} and {root}",
                    label(&**backend)
                );
            }
        }
    }
    Ok(())
}
