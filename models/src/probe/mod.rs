//! `probe`: a value at a point, interpolated linearly along each axis between the centres of the cells around it.
//!
//! It is a weighted sum over those few cells, so its cost does not grow with the grid, and its bits do not depend on
//! which ranks hold them. A point's *index* counts cells from the centre of the first.

mod curvilinear;

use std::array::from_fn;

use sim_config::language::{AXES, Term, Uses};
use sim_core::expr::{Op, Type};
use sim_core::program::Footprint;
use sim_core::{Error, Expr, Field, Grid, Param, ProgramBuilder, Reduce, Reduction, Region, Result, Simulation};

use crate::Expressions;
use crate::host::HostFunction;
use curvilinear::Locator;

/// The probes of some formulas.
#[derive(Clone)]
pub(crate) struct Probes {
    weights: Weights,
    locator: Option<Locator>,
    /// Probes of the same value share its kernels.
    samplers: Vec<Sampler>,
    /// Each with the number of its sampler, and what stands for its result.
    points: Vec<(Point, usize, Param)>,
}

impl Probes {
    /// `probes` has each one's point and value. It returns what stands for their results.
    pub fn new(
        program: &mut ProgramBuilder,
        expressions: &Expressions,
        probes: &[([Option<Term>; 3], Term)],
        is_curvilinear: bool,
    ) -> (Self, Vec<Expr>) {
        let (weights, inputs) = (Weights::new(program), &expressions.inputs);
        let locator = is_curvilinear.then(|| Locator::new(program, &weights, &inputs.position));
        let (mut lowering, mut samplers, mut points) = (expressions.lowering(), Vec::<Sampler>::new(), Vec::new());
        for &(point, term) in probes {
            let value = lowering.in_cell(term);
            let sampler = samplers.iter().position(|sampler| sampler.value == value).unwrap_or_else(|| {
                samplers.push(Sampler::new(program, &weights, value, inputs.is_inside()));
                samplers.len() - 1
            });
            points.push((Point::new(expressions, point), sampler, program.param()));
        }
        let results = points.iter().map(|(.., result)| result.expr()).collect();
        (Self { weights, locator, samplers, points }, results)
    }

    /// Computes them from the present state, whose ghosts must be filled.
    pub fn update(&self, simulation: &mut Simulation) -> Result<()> {
        for (number, (point, sampler, result)) in self.points.iter().enumerate() {
            let (sampler, grid) = (&self.samplers[*sampler], simulation.grid().clone());
            let (place, origin) = point.evaluate(|param| simulation.get(param));
            let wraps = if self.locator.is_some() { [false; 3] } else { sampler.periodic_axes(simulation) };
            let index = match &self.locator {
                Some(locator) => locator.index(simulation, &self.weights, number, &place)?,
                None => point.index(&grid, &place, &origin, wraps).ok(),
            };
            let value = match index {
                Some(index) => sampler.at(simulation, &self.weights, index, wraps)?,
                None if point.is_fixed.iter().all(|&is_fixed| is_fixed) => return Err(Error::Invalid(outside(&place))),
                None => f64::NAN,
            };
            simulation.set(*result, value);
        }
        Ok(())
    }
}

fn outside(place: &[f64]) -> String {
    format!("the probe at {place:?} lies outside the grid")
}

/// What is wrong with a point that can never lie within a uniform grid.
pub(crate) fn objection(expressions: &Expressions, point: [Option<Term>; 3]) -> Option<String> {
    let (point, grid) = (Point::new(expressions, point), expressions.grid());
    let (place, origin) = point.evaluate(|_| 0.0);
    let axis = point.index(grid, &place, &origin, [false; 3]).err().filter(|&axis| point.is_fixed[axis])?;
    let [from, to] = [0, grid.cells()[axis]].map(|faces| grid.lower()[axis] + faces as f64 * grid.spacing()[axis]);
    Some(format!("{}, whose {} runs from {from} to {to}", outside(&place), AXES[axis]))
}

#[derive(Clone)]
struct Point {
    coordinates: HostFunction,
    /// The centre of the first cell, if the grid is uniform.
    origin: HostFunction,
    /// For each axis, whether neither the point nor the grid moves along it.
    is_fixed: Vec<bool>,
}

impl Point {
    fn new(expressions: &Expressions, point: [Option<Term>; 3]) -> Self {
        let (inputs, graph) = (&expressions.inputs, expressions.scope.graph());
        let terms: Vec<Term> = point.into_iter().flatten().collect();
        let follows_window = |axis: usize| inputs.has_window && axis + 1 == terms.len();
        let is_fixed = |axis: usize| !graph.uses(terms[axis]).any(Uses::TIME) && !follows_window(axis);
        let coordinates: Vec<Expr> = terms.iter().map(|&term| expressions.lower(term)).collect();
        Self {
            coordinates: inputs.parameters.on_host(&coordinates),
            origin: inputs.parameters.on_host(&inputs.position),
            is_fixed: (0..terms.len()).map(is_fixed).collect(),
        }
    }

    /// The coordinates, and those of the first cell.
    fn evaluate(&self, param: impl Fn(Param) -> f64) -> (Vec<f64>, Vec<f64>) {
        let input = |input| if let Op::Param(own) = input { param(own) } else { 0.0 };
        (self.coordinates.evaluate(input), self.origin.evaluate(input))
    }

