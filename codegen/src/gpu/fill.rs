//! The kernels of one fill, which are one for each axis, as a single launch.
//!
//! An axis's kernel runs on lines across the grid, and touches only their *rim*: the ghosts and the few cells that
//! they are made from. So each axis is cut into its rim, with both ends as one piece, and chunks of its middle. A block
//! takes one piece of each axis. No line's rim leaves that brick, so blocks share no cell that is written, and each
//! runs its lines of every kernel in the kernels' order. Edges and corners thus get the bits of separate launches.

use std::array::from_fn;
use std::ops::Range;

use sim_core::backend::Launch;
use sim_core::device::{Argument, Buffer, Dialect, Function, Threads};
use sim_core::expr::{Op, post_order};
use sim_core::program::{KernelDefinition, Role};
use sim_core::{Device, Expr, Field, Kernel, Layout, Math, Program, Result, Table};

use crate::order::{Aim, arrange};
use crate::plan::Plan;
use crate::print::{Printer, distance, emit, global_index};

const AXES: [&str; 3] = ["x", "y", "z"];
/// A brick on a face has as many lines as this.
const THREADS: usize = 256;

/// How one axis is cut. Piece 0 is the rim, and the chunks of the middle follow.
struct Pieces {
    /// The indices on which the other axes' kernels run.
    all: Range<i64>,
    middle: Range<i64>,
    chunk: usize,
}

/// Two or three kernels that fill one field's ghosts.
pub(super) struct JointFill {
    /// Each with its axis, in order.
    kernels: Vec<(Kernel, usize)>,
    pieces: [Pieces; 3],
    /// The arguments: those of all the kernels, each once.
    tables: Vec<Table>,
    fields: Vec<Field>,
}

impl JointFill {
    /// The fill that begins with this kernel, if there is one and it has more.
    pub fn starting_with(program: &Program, first: Kernel) -> Option<Self> {
        let Role::Ghosts { .. } = program.kernel(first).role else { return None };
        let kernels = fills(program).into_iter().find(|kernels| kernels.len() > 1 && kernels[0].0 == first)?;
        let definitions = || kernels.iter().map(|&(kernel, _)| program.kernel(kernel));
        let cells = program.kernel_layout(first, 1).interior().size();
        let chunk = if cells.contains(&1) { THREADS } else { THREADS.isqrt() };
        let pieces = from_fn(|axis| {
            let (cells, margin) = (cells[axis] as i64, definitions().map(|kernel| kernel.margin[axis] as i64).max());
            let all = -margin.unwrap_or(0)..cells + margin.unwrap_or(0);
            let own = kernels.iter().find(|&&(_, own)| own == axis);
            let depth = own.map(|&(kernel, _)| depth(program.kernel(kernel), axis, cells));
            Pieces { middle: depth.map_or(all.clone(), |depth| depth..depth.max(cells - depth)), all, chunk }
        });
        let tables = distinct(definitions().flat_map(|kernel| kernel.footprint.tables.iter().copied()));
        let fields = distinct(definitions().flat_map(KernelDefinition::fields));
        Some(Self { kernels, pieces, tables, fields })
    }

    /// The number of launches that it stands for.
    pub fn len(&self) -> usize {
        self.kernels.len()
    }

    /// The storage of each of its fields, if `launches` begins with this whole fill.
    pub fn storages(&self, program: &Program, launches: &[Launch]) -> Option<Vec<usize>> {
        let (launches, mut places) = (launches.get(..self.len())?, vec![None; self.fields.len()]);
        for (launch, &(kernel, _)) in launches.iter().zip(&self.kernels) {
            let mut arguments = program.kernel(kernel).fields().zip(launch.places());
            let agrees = (launch.kernel(), launch.region(), launch.row())
                == (kernel, program.region(kernel), launches[0].row())
                && arguments.all(|(field, &place)| *places[self.argument(field)].get_or_insert(place) == place);
            agrees.then_some(())?;
        }
        places.into_iter().collect()
    }

    pub fn tables(&self) -> &[Table] {
        &self.tables
    }

