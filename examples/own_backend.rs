//! The whole `sim` command with one more backend, as the `main.rs` of a crate that depends only on `sim`:
//! `cargo run --release --example own_backend -- run configs/heat.toml --backend rows`.
//!
//! The backend computes a row of cells at a time on one thread, in safe Rust. `docs/adding-a-backend.md` explains it.

use std::collections::HashMap;
use std::ops::Range;
use std::process::ExitCode;
use std::sync::Arc;

use sim::core::backend::{self, Batch, Launch, Processor, Provider, Request};
use sim::core::expr::{Op, Type, apply, post_order};
use sim::core::program::{KernelDefinition, Role, Transfer};
use sim::core::{Backend, Error, Layout, Offset, Program, Region, Result};

const NAME: &str = "rows";

/// Both the provider and its one backend.
struct Rows;

impl Provider for Rows {
    fn name(&self) -> &'static str {
        NAME
    }

    fn description(&self) -> &'static str {
        "A row of cells at a time, on one thread"
    }

    fn devices(&self) -> Result<Vec<Processor>> {
        Ok(vec![Processor::Cpu])
    }

    fn open(&self, _device: usize) -> Result<Arc<dyn Backend>> {
        Ok(Arc::new(Rows))
    }
}

impl Backend for Rows {
    fn name(&self) -> &'static str {
        NAME
    }

    fn device_name(&self) -> String {
        "one thread of the host".into()
    }

    fn allocate(&self, layout: Layout, components: usize) -> Result<Box<dyn backend::Field>> {
        let (mut bytes, length) = (Vec::new(), layout.bytes(components));
        let refusal = |_| Error::OutOfMemory { bytes: length, device: "the host".into() };
        bytes.try_reserve_exact(length as usize).map_err(refusal)?;
        bytes.resize(length as usize, 0);
        Ok(Box::new(Array { layout, bytes }))
    }

    fn grid(&self, program: &Arc<Program>) -> Result<Box<dyn backend::Grid>> {
        Ok(Box::new(Cells { program: program.clone(), kernels: Vec::new(), fault: None }))
    }
}

/// The first cell of each row of a region.
fn rows(region: Region) -> impl Iterator<Item = [i64; 3]> {
    let starts = region.with_range(0, region.lower[0]..region.lower[0] + 1);
    (0..starts.len()).map(move |number| starts.cell(number))
}

fn moved(cell: [i64; 3], offset: Offset) -> [i64; 3] {
    std::array::from_fn(|axis| cell[axis] + i64::from(offset[axis]))
}

struct Array {
    layout: Layout,
    bytes: Vec<u8>,
}

impl Array {
    /// Where the values of `count` cells lie, from `first` on along x.
    fn span(&self, component: usize, first: [i64; 3], count: usize) -> Range<usize> {
        let (start, size) = (self.layout.index(component, first), self.layout.precision().bytes());
        start * size..(start + count) * size
    }

    fn spans(&self, components: Range<usize>, region: Region) -> Vec<Range<usize>> {
        let row = |component, first| self.span(component, first, region.size()[0]);
        components.flat_map(|component| rows(region).map(move |first| row(component, first))).collect()
    }

    /// The bits of those values, which is how [`apply`] takes them.
    fn load(&self, component: usize, first: [i64; 3], count: usize) -> Vec<u64> {
        let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        self.bytes[self.span(component, first, count)].chunks(self.layout.precision().bytes()).map(word).collect()
    }

    fn store(&mut self, component: usize, first: [i64; 3], words: &[u64]) {
        let (span, size) = (self.span(component, first, words.len()), self.layout.precision().bytes());
        for (bytes, word) in self.bytes[span].chunks_mut(size).zip(words) {
            bytes.copy_from_slice(&word.to_le_bytes()[..size]);
        }
    }
}

impl backend::Field for Array {
    fn read(&self, components: Range<usize>, region: Region, data: &mut [u8]) -> Result<()> {
        let spans = self.spans(components, region);
        for (packed, span) in data.chunks_mut(spans[0].len()).zip(spans) {
            packed.copy_from_slice(&self.bytes[span]);
        }
        Ok(())
    }

    fn write(&mut self, components: Range<usize>, region: Region, data: &[u8]) -> Result<()> {
        let spans = self.spans(components, region);
        for (packed, span) in data.chunks(spans[0].len()).zip(spans) {
            self.bytes[span].copy_from_slice(packed);
        }
        Ok(())
    }
}

/// A kernel's graph in the order in which it is computed.
struct Steps {
    /// Each operation, with the type of its first operand and the positions of all.
    steps: Vec<(Op, Type, Vec<usize>)>,
    roots: Vec<usize>,
}

impl backend::Kernel for Steps {}

impl Steps {
    /// A later release may have more roles and leaves, which must be refused rather than skipped.
    fn compile(kernel: &KernelDefinition) -> Result<Self> {
        let lacks = |operation| Err(Error::Unsupported { backend: NAME, kernel: kernel.name.clone(), operation });
        match kernel.role {
            Role::Step | Role::Auxiliary | Role::Ghosts { .. } | Role::Transfer(_) | Role::Survey { .. } => {}
            role => return lacks(format!("the role {role:?}")),
        }
        let (roots, mut positions, mut steps) = (kernel.inlined_roots(), HashMap::new(), Vec::new());
        for node in post_order(&roots) {
            let (op, operands) = (node.op(), node.operands());
            if operands.is_empty() && !matches!(op, Op::Constant(_) | Op::Param(_) | Op::Index { .. } | Op::Load { .. })
            {
                return lacks(format!("the operation {op:?}"));
            }
            positions.insert(node, steps.len());
            steps.push((op, operands.first().unwrap_or(&node).ty(), operands.iter().map(|at| positions[at]).collect()));
        }
        Ok(Self { steps, roots: roots.iter().map(|root| positions[root]).collect() })
    }

