//! C source for the `cpu` backend, with explicit vectors.
//!
//! Each pass becomes one function that computes a tile:
//!
//! ```c
//! void k(real *const *arrays, const u64 *row, const i64 *box, real *buffers, u64 *results);
//! ```
//!
//! `arrays` points at each of the kernel's tables, then at cell zero of each of its fields, and last of the scratch
//! field. `box` holds the tile's lower and upper corners, then those of the kernel's cells. `buffers` is the thread's
//! room for tiled stages. `results` gathers the complement of the first fault's key, and then the folds.

mod source;

use sim_core::backend::PassReport;
use sim_core::expr::{Type, post_order};
use sim_core::program::{KernelDefinition, Reach, Role};
use sim_core::{Error, Kernel, KernelSchedule, Layout, Math, Precision, Program, Result};

use crate::choices::{common_candidates, varying};
use crate::plan::{Candidate, Pass, Plan};
use crate::print::{SCALAR_PRELUDE, type_name};

/// The longest row of a tile. Longer ones would push a row's neighbours out of the first cache.
const LONGEST_ROW: usize = 1024;
/// How much of the second cache the planes of a tile may fill.
const CACHE_BYTES: usize = 600 << 10;
/// With fewer rows, too much of a tile's work and traffic would be its overlap with the next.
const FEWEST_ROWS: usize = 16;
/// A pass with fewer instructions for each plane that it revisits waits for the cache. It gains more by a small tile,
/// with half as many rows that are cut short, than it loses to the overlap.
const LIGHT_COST_PER_PLANE: usize = 6;
const SHORTEST_ROW: usize = 64;
/// The most bytes of buffers that a forced tile may need for each thread.
const MOST_BUFFER_BYTES: usize = 1 << 30;
/// On a smaller grid, finding the quiet cells and compiling for them cost more than they save.
const LEAST_SPARED_CELLS: usize = 8192;

/// How vectors are filled in one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Lanes {
    count: usize,
    /// Whether the lanes have 64 bits.
    wide: bool,
}

/// One generated function.
pub struct Function {
    /// The text from the parameter list on. [`unit`] adds a name and a prelude.
    pub text: String,
    pub lanes: Lanes,
    /// The largest tile that it may be given.
    pub tile: [usize; 3],
    /// Whether the schedule asks for exactly that tile.
    pub tile_is_forced: bool,
    pub buffer_bytes: usize,
    /// How far beyond the kernel's cells it is run.
    pub reach: Reach,
    /// Roughly the instructions for each vector of cells.
    pub cost: usize,
}

/// A kernel, planned and printed for the CPU.
pub struct Generated {
    pub functions: Vec<Function>,
    /// If its last pass spares quiet boxes, what runs there for each state of rest. It is empty if nothing does.
    pub at_rest: Option<Vec<Function>>,
    plan: Plan,
    ordering: bool,
}

/// Buffering a value costs a store and a load for each reader.
fn tiling_pays(stage: &Candidate) -> bool {
    stage.saving() > 8 + stage.components * (stage.offsets + 1) * 2
}

impl Generated {
    pub fn new(
        program: &Program,
        kernel: Kernel,
        layout: &Layout,
        vector_bytes: usize,
        choices: KernelSchedule,
        math: Math,
    ) -> Result<Self> {
        let spares = program.rest_for(kernel, choices, program.grid().part().len() >= LEAST_SPARED_CELLS).is_some();
        let (kernel, mut plain) = (program.kernel(kernel), KernelSchedule::default());
        plain.ordering = choices.ordering;
        let copy = |copy| Ok(Self::of(program, copy, layout, vector_bytes, plain, math)?.functions.remove(0));
        let at_rest = spares.then(|| kernel.at_rest.copies().iter().map(copy).collect()).transpose()?;
        Ok(Self { at_rest, ..Self::of(program, kernel, layout, vector_bytes, choices, math)? })
    }

