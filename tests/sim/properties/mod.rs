//! What must hold for any data, tried on rough random fields with fixed seeds.

mod equations;
mod euler;
mod shallow_water;

use ndarray::{ArrayD, Axis};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use sim::Case;

use crate::support::inline::started;
use crate::support::{Result, max_abs};

/// The cells and their sizes along a problem's own axes, `a` and `b`.
const CELLS: [usize; 2] = [9, 7];
const SPACING: [f64; 2] = [0.5, 0.7];

/// One way to put a problem on the grid: its units, and which of its axes is x.
#[derive(Clone, Copy, Debug)]
struct Frame {
    length: f64,
    time: f64,
    /// The unit of density, or of a typed-in field.
    amount: f64,
    is_transposed: bool,
    /// Whether `a` runs against the grid's axis.
    is_mirrored: bool,
}

impl Frame {
    const PLAIN: Self = Self { length: 1.0, time: 1.0, amount: 1.0, is_transposed: false, is_mirrored: false };

    fn any() -> impl Strategy<Value = Self> {
        let unit = || (-6.0..6.0).prop_map(|power| 10_f64.powf(power));
        (unit(), unit(), unit(), any::<[bool; 2]>()).prop_map(|(length, time, amount, [is_transposed, is_mirrored])| {
            Self { length, time, amount, is_transposed, is_mirrored }
        })
    }

    /// Starts a problem that is written in this frame's words:
    ///
    /// - `L`, `T` and `M` are the units, `a` and `b` the position in them, and `S` the sign of the axis `a`;
    /// - `@a` and `@b` are the names of the grid's axes, and `@[p; q]` lists two things in the grid's order;
    /// - `@(p; q)` lists the sides at the start and the end of `a` in that order;
    /// - `r0` to `r4` are random in each cell, between 0 and 1, and the same in every frame.
    fn start(self, problem: &str, seed: u32, settings: &[&str]) -> Result<Case> {
        let Self { length, time, amount, is_transposed, is_mirrored } = self;
        let ([ha, hb], [na, nb]) = (SPACING, CELLS);
        let (sign, origin) = if is_mirrored { (-1.0, na as f64 * ha) } else { (1.0, 0.0) };
        let draws = (0..5).map(|k| {
            format!("r{k} = 'mod(4375.85 * sin(12.9 * floor(a/{ha}) + 78.2 * floor(b/{hb}) + {seed} + {k}/7), 1)'\n")
        });
        let text = format!(
            "{problem}\n[grid]\ncells = @[{na}; {nb}]\nspacing = @['{ha} * L'; '{hb} * L']\n[define]\nL = {length:e}\nT = {time:e}\n\
             M = {amount:e}\nS = {sign}\na = '{origin} + S * @a / L'\nb = '@b / L'\n{}",
            draws.collect::<String>()
        );
        let text = ordered(&ordered(&text, ["@[", "]"], is_transposed), ["@(", ")@"], is_mirrored);
        let [a, b] = if is_transposed { ["y", "x"] } else { ["x", "y"] };
        started(&text.replace("@a", a).replace("@b", b), settings)
    }

    /// A field indexed `[b, a]`, in the unit given.
    fn field(self, case: &mut Case, name: &str, unit: f64) -> Result<ArrayD<f64>> {
        let (own_a, own_b) = if self.is_transposed { ("y", "x") } else { ("x", "y") };
        let sign = if self.is_mirrored && name.ends_with("@a") { -1.0 } else { 1.0 };
        let values = case.field(&name.replace("@a", own_a).replace("@b", own_b))? * (sign / unit);
        let mut values = if self.is_transposed { values.reversed_axes() } else { values };
        if self.is_mirrored {
            values.invert_axis(Axis(1));
        }
        Ok(values)
    }
}

/// Turns each `p; q` between two marks into a list.
fn ordered(text: &str, [open, close]: [&str; 2], is_swapped: bool) -> String {
    let mut parts = text.split(open);
    let head = parts.next().unwrap_or_default().to_owned();
    parts.fold(head, |all, part| {
        let ((p, q), rest) =
            part.split_once(close).and_then(|(pair, rest)| Some((pair.split_once(';')?, rest))).expect("a pair");
        let [first, second] = if is_swapped { [q, p] } else { [p, q] };
        format!("{all}[{first}, {second}]{rest}")
    })
}

/// Tries a property on some seeds and frames. `SIM_TEST_CASES` asks for more of them.
fn for_any(cases: u32, property: impl Fn(u32, Frame) -> Result) {
    let cases = std::env::var("SIM_TEST_CASES").map_or(cases, |count| count.parse().expect("a number of cases"));
    let config = ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(13),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Default::default()
    };
    let outcome = TestRunner::new(config).run(&(0..1000_u32, Frame::any()), |(seed, frame)| {
        property(seed, frame).map_err(|error| TestCaseError::fail(error.to_string()))
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

#[track_caller]
fn assert_agree(what: &str, found: &ArrayD<f64>, expected: &ArrayD<f64>, tolerance: f64) {
    let difference = max_abs(&(found - expected)) / max_abs(expected);
    assert!(difference <= tolerance, "{what} differs by {difference:e} of its size");
}

/// A field's name, and its unit in a frame.
type Measured = (&'static str, fn(Frame) -> f64);

/// Asserts that a problem ends in a frame as it does in the plain one.
fn assert_same_in(frame: Frame, problem: &str, seed: u32, fields: &[Measured], tolerance: f64) -> Result {
    let frames = [Frame::PLAIN, frame];
    let [mut first, mut second] = [frames[0].start(problem, seed, &[])?, frames[1].start(problem, seed, &[])?];
    first.finish()?;
    second.finish()?;
    for (name, unit) in fields {
        let expected = frames[0].field(&mut first, name, unit(frames[0]))?;
        assert_agree(name, &frames[1].field(&mut second, name, unit(frames[1]))?, &expected, tolerance);
    }
    Ok(())
}

/// Asserts that the steps that a problem chooses lead where `steps` fixed ones do.
fn assert_as_with_short_steps(
    problem: &str,
    seed: u32,
    (steps, end): (u32, f64),
    field: &str,
    tolerance: f64,
) -> Result {
    let fixed = format!("time = {{ dt = {}, end = {end} }}", end / f64::from(steps));
    let [mut chosen, mut fixed] = [
        Frame::PLAIN.start(problem, seed, &[&format!("time.end={end}")])?,
        Frame::PLAIN.start(problem, seed, &[&fixed])?,
    ];
    chosen.finish()?;
    fixed.finish()?;
    assert_agree(field, &chosen.field(field)?, &fixed.field(field)?, tolerance);
    Ok(())
}