    /// The values of each root in the row of a launch that begins at `first`.
    fn compute(&self, batch: &Batch<'_>, launch: &Launch, first: [i64; 3]) -> Result<Vec<Vec<u64>>> {
        let (kernel, count) = (batch.program().kernel(launch.kernel()), launch.region().size()[0]);
        let mut values = Vec::<Vec<u64>>::new();
        for (op, ty, operands) in &self.steps {
            values.push(match *op {
                Op::Constant(bits) => vec![bits; count],
                Op::Param(param) => vec![batch.param(launch, param).to_bits(); count],
                Op::Index { axis, offset } => {
                    let start = batch.origin(launch)[axis] + first[axis] + i64::from(offset);
                    (0..count as i64).map(|x| ((start + if axis == 0 { x } else { 0 }) as f64).to_bits()).collect()
                }
                Op::Load { field, component, offset } => {
                    let array: &Array = batch.field(launch.places()[kernel.argument(field)])?;
                    array.load(component, moved(first, offset), count)
                }
                op => {
                    let [a, b, c] = [0, 1, 2].map(|slot| &values[operands[slot % operands.len()]]);
                    (0..count).map(|x| apply(op, *ty, [a[x], b[x], c[x]])).collect()
                }
            });
        }
        Ok(self.roots.iter().map(|&root| values[root].clone()).collect())
    }
}

struct Cells {
    program: Arc<Program>,
    kernels: Vec<Arc<Steps>>,
    fault: Option<u64>,
}

impl Cells {
    /// Stores, checks and folds the roots of a launch, and returns the folds.
    fn launch(&mut self, batch: &mut Batch<'_>, launch: &Launch) -> Result<Vec<u64>> {
        let kernel = self.program.kernel(launch.kernel());
        if let Role::Transfer(transfer) = &kernel.role {
            return move_between_levels(batch, launch, transfer).map(|()| Vec::new());
        }
        let mut totals = vec![0; kernel.folds.len()];
        for first in rows(launch.region()) {
            let roots = self.kernels[launch.kernel().index()].compute(batch, launch, first)?;
            let [values, masks, words] = kernel.split(&roots);
            for (store, values) in kernel.stores.iter().zip(values) {
                let array: &mut Array = batch.field_mut(launch.places()[kernel.argument(store.field)])?;
                array.store(store.component, moved(first, store.offset), values);
            }
            let failures = masks.iter().enumerate().filter_map(|(check, mask)| {
                let x = mask.iter().position(|&holds| holds == 0)?;
                Some(batch.fault_key(launch, moved(first, [x as i32, 0, 0]), check))
            });
            self.fault = failures.chain(self.fault).min();
            for ((total, fold), words) in totals.iter_mut().zip(&kernel.folds).zip(words) {
                *total = words.iter().fold(*total, |total, &word| fold.apply(total, word));
            }
        }
        Ok(totals)
    }
}

/// The restriction and the prolongation of multigrid.
fn move_between_levels(batch: &mut Batch<'_>, launch: &Launch, transfer: &Transfer) -> Result<()> {
    let (program, cells, [fine, coarse]) = (batch.program(), launch.region(), [0, 1].map(|at| launch.places()[at]));
    let components = program.kernel(launch.kernel()).fields().next().map_or(0, |field| field.components());
    let add = |a, b| apply(Op::Add, program.precision().into(), [a, b, 0]);
    for (component, cell) in (0..components).flat_map(|own| (0..cells.len()).map(move |n| (own, cells.cell(n)))) {
        let (fine_array, coarse_array): (&Array, &Array) = (batch.field(fine)?, batch.field(coarse)?);
        let (place, value) = if transfer.is_restriction {
            let children = transfer.children(cell);
            let [nx, ny, nz] = children.size();
            let mut sums: Vec<_> = rows(children).flat_map(|first| fine_array.load(component, first, nx)).collect();
            for count in [nx, ny, nz] {
                sums = sums.chunks(count).filter_map(|pair| pair.iter().copied().reduce(add)).collect();
            }
            (coarse, sums[0])
        } else {
            (
                fine,
                add(fine_array.load(component, cell, 1)[0], coarse_array.load(component, transfer.parent(cell), 1)[0]),
            )
        };
        batch.field_mut::<Array>(place)?.store(component, cell, &[value]);
    }
    Ok(())
}

impl backend::Grid for Cells {
    fn compile(&self, requests: &[Request]) -> Result<Vec<Arc<dyn backend::Kernel>>> {
        requests.iter().map(|request| Ok(Arc::new(Steps::compile(self.program.kernel(request.kernel))?) as _)).collect()
    }

    fn adopt(&mut self, kernels: &[Arc<dyn backend::Kernel>]) -> Result<()> {
        backend::downcast_kernels(kernels).map(|own| self.kernels = own)
    }

    fn run(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        batch.launches().iter().try_for_each(|launch| self.launch(batch, launch).map(drop))
    }

    fn reduce(&mut self, batch: &mut Batch<'_>) -> Result<Vec<u64>> {
        self.launch(batch, &batch.launches()[0])
    }

    fn take_fault(&mut self) -> Result<Option<u64>> {
        Ok(self.fault.take())
    }
}

fn main() -> ExitCode {
    sim::App::new().backend(Rows).main()
}

#[test]
fn it_conforms() -> std::result::Result<(), Box<dyn std::error::Error>> {
    Ok(sim::conformance::check(&Rows.open(0)?)?)
}
