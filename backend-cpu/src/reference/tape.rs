//! A kernel as a straight list of operations, each applied to a short run of cells.

use std::collections::HashMap;
use std::ops::Range;

use sim_codegen::ownership::Source;
use sim_core::backend::{self, Batch, Launch};
use sim_core::expr::{Op, Type, apply, post_order};
use sim_core::program::KernelDefinition;
use sim_core::{Expr, Layout, Offset, Region};

use super::range;
use crate::memory::Shared;

/// Cells in a run: enough to outweigh the dispatch, few enough that the registers stay in the cache.
pub(super) const RUN: usize = 64;

type Register = [u64; RUN];

/// What a launch reads besides its tape.
pub(super) struct Frame<'a> {
    pub kernel: &'a KernelDefinition,
    pub layout: &'a Layout,
    pub fields: &'a [Shared],
    pub batch: &'a Batch<'a>,
    pub launch: &'a Launch,
}

struct Instruction {
    op: Op,
    /// The type of the first operand.
    ty: Type,
    operands: [usize; 3],
    result: usize,
    /// For a load, the field's argument and how far the value lies from the cell's first component.
    access: (usize, i64),
}

pub(super) struct Tape {
    pub source: Source,
    instructions: Vec<Instruction>,
    registers: usize,
    roots: Vec<usize>,
}

/// Cells of a run that are consecutive in memory.
struct Segment {
    lanes: Range<usize>,
    first: [i64; 3],
    index: i64,
}

fn distance(layout: &Layout, component: usize, offset: Offset) -> i64 {
    (component * layout.component_stride()) as i64 + layout.distance(offset.map(i64::from))
}

impl backend::Kernel for Tape {}

impl Tape {
    pub fn new(source: Source, layout: &Layout) -> Self {
        let kernel = source.program.kernel(source.kernel);
        let roots = kernel.inlined_roots();
        let nodes = post_order(&roots);
        let mut uses = HashMap::<Expr, usize>::new();
        for used in nodes.iter().flat_map(|node| node.operands()).chain(roots.iter().copied()) {
            *uses.entry(used).or_default() += 1;
        }
        let (mut places, mut free, mut registers) = (HashMap::<Expr, usize>::new(), Vec::new(), 0);
        let mut instructions = Vec::new();
        for node in nodes {
            let result = free.pop().unwrap_or(registers);
            registers = registers.max(result + 1);
            places.insert(node, result);
            let first = node.operands().first().copied().unwrap_or(node);
            let operands = std::array::from_fn(|slot| places[node.operands().get(slot).unwrap_or(&first)]);
            let access = match node.op() {
                Op::Load { field, component, offset } => (kernel.argument(field), distance(layout, component, offset)),
                _ => (0, 0),
            };
            instructions.push(Instruction { op: node.op(), ty: first.ty(), operands, result, access });
            for operand in node.operands() {
                if *uses.entry(operand).and_modify(|left| *left -= 1).or_default() == 0 {
                    free.push(places[&operand]);
                }
            }
        }
        Self { source, instructions, registers, roots: roots.iter().map(|root| places[root]).collect() }
    }

    pub fn registers(&self) -> Vec<Register> {
        vec![[0; RUN]; self.registers]
    }

    pub fn runs_worth_a_task(&self) -> usize {
        2000 / (self.instructions.len() + 1) + 1
    }

    /// Computes some consecutive cells of a region. `results` gathers the folds, the fault's complement, and whether a
    /// stored value stems from an operand out of range.
    pub fn run(
        &self,
        frame: &Frame<'_>,
        region: &Region,
        cells: Range<usize>,
        registers: &mut [Register],
        results: &mut [u64],
    ) {
        let (segments, lanes) = (segments(frame.layout, region, cells.clone()), cells.len());
        for instruction in &self.instructions {
            let mut result = [0; RUN];
            if !read_leaf(instruction, frame, &segments, &mut result) {
                compute(
                    instruction.op,
                    instruction.ty,
                    instruction.operands.map(|operand| &registers[operand]),
                    &mut result,
                );
            }
            registers[instruction.result] = result;
        }
        let [values, masks, words] = frame.kernel.split(&self.roots);
        for (store, &value) in frame.kernel.stores.iter().zip(values) {
            let (field, distance) = (
                frame.fields[frame.kernel.argument(store.field)],
                distance(frame.layout, store.component, store.offset),
            );
            results[words.len() + 1] |= u64::from(registers[value][..lanes].iter().any(|&bits| range::is_marked(bits)));
            for segment in &segments {
                field.store((segment.index + distance) as usize, &registers[value][segment.lanes.clone()]);
            }
        }
        for ((result, fold), &word) in results.iter_mut().zip(&frame.kernel.folds).zip(words) {
            *result = registers[word][..lanes].iter().fold(*result, |so_far, &value| fold.apply(so_far, value));
        }
        for (check, &mask) in masks.iter().enumerate() {
            for lane in (0..lanes).filter(|&lane| registers[mask][lane] == 0) {
                let key = frame.batch.fault_key(frame.launch, region.cell(cells.start + lane), check);
                results[words.len()] = results[words.len()].max(!key);
            }
        }
    }
}

fn segments(layout: &Layout, region: &Region, cells: Range<usize>) -> Vec<Segment> {
    let (mut segments, mut lane) = (Vec::new(), 0);
    while lane < cells.len() {
        let first = region.cell(cells.start + lane);
        let end = cells.len().min(lane + (region.upper[0] - first[0]) as usize);
        segments.push(Segment { lanes: lane..end, first, index: layout.index(0, first) as i64 });
        lane = end;
    }
    segments
}

/// Fills `result` and returns true if the instruction has no operands.
fn read_leaf(instruction: &Instruction, frame: &Frame<'_>, segments: &[Segment], result: &mut Register) -> bool {
    match instruction.op {
        Op::Constant(bits) => result.fill(bits),
        Op::Param(param) => result.fill(frame.batch.param(frame.launch, param).to_bits()),
        Op::Index { axis, offset } => {
            let origin = frame.batch.origin(frame.launch)[axis];
            for segment in segments {
                for (step, word) in (0..).zip(&mut result[segment.lanes.clone()]) {
                    let index = segment.first[axis] + i64::from(offset) + if axis == 0 { step } else { 0 };
                    *word = ((origin + index) as f64).to_bits();
                }
            }
        }
        Op::Load { .. } => {
            let (argument, distance) = instruction.access;
            for segment in segments {
                frame.fields[argument].load((segment.index + distance) as usize, &mut result[segment.lanes.clone()]);
            }
        }
        _ => return false,
    }
    true
}

fn compute(op: Op, ty: Type, [a, b, c]: [&Register; 3], result: &mut Register) {
    // Naming the common cases lets the compiler move the dispatch out of the loop over lanes.
    macro_rules! lanes {
        ($op:expr, $ty:expr) => {
            (0..RUN).for_each(|lane| result[lane] = apply($op, $ty, [a[lane], b[lane], c[lane]]))
        };
    }
    macro_rules! dispatch {
        ($($op:ident)*) => {
            match (op, ty) {
                $((Op::$op, Type::F64) => lanes!(Op::$op, Type::F64), (Op::$op, Type::F32) => lanes!(Op::$op, Type::F32),)*
                (Op::Select | Op::When(_), _) => lanes!(Op::Select, Type::Mask),
                (Op::RecipInRange | Op::SqrtInRange, _) => *result = a.map(|bits| range::checked(op, bits)),
                _ => lanes!(op, ty),
            }
        };
    }
    dispatch!(Add Sub Mul Div Fma Min Max Neg Abs Sqrt Less)
}
