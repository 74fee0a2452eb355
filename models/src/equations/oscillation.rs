//! Whether the equations oscillate, and how long a step then is stable for a method that is made for decay.
//!
//! This is von Neumann's analysis: with the coefficients frozen in a cell, each stencil multiplies a plane wave by a
//! number, and the rates become a small matrix. It gives only advice, so no result depends on its rounding.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::f64::consts::PI;

use num_complex::Complex64;
use sim_config::language::{Node, Term};
use sim_core::expr::Type;
use sim_core::{Expr, Grid};

use super::eigenvalues::eigenvalues;
use super::sample::Sample;
use super::stiffness::{Link, slopes};
use crate::Expressions;
use crate::stepping::Method;

/// The wavelengths that are tried in each direction.
const WAVELENGTHS: i32 = 16;
/// About the multiplications that finding eigenvalues may take.
const BUDGET: usize = 20_000_000;
/// An imaginary part below this share of a matrix's greatest eigenvalue may be rounding.
const NOISE: f64 = 1e-6;

/// What a stencil does to a wave along one axis.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Factor {
    Difference,
    Mean,
    /// The part of the linear fifth-order upwind derivative that moves a wave, and the one that damps it.
    UpwindShift,
    UpwindDamping,
}

impl Factor {
    fn of_wave(self, phase: f64) -> Complex64 {
        match self {
            Self::Difference => Complex64::I * (2.0 * (0.5 * phase).sin()),
            Self::Mean => (0.5 * phase).cos().into(),
            Self::UpwindShift => {
                Complex64::I * (45.0 * phase.sin() - 9.0 * (2.0 * phase).sin() + (3.0 * phase).sin()) / 30.0
            }
            Self::UpwindDamping => (16.0 / 15.0 * (0.5 * phase).sin().powi(6)).into(),
        }
    }
}

/// The coefficient of each field under each sorted list of axes and factors.
type Symbol = BTreeMap<(usize, Vec<(usize, Factor)>), Expr>;

pub(super) struct Oscillations {
    /// The eigenvalues that are not real: for each size, the one nearest to the imaginary axis, mirrored to its upper left.
    eigenvalues: Vec<Complex64>,
    /// Whether a velocity is zero at the start, but need not stay so.
    pub may_set_in: bool,
}

impl Oscillations {
    /// `None` if they depend on a file, or the derivatives exceed the limits of the language.
    pub fn find(expressions: &Expressions, rates: &[Term], sample: &Sample) -> Option<Self> {
        let mut freezer = Freezer { expressions: expressions.clone(), known: HashMap::new() };
        let symbols: Vec<Symbol> = rates.iter().map(|&rate| freezer.symbol(rate, None)).collect::<Option<_>>()?;
        let entries: Vec<_> =
            symbols.iter().enumerate().flat_map(|(row, symbol)| symbol.keys().map(move |key| (row, key))).collect();
        let is_inside = expressions.inputs.is_inside();
        let coefficients = symbols.iter().flat_map(Symbol::values).map(|&value| is_inside.select(value, 0.0));
        let (mut cells, mut seen) = (sample.values(&coefficients.collect::<Vec<_>>())?, HashSet::new());
        cells.retain(|cell| cell.iter().all(|value| value.is_finite()) && seen.insert(format!("{cell:.2?}")));

        let moves = |factor: Factor| matches!(factor, Factor::Difference | Factor::UpwindShift);
        let may_set_in = entries.iter().enumerate().any(|(index, &(row, key))| {
            let is_transport = row == key.0 && key.1.iter().filter(|&&(_, factor)| moves(factor)).count() == 1;
            let may_change = || sample.parameters.value_of(symbols[row][key]).is_none();
            is_transport && may_change() && cells.iter().all(|cell| cell[index] == 0.0)
        });

        let (size, waves) = (rates.len(), waves(&sample.grid));
        cells.truncate(
            (BUDGET / sample.thinning.pow(2) / (waves.len() * (20 * size.pow(3) + entries.len()))).clamp(1, 256),
        );
        let mut nearest: BTreeMap<i32, Complex64> = BTreeMap::new();
        for wave in waves {
            let of_wave = |factors: &[(usize, Factor)]| {
                factors.iter().map(|&(axis, factor)| factor.of_wave(wave[axis])).product()
            };
            let stencils: Vec<Complex64> = entries.iter().map(|(_, (_, factors))| of_wave(factors)).collect();
            for cell in &cells {
                let mut matrix = vec![vec![Complex64::ZERO; size]; size];
                for ((&(row, &(column, _)), stencil), coefficient) in entries.iter().zip(&stencils).zip(cell) {
                    matrix[row][column] += stencil * coefficient;
                }
                let values = eigenvalues(matrix);
                let noise = NOISE * values.iter().map(|value| value.l1_norm()).fold(0.0, f64::max);
                for value in values.into_iter().filter(|value| value.im.abs() > noise) {
                    let value = Complex64::new(-value.re.abs(), value.im.abs());
                    let kept = nearest.entry((2.0 * value.norm_sqr().log2()) as i32).or_insert(value);
                    *kept = if value.arg() < kept.arg() { value } else { *kept };
                }
            }
        }
        Some(Self { eigenvalues: nearest.into_values().collect(), may_set_in })
    }