    /// Those of its passes, and then those for the states of rest.
    pub fn all_functions(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().chain(self.at_rest.iter().flatten())
    }

    fn of(
        program: &Program,
        kernel: &KernelDefinition,
        layout: &Layout,
        vector_bytes: usize,
        choices: KernelSchedule,
        math: Math,
    ) -> Result<Self> {
        let plan = Plan::new(kernel, program.precision(), choices.placement, tiling_pays);
        let ordering = choices.ordering.unwrap_or(true);
        let refuse = |reason: String| Err(Error::Schedule { kernel: kernel.name.clone(), reason });
        if choices.block.is_some_and(|block| block.contains(&0)) {
            return refuse("a tile needs at least one cell along each axis".into());
        }
        let mut functions = Vec::new();
        for pass in &plan.passes {
            let (lanes, room) = (lanes(pass, program.precision(), vector_bytes), layout.padded().size());
            let tile = choices.block.unwrap_or_else(|| cache_sized_tile(kernel, pass, layout));
            let tile = std::array::from_fn(|axis| tile[axis].min(room[axis]));
            let vectors = kernel.role != Role::Ghosts { axis: 0 };
            let writer = source::Writer {
                grid: program.grid(),
                layout,
                kernel,
                plan: &plan,
                pass,
                tile,
                ordering,
                lanes: if vectors { lanes.count } else { 1 },
            };
            let buffer_bytes = writer.buffer_values() * program.precision().bytes();
            if buffer_bytes > MOST_BUFFER_BYTES {
                return refuse(format!(
                    "a tile of {tile:?} cells needs {} MiB of buffers for each thread",
                    buffer_bytes >> 20
                ));
            }
            let cost = pass.parts.iter().map(|part| crate::work::cost(&part.values) + 2 * part.values.len()).sum();
            let tile_is_forced = choices.block.is_some();
            functions.push(Function {
                text: writer.function(math),
                lanes,
                tile,
                tile_is_forced,
                buffer_bytes,
                reach: pass.reach(),
                cost,
            });
        }
        Ok(Self { functions, at_rest: None, plan, ordering })
    }

    pub fn scratch_bytes(&self, layout: &Layout) -> u64 {
        self.plan.scratch_bytes(layout)
    }

    pub fn reports(&self, program: &Program, kernel: Kernel) -> Vec<PassReport> {
        let describe = |(pass, function): (&Pass, &Function)| {
            let mut report = crate::work::report(program.kernel(kernel), pass, program.precision());
            report.schedule.placement = self.plan.placement;
            report.schedule.ordering = Some(self.ordering);
            report.schedule.block = Some(function.tile);
            report.source = Some((unit(program.precision(), function.lanes, &[&function.text]), "c"));
            report
        };
        self.plan.passes.iter().zip(&self.functions).map(describe).collect()
    }
}

/// As many lanes as the widest value that varies along x allows.
fn lanes(pass: &Pass, precision: Precision, vector_bytes: usize) -> Lanes {
    let mut nodes = pass
        .parts
        .iter()
        .flat_map(|part| post_order(&part.values).into_iter().filter(|node| node.variation().along(0)));
    let is_wide = |ty: Type| matches!(ty, Type::F64 | Type::U64);
    let wide = precision == Precision::F64
        || nodes.any(|node| is_wide(node.ty()))
        || pass.parts.iter().any(|part| part.values.iter().any(|value| value.ty() == Type::U64));
    Lanes { count: vector_bytes / if wide { 8 } else { 4 }, wide }
}