    /// `buffers` holds the tables, the fields and the batch's words.
    pub fn launch<'a>(
        &self,
        device: &dyn Device,
        function: &dyn Function,
        buffers: impl Iterator<Item = &'a dyn Buffer>,
        row: usize,
    ) -> Result<()> {
        let arguments: Vec<_> = buffers.map(Argument::Buffer).chain([Argument::I32(row as i32)]).collect();
        let blocks = self.bricks().map(|pieces| count(&pieces)).sum();
        let threads = THREADS.min(function.max_threads()).min(device.info().max_block[0]);
        device.launch(function, Threads { blocks: [blocks, 1, 1], block: [threads, 1, 1] }, &arguments)
    }

    fn argument(&self, field: Field) -> usize {
        self.fields.iter().position(|&known| known == field).expect("every kernel's fields are listed")
    }

    /// For each kernel, the pieces of the bricks that lie on its rim and on that of no kernel before it.
    fn bricks(&self) -> impl Iterator<Item = [Range<usize>; 3]> {
        (0..self.len()).map(|number| {
            from_fn(|axis| {
                let Pieces { middle, chunk, .. } = &self.pieces[axis];
                let end = 1 + ((middle.end - middle.start) as usize).div_ceil(*chunk);
                match self.kernels.iter().position(|&(_, own)| own == axis) {
                    Some(position) if position == number => 0..1,
                    Some(position) if position > number => 0..end,
                    _ => 1..end,
                }
            })
        })
    }

    /// The text from the parameter list on.
    pub fn function(&self, program: &Program, layout: &Layout, dialect: Dialect) -> String {
        let mut out = Printer::new(false, Math::Exact, &self.tables);
        let tables = (0..self.tables.len()).map(|number| format!("GLOBAL const f64 *RESTRICT t{number}, "));
        let arrays = (0..self.fields.len()).map(|number| format!("GLOBAL real *a{number}, "));
        emit!(out, "({}GLOBAL const u64 *RESTRICT words, i32 row_start) {{", tables.chain(arrays).collect::<String>());
        emit!(out, "GLOBAL const u64 *const row = words + row_start;");
        self.find_brick(&mut out);
        for (number, &(kernel, axis)) in self.kernels.iter().enumerate() {
            let kernel = program.kernel(kernel);
            // Only a kernel that runs on ghosts reads what another has written.
            if number > 0 && kernel.margin != [0; 3] {
                out.line(dialect.global_barrier);
            }
            self.lines(&mut out, kernel, axis, layout);
        }
        emit!(out, "}}");
        out.finish()
    }

    /// Declares the block's piece of each axis, and how many indices it has.
    fn find_brick(&self, out: &mut Printer) {
        emit!(out, "i32 piece_x = 0, piece_y = 0, piece_z = 0;");
        let mut before = 0;
        for pieces in self.bricks().filter(|pieces| count(pieces) > 0) {
            emit!(out, "if (BLOCK_X >= {before}u) {{");
            let mut stride = 1;
            for (name, range) in AXES.into_iter().zip(&pieces) {
                emit!(out, "piece_{name} = {} + (BLOCK_X - {before}u) / {stride}u % {}u;", range.start, range.len());
                stride *= range.len();
            }
            emit!(out, "}}");
            before += stride;
        }
        for (name, Pieces { all, middle, chunk }) in AXES.into_iter().zip(&self.pieces) {
            let rim = (middle.start - all.start) + (all.end - middle.end);
            emit!(out, "const i32 first_{name} = {} + (piece_{name} - 1) * {chunk};", middle.start);
            emit!(out, "const u32 count_{name} = piece_{name} ? min({chunk}, {} - first_{name}) : {rim};", middle.end);
        }
    }

    /// The block's threads take the brick's lines along `axis` in turn.
    fn lines(&self, out: &mut Printer, kernel: &KernelDefinition, axis: usize, layout: &Layout) {
        let across = [usize::from(axis == 0), 2 - usize::from(axis == 2)];
        let ([inner, outer], name) = (across.map(|axis| AXES[axis]), AXES[axis]);
        emit!(out, "NOT_UNROLLED");
        emit!(
            out,
            "for (u32 n = THREAD_X; n < (piece_{name} ? 0 : count_{inner} * count_{outer}); n += BLOCK_SIZE_X) {{"
        );
        emit!(out, "const i32 {name} = 0, n_{inner} = n % count_{inner}, n_{outer} = n / count_{inner};");
        for (name, Pieces { all, middle, .. }) in across.map(|axis| (AXES[axis], &self.pieces[axis])) {
            let below = middle.start - all.start;
            let on_rim = format!("n_{name} < {below} ? {} : {}", all.start, middle.end - below);
            emit!(out, "const i32 {name} = n_{name} + (piece_{name} ? first_{name} : {on_rim});");
        }
        let [_, row, plane] = layout.strides();
        emit!(out, "const i64 i = {} + x + (i64)y * {row} + (i64)z * {plane};", layout.index(0, [0; 3]));
        let element = |field, component, offset| {
            format!("(a{} + i)[{}]", self.argument(field), distance(layout, component, offset))
        };
        let leaf = |node: Expr| match node.op() {
            Op::Index { axis, offset } => global_index(axis, AXES[axis], offset),
            Op::Load { field, component, offset } => element(field, component, offset),
            op => unreachable!("{op:?} is no leaf of a ghost kernel"),
        };
        let plan = Plan::new(kernel, layout.precision(), None, |_| false);
        let values = &plan.passes[0].parts[0].values;
        out.exchange_names(Default::default());
        out.statements(&arrange(values, &|_| false, Aim::LivenessAndLatency), &leaf);
        for (store, &value) in kernel.stores.iter().zip(values) {
            emit!(out, "{} = {};", element(store.field, store.component, store.offset), out.value(value));
        }
        emit!(out, "}}");
    }
}

/// The runs of ghost kernels that fill one field along different axes. Those of one field have the same margins.
fn fills(program: &Program) -> Vec<Vec<(Kernel, usize)>> {
    let mut fills = Vec::<Vec<(Kernel, usize)>>::new();
    for (kernel, definition) in program.kernels() {
        let Role::Ghosts { axis } = definition.role else { continue };
        let fits = |&(other, along): &_| along != axis && program.kernel(other).writes(definition.stores[0].field);
        match fills.last_mut() {
            Some(fill) if fill.iter().all(fits) => fill.push((kernel, axis)),
            _ => fills.push(vec![(kernel, axis)]),
        }
    }
    fills
}

/// How far from the nearer end of a line a ghost kernel reads the field that it fills.
fn depth(kernel: &KernelDefinition, axis: usize, cells: i64) -> i64 {
    let read = post_order(&kernel.roots).into_iter().filter_map(|node| match node.op() {
        Op::Load { field, offset, .. } if kernel.writes(field) => Some(i64::from(offset[axis])),
        _ => None,
    });
    read.map(|index| (index + 1).min(cells - index)).max().unwrap_or(0)
}

fn count(pieces: &[Range<usize>; 3]) -> usize {
    pieces.iter().map(Range::len).product()
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}