    /// Whether some mode turns faster than it decays.
    pub fn are_lasting(&self) -> bool {
        self.eigenvalues.iter().any(|value| value.im > -value.re)
    }

    /// The longest step up to `longest` below which none of them grows. `stages` gives those of a step.
    pub fn stable_step(&self, method: Method, longest: f64, stages: impl Fn(f64) -> u32) -> f64 {
        const PER_OCTAVE: i32 = 8;
        let is_stable = |&dt: &f64| {
            let factor = method.amplification(stages(dt));
            self.eigenvalues.iter().all(|value| factor(value * dt) <= 1.0 + 1e-12)
        };
        let steps = (-50 * PER_OCTAVE..=0).map(|power| longest * (f64::from(power) / f64::from(PER_OCTAVE)).exp2());
        steps.take_while(is_stable).last().unwrap_or(0.0)
    }
}

/// The phases per cell of waves along the axes and the diagonals, from the longest that fits to the shortest.
fn waves(grid: &Grid) -> Vec<[f64; 3]> {
    let cells = grid.cells();
    let directions = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, -1, 0], [1, 0, 1], [0, 1, 1], [1, 1, 1]];
    let directions =
        directions.into_iter().filter(|direction| (0..3).all(|axis| direction[axis] == 0 || cells[axis] > 1));
    let along = |direction: [i32; 3]| {
        (0..WAVELENGTHS).map(move |index| {
            // They crowd toward the short end, where the eigenvalues are greatest.
            let length = (f64::from(index) / f64::from(WAVELENGTHS - 1)).powi(2);
            std::array::from_fn(|axis| f64::from(direction[axis]) * PI / (cells[axis] as f64).powf(length))
        })
    };
    directions.flat_map(along).chain([[0.0; 3]]).collect()
}

struct Freezer {
    expressions: Expressions,
    known: HashMap<(Term, Option<usize>), Symbol>,
}

impl Freezer {
    /// The response of `term` in a cell, or on the faces of an axis.
    fn symbol(&mut self, term: Term, face: Option<usize>) -> Option<Symbol> {
        if let Some(known) = self.known.get(&(term, face)) {
            return Some(known.clone());
        }
        let mut symbol = Symbol::new();
        for (part, slope) in slopes(&mut self.expressions, term)? {
            if face.is_some() && self.is_own_coefficient(part, slope) {
                continue;
            }
            let slope = self.expressions.lower(slope).cast(Type::F64);
            for (key, coefficient) in self.symbol_of_part(part, face)? {
                *symbol.entry(key).or_insert(0.0.into()) += slope * coefficient;
            }
        }
        self.known.insert((term, face), symbol.clone());
        Some(symbol)
    }

    /// Whether `part` is the field in a flux such as k(u) grad(u). Frozen, that looks like a drift, but it only diffuses.
    fn is_own_coefficient(&self, part: Term, slope: Term) -> bool {
        let graph = self.expressions.scope.graph();
        let stencils = graph.ordered(slope, |term| !graph.node(term).is_stencil());
        let mut stencils = stencils.into_iter().filter(|&term| graph.node(term).is_stencil());
        matches!(graph.node(part), Node::Field(_)) && stencils.any(|term| graph.ordered(term, |_| true).contains(&part))
    }

    fn symbol_of_part(&mut self, part: Term, face: Option<usize>) -> Option<Symbol> {
        let link = Link::of(self.expressions.scope.graph(), part, face);
        let onto_face = face.filter(|_| !matches!(link, Link::Jump { .. })).map(|axis| (axis, Factor::Mean));
        let one = Expr::from(1.0);
        let (axis, inner, terms): (_, _, Vec<(&[Factor], Expr)>) = match link {
            Link::Field(field) => return Some([((field, onto_face.into_iter().collect()), one)].into()),
            Link::Jump { axis, of } => (axis, self.symbol(of, None)?, vec![(&[Factor::Difference], one)]),
            Link::Central { axis, of } => {
                (axis, self.symbol(of, None)?, vec![(&[Factor::Difference, Factor::Mean], one)])
            }
            Link::Compact { axis, of } => (axis, self.symbol(of, Some(axis))?, vec![(&[Factor::Difference], one)]),
            Link::Upwind { axis, velocity, of } => {
                let velocity = self.expressions.lower(velocity).cast(Type::F64);
                let terms = vec![(&[Factor::UpwindShift][..], velocity), (&[Factor::UpwindDamping], velocity.abs())];
                (axis, self.symbol(of, None)?, terms)
            }
        };
        let mut symbol = Symbol::new();
        for (((field, earlier), coefficient), &(own, weight)) in
            inner.iter().flat_map(|entry| terms.iter().map(move |term| (entry, term)))
        {
            let mut factors: Vec<_> =
                own.iter().map(|&factor| (axis, factor)).chain(onto_face).chain(earlier.clone()).collect();
            factors.sort();
            *symbol.entry((*field, factors)).or_insert(0.0.into()) +=
                *coefficient * weight / self.expressions.grid().spacing()[axis];
        }
        Some(symbol)
    }
}
