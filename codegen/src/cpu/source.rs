//! The loops of one pass.
//!
//! A tile is swept plane by plane and row by row. At each row every tiled stage computes its own next row, as far
//! ahead as its readers need, into a ring of rows or of planes. Values that do not vary along x are hoisted to the
//! row or the plane.

use rustc_hash::FxHashMap;
use sim_core::backend::fault_key;
use sim_core::expr::{Op, post_order};
use sim_core::program::{KernelDefinition, Role};
use sim_core::{Expr, Grid, Layout, Math, Offset};

use crate::order::{Aim, arrange, frontier};
use crate::plan::{Part, Pass, Plan};
use crate::prefetch::{Stream, outer_guard, sparse_guard, streams};
use crate::print::{self, Printer, distance, emit, fold_name, global_index};

pub(super) const PARAMETERS: &str = "(real *const *arrays, const u64 *restrict row, const i64 *restrict box, real *restrict buffers, u64 *restrict results)";

/// The most lanes of a vector.
const ROW_PADDING: usize = 16;
/// If a kernel touches more bytes than this, its results have left the cache before they are read again.
const STREAMED_BYTES: u64 = 64 << 20;
/// Far enough for the memory to answer, and near enough for the rows to stay in the second cache.
const ROWS_AHEAD: usize = 2;

pub(super) struct Writer<'a> {
    pub grid: &'a Grid,
    pub layout: &'a Layout,
    pub kernel: &'a KernelDefinition,
    pub plan: &'a Plan,
    pub pass: &'a Pass,
    pub tile: [usize; 3],
    pub ordering: bool,
    pub lanes: usize,
}

fn is_same_in_plane(node: Expr) -> bool {
    is_same_in_row(node) && !node.variation().along(1)
}

fn is_same_in_row(node: Expr) -> bool {
    !node.variation().along(0)
}

