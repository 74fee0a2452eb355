//! Some cells of the first state, seen on the host before any field exists.

use sim_core::expr::Op;
use sim_core::{Expr, Grid, Param};

use crate::Parameters;
use crate::host::HostFunction;
use crate::lowering::Inputs;

/// The operations that sampling one list of values may take.
const BUDGET: usize = 5_000_000;

pub(super) struct Sample {
    pub grid: Grid,
    pub dt: f64,
    pub parameters: Parameters,
    pub thinning: usize,
    /// Each load of a field in the current cell, with its first value. It is empty if a file gives them.
    pub initial: Vec<(Expr, Expr)>,
}

impl Sample {
    pub fn new(inputs: &Inputs, dt: f64, initial: Vec<(Expr, Expr)>) -> Self {
        Self {
            grid: inputs.grid.clone(),
            dt,
            parameters: inputs.parameters.clone(),
            thinning: inputs.thinning,
            initial,
        }
    }

    /// Functions of the state in each of the cells, unless they need a file.
    pub fn values(&self, functions: &[Expr]) -> Option<Vec<Vec<f64>>> {
        let reads_memory = |value: &Expr| value.variation().reads_memory();
        let is_known = !self.initial.is_empty() && !self.initial.iter().any(|(_, value)| reads_memory(value));
        if !is_known && functions.iter().any(reads_memory) {
            return None;
        }
        let is_uniform = functions.iter().all(|value| value.variation().is_uniform());
        let functions = self.parameters.on_host(functions);
        let fields: Vec<(Op, HostFunction)> =
            self.initial.iter().map(|&(field, value)| (field.op(), self.parameters.on_host(&[value]))).collect();
        let at = |cell: [i64; 3], input: Op| match input {
            Op::Index { axis, offset } => (cell[axis] + i64::from(offset)) as f64,
            Op::Param(Param::DT) => self.dt,
            _ => 0.0,
        };
        let load_cost = fields.iter().map(|(_, value)| value.cost()).max().unwrap_or(0);
        let cost = functions.cost() + functions.loads() * load_cost;
        let in_cell = |cell: [i64; 3]| {
            functions.evaluate(|input| {
                let Op::Load { field, component, offset } = input else { return at(cell, input) };
                let centred = Op::Load { field, component, offset: [0; 3] };
                let neighbour = std::array::from_fn(|axis| cell[axis] + i64::from(offset[axis]));
                let (_, value) = fields.iter().find(|(load, _)| *load == centred).expect("rates read only the state");
                value.evaluate(|input| at(neighbour, input))[0]
            })
        };
        let count = if is_uniform { 1 } else { ((BUDGET / cost.max(1)).min(4096) / self.thinning).max(27) };
        Some(self.cells().take(count).map(in_cell).collect())
    }

    /// The corners, the middles of edges and faces and the centre, where seeds tend to sit; then an even scatter.
    fn cells(&self) -> impl Iterator<Item = [i64; 3]> {
        // Steps with no rational relation fill a cube evenly (Roberts' R3 sequence).
        const STEPS: [f64; 3] = [0.819_172_513_396_164_5, 0.671_043_606_703_789_3, 0.549_700_477_901_970_3];
        let landmarks = (0..27).map(|index| [index % 3, index / 3 % 3, index / 9].map(|half| 0.5 * f64::from(half)));
        let scatter = (1..).map(|index: i32| STEPS.map(|step| (step * f64::from(index)).fract()));
        let last = self.grid.cells().map(|cells| (cells - 1) as f64);
        landmarks.chain(scatter).map(move |point| std::array::from_fn(|axis| (point[axis] * last[axis]).round() as i64))
    }
}