/// Whole rows, and as many of them as keep the planes that a stencil revisits in the cache.
fn cache_sized_tile(kernel: &KernelDefinition, pass: &Pass, layout: &Layout) -> [usize; 3] {
    let [nx, ny, nz] = layout.padded().size();
    let fields = kernel.footprint.fields.iter().map(|(field, reach)| field.components() * (reach.spread()[2] + 1));
    let planes =
        fields.chain(pass.tiles().iter().map(|part| part.values.len() * (part.depth(2) - 1))).sum::<usize>().max(1);
    let row = nx.min(LONGEST_ROW);
    if nz == 1 || kernel.footprint.reach().spread()[2] == 0 {
        return [row, ny, nz];
    }
    let (cells, few_rows) = (CACHE_BYTES / (planes * layout.precision().bytes()), FEWEST_ROWS / 2);
    if cells < few_rows * row && pass.cost(crate::work::cost) < LIGHT_COST_PER_PLANE * planes {
        return [(cells / few_rows).max(1).next_multiple_of(SHORTEST_ROW).min(row), few_rows, nz];
    }
    [row, (cells / row).max(FEWEST_ROWS), nz]
}

/// A file that defines `k0`, `k1` and so on.
pub fn unit(precision: Precision, lanes: Lanes, functions: &[&str]) -> String {
    let list = |item: &dyn Fn(usize) -> String| (0..lanes.count).map(item).collect::<Vec<_>>().join(", ");
    let mut text = format!(
        "{}{SCALAR_PRELUDE}typedef {} real;\n#define REAL_SUFFIX \"{}\"\n#define LANES {}\n#define WIDE_LANES {}\n\
         #define MASK_LANE {}\n#define IN_EVERY_LANE(a) {}\n#define LANE_NUMBERS {}\n{}",
        include_str!("../dialects/c.h"),
        type_name(precision.into()),
        if precision == Precision::F64 { "pd" } else { "ps" },
        lanes.count,
        u8::from(lanes.wide),
        if lanes.wide { "i64" } else { "i32" },
        list(&|_| "a".into()),
        list(&|lane| lane.to_string()),
        include_str!("../dialects/vector.h"),
    );
    for (number, function) in functions.iter().enumerate() {
        text += &format!("\nvoid k{number}{function}");
    }
    text
}

/// Functions that measure a roofline: `k0` copies `box[3]` values, and `k1` does `box[3]` rounds of fused
/// multiply-adds. It returns the text and the operations of one round.
pub fn roofline_unit(precision: Precision, vector_bytes: usize) -> (String, usize) {
    const CHAINS: usize = 12;
    let lanes = Lanes { count: vector_bytes / precision.bytes(), wide: precision == Precision::F64 };
    let real = type_name(precision.into());
    let each = |text: &dyn Fn(usize) -> String| (0..CHAINS).map(text).collect::<String>();
    let copy = "for (i64 x = box[0]; x < box[3]; x += LANES) { vreal v = LOAD(from + x); STORE(to + x, v + v); }";
    let copy = format!("{} {{\n  real *to = arrays[1], *from = arrays[0];\n  {copy}\n}}\n", source::PARAMETERS);
    let chains = format!(
        "{} {{\n  const vreal a = LOAD(arrays[0]);\n{}  for (i64 round = box[0]; round < box[3]; round++) {{\n{}  }}\n  STORE(buffers, a{});\n}}\n",
        source::PARAMETERS,
        each(&|n| format!("  vreal v{n} = a + {n};\n")),
        each(&|n| format!("    v{n} = fma_v{real}(v{n}, a, a);\n")),
        each(&|n| format!(" + v{n}")),
    );
    (unit(precision, lanes, &[&copy, &chains]), 2 * CHAINS * lanes.count)
}

/// What the tuner varies on a CPU, one list at a time.
pub fn candidates(layout: &Layout) -> Vec<Vec<KernelSchedule>> {
    let [nx, ny, nz] = layout.padded().size();
    let rows = [4, 8, 16, 32, 64].into_iter().filter(|&rows| rows < ny);
    let tiles = rows.flat_map(|rows| [nz, nz.div_ceil(4)].map(|planes| [nx.min(LONGEST_ROW), rows, planes]));
    [common_candidates(), vec![varying(tiles, |choices| &mut choices.block)]].concat()
}