impl Writer<'_> {
    /// Where a tiled stage's rows start. A few needless cells cost less than every load crossing a cache line.
    fn row_start(&self, part: &Part) -> i32 {
        part.reach.least[0].div_euclid(self.lanes as i32) * self.lanes as i32
    }

    /// The values of one component in one row of a buffer.
    fn pitch(&self, part: &Part) -> usize {
        (self.tile[0] + (part.reach.most[0] - self.row_start(part)) as usize).next_multiple_of(ROW_PADDING)
            + ROW_PADDING
    }

    /// The rows in each plane of a ring, and its planes.
    fn ring(&self, part: &Part) -> [usize; 2] {
        if part.depth(2) == 1 { [part.depth(1), 1] } else { [self.tile[1] + part.reach.spread()[1], part.depth(2)] }
    }

    fn ring_values(&self, part: &Part) -> usize {
        self.ring(part).iter().product::<usize>() * part.values.len() * self.pitch(part)
    }

    pub fn buffer_values(&self) -> usize {
        self.pass.tiles().iter().map(|part| self.ring_values(part)).sum()
    }

    /// The address, which is indexed by x, of a tiled stage's row at `offset` from the current row.
    fn ring_row(&self, number: usize, offset: Offset) -> String {
        let part = &self.pass.parts[number];
        let (start, [rows, planes]) =
            (self.pass.parts[..number].iter().map(|part| self.ring_values(part)).sum::<usize>(), self.ring(part));
        let place =
            |axis: usize, name: &str| format!("(u32)({name} - {name}0 + {})", offset[axis] - part.reach.least[axis]);
        let row = if planes == 1 {
            format!("{} % {rows}", place(1, "y"))
        } else {
            format!("{} % {planes} * {rows} + {}", place(2, "z"), place(1, "y"))
        };
        format!(
            "buffers + {start} + (i64)({row}) * {} - (x0 + {})",
            part.values.len() * self.pitch(part),
            self.row_start(part)
        )
    }

    pub fn function(&self, math: Math) -> String {
        let mut out = Printer::new(self.lanes > 1, math, &self.kernel.footprint.tables);
        emit!(out, "{PARAMETERS} {{");
        emit!(out, "const i64 x0 = box[0], y0 = box[1], z0 = box[2], x1 = box[3], y1 = box[4], z1 = box[5];");
        let tables = self.kernel.footprint.tables.len();
        for table in 0..tables {
            emit!(out, "const f64 *const t{table} = (const f64 *)arrays[{table}];");
        }
        for argument in 0..self.kernel.fields().count() + usize::from(self.plan.has_scratch()) {
            emit!(out, "real *const a{argument} = arrays[{}];", tables + argument);
        }
        for fold in 0..self.kernel.folds.len() {
            emit!(out, "vu64 fold{fold} = {{0}};");
        }
        let warm_up = |axis: usize| self.pass.tiles().iter().map(|part| part.reach.spread()[axis]).max().unwrap_or(0);
        emit!(out, "for (i64 plane = z0 - {}; plane < z1; plane++) {{", warm_up(2));
        let plane_names: Vec<_> =
            (0..self.pass.parts.len()).map(|number| self.plane_values(&mut out, number)).collect();
        emit!(out, "for (i64 line = y0 - {}; line < y1; line++) {{", warm_up(1));
        for (number, names) in plane_names.into_iter().enumerate() {
            out.exchange_names(names);
            self.row(&mut out, number);
        }
        emit!(out, "}}");
        emit!(out, "}}");
        if self.bypasses_cache() {
            emit!(out, "FINISH_STREAMS();");
        }
        for (number, &fold) in self.kernel.folds.iter().enumerate() {
            emit!(
                out,
                "EACH_LANE results[{0}] = {1}_u64(results[{0}], fold{number}[lane]);",
                number + 1,
                fold_name(fold)
            );
        }
        emit!(out, "}}");
        out.finish()
    }

    /// The first and one past the last index of a part along an axis.
    fn bounds(&self, number: usize, axis: usize) -> [String; 2] {
        let (name, reach) = (["x", "y", "z"][axis], self.pass.parts[number].reach);
        let (least, most) = (reach.least[axis], reach.most[axis]);
        if !self.pass.stores_stages() {
            let least = if axis == 0 { self.row_start(&self.pass.parts[number]) } else { least };
            return [format!("{name}0 + {least}"), format!("{name}1 + {most}")];
        }
        // Stored stages share tiles, but each must keep to the cells in which the fields' ghosts define it.
        let (first, end) = (format!("box[{}] + {least}", 6 + axis), format!("box[{}] + {most}", 9 + axis));
        [format!("({name}0 > {first} ? {name}0 : {first})"), format!("({name}1 < {end} ? {name}1 : {end})")]
    }

    fn plane_values(&self, out: &mut Printer, number: usize) -> FxHashMap<Expr, String> {
        let roots = frontier(&self.pass.parts[number].values, &is_same_in_plane);
        let leaves = |node: Expr| match node.op() {
            Op::Index { axis, offset } => global_index(axis, "plane", offset + self.pass.lead(number)[2]),
            op => unreachable!("{op:?} varies within a plane"),
        };
        out.statements(&arrange(&roots, &|_| false, Aim::Plain), &leaves);
        out.exchange_names(FxHashMap::default())
    }

    fn row(&self, out: &mut Printer, number: usize) {
        let (part, lead, [_, row_stride, plane_stride]) =
            (&self.pass.parts[number], self.pass.lead(number), self.layout.strides());
        let [[x0, x1], [y0, y1], [z0, z1]] = [0, 1, 2].map(|axis| self.bounds(number, axis));
        emit!(out, "{{");
        emit!(out, "const i64 y = line + {}, z = plane + {};", lead[1], lead[2]);
        emit!(out, "if (y >= {y0} && y < {y1} && z >= {z0} && z < {z1}) {{");
        let mut rings = FxHashMap::default();
        let own = part.stage.map(|stage| (stage, 0, [0; 3]));
        for (stage, _, offset) in part.reads().chain(own) {
            if let Some((tile, _)) = self.pass.tile(stage) {
                let name = format!("ring{}", rings.len());
                rings.entry((tile, offset[1], offset[2])).or_insert_with(|| {
                    emit!(out, "real *const {name} = {};", self.ring_row(tile, offset));
                    name
                });
            }
        }
        let leaves = |node: Expr| self.leaf(node, &rings);
        out.statements(&arrange(&frontier(&part.values, &is_same_in_row), &is_same_in_plane, Aim::Plain), &leaves);
        emit!(out, "const i64 start = y * {row_stride} + z * {plane_stride}, end = {x1};");
        emit!(out, "for (i64 x = {x0}; x < end; x += {}) {{", self.lanes);
        emit!(out, "const i64 i = start + x;");
        if self.lanes > 1 {
            emit!(out, "const vmask active = lanes_below(end - x);");
        }
        let prefetches = part.stage.is_none() && self.exceeds_cache();
        if prefetches {
            self.prefetch(out, false);
        }
        let (wanted, aim) = (sparse_guard(self.kernel, part), Aim::Liveness.if_ordered(self.ordering));
        if let Some(guard) = wanted {
            out.statements(&arrange(&[guard], &is_same_in_row, aim), &leaves);
            emit!(out, "if (!any({} & active)) continue;", out.in_every_lane(guard));
        }
        out.statements(&arrange(&part.values, &|node| is_same_in_row(node) || Some(node) == wanted, aim), &leaves);
        if let Some(guard) = outer_guard(self.pass).filter(|_| prefetches) {
            emit!(out, "if (any({} & active)) {{", out.in_every_lane(guard));
            self.prefetch(out, true);
            emit!(out, "}}");
        }
        match part.stage {
            Some(_) if !self.pass.stores_stages() => {
                for (slot, &value) in part.values.iter().enumerate() {
                    emit!(
                        out,
                        "STORE({} + x + {}, {});",
                        rings[&(number, 0, 0)],
                        slot * self.pitch(part),
                        out.in_every_lane(value)
                    );
                }
            }
            Some(stage) => {
                let first = self.plan.first_scratch_component(stage);
                let addresses =
                    (first..).map(|component| self.address(self.kernel.fields().count(), component, [0; 3]));
                self.stores(out, addresses.zip(part.values.iter().copied()).collect());
            }
            None => self.results(out, &part.values),
        }
        (0..3).for_each(|_| emit!(out, "}}"));
    }

    fn address(&self, argument: usize, component: usize, offset: Offset) -> String {
        format!("a{argument} + i + {}", distance(self.layout, component, offset))
    }

    fn leaf(&self, node: Expr, rings: &FxHashMap<(usize, i32, i32), String>) -> String {
        let address = match node.op() {
            Op::Index { axis: 0, offset } if self.lanes > 1 => {
                return format!("(vf64){{LANE_NUMBERS}} + {}", global_index(0, "x", offset));
            }
            Op::Index { axis, offset } => return global_index(axis, ["x", "y", "z"][axis], offset),
            Op::Load { field, component, offset } => self.address(self.kernel.argument(field), component, offset),
            Op::Read { stage, component, offset } => match self.pass.tile(stage) {
                Some((tile, part)) => {
                    let distance = (part.slot(component) * self.pitch(part)) as i64 + i64::from(offset[0]);
                    format!("{} + x + {distance}", rings[&(tile, offset[1], offset[2])])
                }
                None => {
                    self.address(self.kernel.fields().count(), self.plan.scratch_component(stage, component), offset)
                }
            },
            op => unreachable!("{op:?} is no leaf"),
        };
        if self.lanes > 1 { format!("LOAD({address})") } else { format!("*({address})") }
    }

    /// Whether results bypass the cache, which saves reading the lines that they overwrite.
    fn bypasses_cache(&self) -> bool {
        let is_read = |field| {
            self.pass
                .parts
                .iter()
                .flat_map(|part| post_order(&part.values))
                .any(|node| matches!(node.op(), Op::Load { field: read, .. } if read == field))
        };
        let fills_lines =
            self.lanes * self.layout.precision().bytes() >= 32 && self.layout.strides()[1].is_multiple_of(self.lanes);
        let mut written = self.kernel.fields().filter(|&field| self.kernel.writes(field));
        self.exceeds_cache() && fills_lines && !written.any(is_read)
    }

    fn exceeds_cache(&self) -> bool {
        let components = self.kernel.fields().map(|field| field.components()).sum();
        self.kernel.role == Role::Step && self.layout.bytes(components) > STREAMED_BYTES
    }

    /// Asks for the cells that the sweep will be the first to read a few rows from now, which may be in the next plane.
    fn prefetch(&self, out: &mut Printer, guarded: bool) {
        let [_, row, plane] = self.layout.strides();
        let ahead = format!("{ROWS_AHEAD} * {row} + (y + {ROWS_AHEAD} < y1 ? 0 : {plane} - (y1 - y0) * {row})");
        for Stream { argument, component, offsets, is_guarded } in streams(self.kernel, self.pass) {
            let (z, y) = offsets.iter().map(|&[_, y, z]| (z, y)).max().unwrap_or_default();
            if is_guarded == guarded {
                emit!(out, "PREFETCH({} + {ahead});", self.address(argument, component, [0, y, z]));
            }
        }
    }

    fn stores(&self, out: &mut Printer, stores: Vec<(String, Expr)>) {
        if self.lanes == 1 {
            return stores.iter().for_each(|(address, value)| emit!(out, "*({address}) = {};", out.value(*value)));
        }
        if self.bypasses_cache() {
            emit!(out, "if (end - x >= LANES && (i & (LANES - 1)) == 0) {{");
            stores.iter().for_each(|(address, value)| emit!(out, "STREAM({address}, {});", out.in_every_lane(*value)));
        }
        emit!(out, "{}if (end - x >= LANES) {{", if self.bypasses_cache() { "} else " } else { "" });
        stores.iter().for_each(|(address, value)| emit!(out, "STORE({address}, {});", out.in_every_lane(*value)));
        emit!(out, "}} else {{");
        stores
            .iter()
            .for_each(|(address, value)| emit!(out, "STORE_FIRST({address}, {}, end - x);", out.in_every_lane(*value)));
        emit!(out, "}}");
    }

    fn results(&self, out: &mut Printer, roots: &[Expr]) {
        let [values, masks, words] = self.kernel.split(roots);
        let addresses = self
            .kernel
            .stores
            .iter()
            .map(|store| self.address(self.kernel.argument(store.field), store.component, store.offset));
        self.stores(out, addresses.zip(values.iter().copied()).collect());
        for (number, (&fold, &word)) in self.kernel.folds.iter().zip(words).enumerate() {
            emit!(
                out,
                "fold{number} = {}_vu64(fold{number}, select_vu64(active, {}, splat_u64(0)));",
                fold_name(fold),
                out.in_every_lane(word)
            );
        }
        if masks.is_empty() {
            return;
        }
        let masks: Vec<_> = masks.iter().map(|&mask| out.in_every_lane(mask)).collect();
        emit!(out, "if (__builtin_expect(any(active & ~({})), 0)) {{", masks.join(" & "));
        emit!(out, "const u64 key = {};", print::fault_key(self.grid));
        emit!(out, "const vmask holds[] = {{{}}};", masks.join(", "));
        emit!(out, "for (int check = 0; check < {}; check++) {{", masks.len());
        emit!(out, "EACH_LANE if (IN_LANE(active & ~holds[check], lane))");
        emit!(out, "  results[0] = max_u64(results[0], ~(key + ((u64)lane << {}) + check));", fault_key::CHECK_BITS);
        emit!(out, "}}");
        emit!(out, "}}");
    }
}