    /// Its index on a uniform grid, or else an axis along which it lies outside.
    fn index(&self, grid: &Grid, place: &[f64], origin: &[f64], wraps: [bool; 3]) -> Result<[f64; 3], usize> {
        let mut index = [0.0; 3];
        for (axis, (place, origin)) in place.iter().zip(origin).enumerate() {
            let (spacing, cells) = (grid.spacing()[axis], grid.cells()[axis] as f64);
            // A point that misses a centre or a side only by rounding lies on it.
            let slack = 8.0 * f64::EPSILON * (place.abs() + origin.abs()) / spacing;
            let exact = (place - origin) / spacing;
            let own = Some((2.0 * exact).round() / 2.0).filter(|near| (near - exact).abs() <= slack).unwrap_or(exact);
            index[axis] = if wraps[axis] && !self.is_fixed[axis] { (own + 0.5).rem_euclid(cells) - 0.5 } else { own };
            if !(-0.5..=cells - 0.5).contains(&index[axis]) {
                return Err(axis);
            }
        }
        Ok(index)
    }
}

/// Two cells along an axis, and the share that the second has in a point.
#[derive(Clone, Copy)]
struct Pair {
    first: i64,
    second: i64,
    share: f64,
}

impl Pair {
    /// Beyond the last centre the share leaves the range from 0 to 1, unless the axis wraps.
    fn around(index: f64, cells: usize, wraps: bool) -> Self {
        let (below, cells) = (index.floor() as i64, cells as i64);
        let first = if wraps { below } else { below.clamp(0, (cells - 2).max(0)) };
        let share = if cells > 1 { index - first as f64 } else { 0.0 };
        Self { first: first.rem_euclid(cells), second: (first + 1).rem_euclid(cells), share }
    }

    fn ranges(self) -> Vec<std::ops::Range<i64>> {
        let Self { first, second, .. } = self;
        let joined = first..second + 1;
        if first <= second { vec![joined] } else { vec![first..first + 1, second..second + 1] }
    }
}

/// For each axis, the parameters that tell kernels the first cell of a [`Pair`] and the share of the second.
#[derive(Clone)]
struct Weights(Vec<[Param; 2]>);

impl Weights {
    fn new(program: &mut ProgramBuilder) -> Self {
        Self((0..program.grid().dimensions()).map(|_| [program.param(), program.param()]).collect())
    }

    /// The sum of a value times its cell's weight. A cell without weight may hold anything.
    fn sum(&self, value: Expr, counts: Expr) -> Reduce {
        let along = |(axis, &[first, share]): (usize, &[Param; 2])| {
            Expr::index(axis).equals(first).select(1.0 - share.expr(), share)
        };
        let weight = self.0.iter().enumerate().map(along).fold(Expr::from(1.0), |product, factor| product * factor);
        Reduce::Sum((counts & !weight.equals(0.0)).select(weight * value.cast(Type::F64), 0.0))
    }

    /// Computes such sums over the cells of these pairs.
    fn reduce(&self, simulation: &mut Simulation, sums: Reduction, pairs: [Pair; 3]) -> Result<Vec<f64>> {
        let mut boxes = vec![simulation.grid().whole()];
        for (axis, (&[first, share], pair)) in self.0.iter().zip(pairs).enumerate() {
            simulation.set(first, pair.first as f64);
            simulation.set(share, pair.share);
            let cut = |cells: Region| pair.ranges().into_iter().map(move |range| cells.with_range(axis, range));
            boxes = boxes.into_iter().flat_map(cut).collect();
        }
        let parts: Vec<_> =
            boxes.into_iter().map(|cells| simulation.reduce_over(sums, cells)).collect::<Result<_>>()?;
        Ok((0..parts[0].len()).map(|item| parts.iter().map(|part| part[item]).sum()).collect())
    }
}

/// Interpolates one value.
#[derive(Clone)]
struct Sampler {
    value: Expr,
    fields: Vec<Field>,
    /// That of the value, and if some cells do not count, that of the weights of the others.
    sums: Reduction,
    is_masked: bool,
}

impl Sampler {
    fn new(program: &mut ProgramBuilder, weights: &Weights, value: Expr, is_inside: Expr) -> Self {
        let is_masked = is_inside != true.into();
        let sums = [value, 1.0.into()].map(|value| weights.sum(value, is_inside));
        let fields = Footprint::of(&[value]).fields.into_iter().map(|(field, _)| field).collect();
        Self { value, fields, sums: program.reduction("probe", &sums[..=usize::from(is_masked)]), is_masked }
    }

    /// The axes on which it reads fields, and all of them wrap around.
    fn periodic_axes(&self, simulation: &Simulation) -> [bool; 3] {
        let each = self.fields.iter().filter_map(|&field| simulation.program().periodic_axes(field));
        each.reduce(|a, b| from_fn(|axis| a[axis] && b[axis])).unwrap_or_default()
    }

    fn at(&self, simulation: &mut Simulation, weights: &Weights, index: [f64; 3], wraps: [bool; 3]) -> Result<f64> {
        let cells = simulation.grid().cells();
        let pairs = from_fn(|axis| Pair::around(index[axis], cells[axis], wraps[axis]));
        if !self.is_masked {
            return Ok(weights.reduce(simulation, self.sums, pairs)?[0]);
        }
        // With negative weights, those of the cells that count might add up to nothing.
        let sums = weights.reduce(
            simulation,
            self.sums,
            pairs.map(|pair| Pair { share: pair.share.clamp(0.0, 1.0), ..pair }),
        )?;
        Ok(sums[0] / sums[1])
    }
}
