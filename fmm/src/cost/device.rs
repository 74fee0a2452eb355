//! Counting the lists and pricing the stages on a CUDA or OpenCL device.

use std::sync::Arc;

use rayon::prelude::*;
use sim_core::device::{Argument, Buffer, Device, Function, Threads};

use super::{Costs, Prices};
use crate::lists::Separation;
use crate::{BoxId, Counts, Criterion, Error, ListOptions, Tree};

/// Threads of a block walk nearly the same boxes when they are few, and so close together.
const BLOCK: usize = 64;

/// The lists of a tree, counted on a device and kept there. Every result equals that of [`Counts`] and
/// [`CostModel`](crate::CostModel) to the last bit.
pub struct DeviceCounts<'a> {
    device: &'a dyn Device,
    tree: &'a Tree,
    price_stages: Arc<dyn Function>,
    boxes: Box<dyn Buffer>,
    rows: Box<dyn Buffer>,
}

impl<'a> DeviceCounts<'a> {
    /// The text that the device compiles.
    #[doc(hidden)]
    pub const KERNELS: &'static str = include_str!("kernels.c");

    /// Copies the tree to the device and counts its lists there.
    pub fn new(device: &'a dyn Device, tree: &'a Tree, options: ListOptions) -> Result<Self, Error> {
        let separation = Separation::new(tree, options)?;
        let functions = device.compile(Self::KERNELS, &["count_lists", "price_stages"])?;
        let ids = 0..tree.nodes().len() as BoxId;
        let records: Vec<_> = ids.into_par_iter().map(|id| record(&separation, id)).collect();
        let boxes = device.buffer_of(records.as_flattened())?;
        let rows = device.allocate(records.len() * Counts::stride(tree) * size_of::<u32>())?;
        let counts = Self { device, tree, price_stages: functions[1].clone(), boxes, rows };
        let rules = [
            Argument::I64(options.well_sep_is_n_away as i64),
            Argument::I64(options.from_sep_smaller_min_nsources.try_into().unwrap_or(i64::MAX)),
            Argument::I32(separation.has_radii.into()),
            Argument::I32((options.from_sep_smaller_crit == Criterion::StaticL2).into()),
            Argument::F64(separation.enlargement),
        ];
        counts.launch(&*functions[0], &rules)?;
        Ok(counts)
    }

    /// Copies the counts back.
    pub fn to_host(&self) -> Result<Counts<'a>, Error> {
        Ok(Counts::from_rows(self.tree, self.device.values_of(&*self.rows)?))
    }

    /// Prices all stages on the device.
    pub fn costs(&self, prices: &Prices) -> Result<Costs, Error> {
        prices.assert_covers(self.tree);
        let count = self.tree.nodes().len();
        let per_operation = self.device.buffer_of(prices.per_operation.as_flattened())?;
        let per_box = self.device.buffer_of(prices.per_box.as_flattened())?;
        let costs = self.device.allocate(count * size_of::<[f64; 8]>())?;
        let arguments = [
            Argument::I64(prices.lanes as i64),
            Argument::Buffer(&*per_operation),
            Argument::Buffer(&*per_box),
            Argument::F64(prices.per_direct_entry),
            Argument::Buffer(&*costs),
        ];
        self.launch(&*self.price_stages, &arguments)?;
        let costs: Vec<f64> = self.device.values_of(&*costs)?;
        Ok(Costs { stages: std::array::from_fn(|stage| costs[stage * count..][..count].to_vec()) })
    }

    /// Starts a thread for each box. Both kernels take the tree and the rows first.
    fn launch(&self, function: &dyn Function, own_arguments: &[Argument]) -> Result<(), Error> {
        let count = self.tree.nodes().len();
        let shared = [
            Argument::Buffer(&*self.boxes),
            Argument::I64(count as i64),
            Argument::I64(self.tree.levels() as i64),
            Argument::Buffer(&*self.rows),
        ];
        let threads = Threads::covering(count, BLOCK.min(function.max_threads()));
        Ok(self.device.launch(function, threads, &[&shared, own_arguments].concat())?)
    }
}

/// The kernels' `Box`, field by field.
fn record(separation: &Separation, id: BoxId) -> [u64; 20] {
    let node = separation.tree.node(id);
    let reach = separation.reach(id);
    let counts = [
        node.level(),
        node.parent as usize,
        node.children().start as usize,
        node.children().len(),
        node.sources().len(),
        node.targets().len(),
        node.subtree_sources().len(),
    ];
    let integers = node.coords.map(|i| i as u64).into_iter().chain(counts.map(|count| count as u64));
    let lengths = [separation.tree.half_width(node.level())].into_iter();
    let lengths = lengths.chain(node.center).chain(reach.center).chain(reach.radii);
    let mut record = [0; 20];
    record.iter_mut().zip(integers.chain(lengths.map(f64::to_bits))).for_each(|(field, word)| *field = word);
    record
}
