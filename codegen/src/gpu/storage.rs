//! Fields in device memory. Boxes of them are packed and unpacked on the device, and cross the bus in one piece.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use sim_core::backend::{self, Batch, Snapshot};
use sim_core::device::{Argument, Buffer, Function, Threads};
use sim_core::{Device, Error, Layout, Program, Region, Result};

use crate::ownership::fields_of;

/// Moves 32-bit words, so that one kernel serves both precisions and no value is ever interpreted.
const PACK_KERNEL: &str = "
KERNEL void pack(GLOBAL u32 *field, GLOBAL u32 *packed, i32 unpack, i64 start, i64 count, i64 first,
                 i64 nx, i64 ny, i64 nz, i64 row, i64 plane, i64 component) {
  const i64 n = (i64)BLOCK_X * BLOCK_SIZE_X + THREAD_X;
  if (n >= count) return;
  const i64 rows = n / nx, planes = rows / ny;
  const i64 i = first + n % nx + rows % ny * row + planes % nz * plane + planes / nz * component;
  if (unpack) field[i] = packed[start + n]; else packed[start + n] = field[i];
}
";
const WORD_BYTES: usize = 4;
/// Larger transfers go in pieces, so that they need little device memory.
const STAGING_BYTES: usize = 32 << 20;

/// The kernel and the staging buffer that all of a device's fields share. Both are made at first use.
pub(super) struct Packer {
    device: Arc<dyn Device>,
    function: Mutex<Option<Arc<dyn Function>>>,
    staging: Mutex<Option<Box<dyn Buffer>>>,
}

impl Packer {
    pub fn new(device: Arc<dyn Device>) -> Self {
        Self { device, function: Mutex::default(), staging: Mutex::default() }
    }

    fn function(&self) -> Result<Arc<dyn Function>> {
        let mut slot = self.function.lock().unwrap_or_else(PoisonError::into_inner);
        let function =
            slot.take().map_or_else(|| Ok::<_, Error>(self.device.compile(PACK_KERNEL, &["pack"])?.remove(0)), Ok)?;
        Ok(slot.insert(function).clone())
    }

    fn with_staging(&self, work: impl FnOnce(&dyn Buffer) -> Result<()>) -> Result<()> {
        let mut slot = self.staging.lock().unwrap_or_else(PoisonError::into_inner);
        let staging = slot.take().map_or_else(|| self.device.allocate(STAGING_BYTES), Ok)?;
        work(&**slot.insert(staging))
    }
}

pub(super) struct DeviceStorage {
    /// Never used for another storage, unlike an address.
    pub identity: u64,
    pub buffer: Box<dyn Buffer>,
    layout: Layout,
    components: usize,
    packer: Arc<Packer>,
}

impl DeviceStorage {
    pub fn new(packer: Arc<Packer>, layout: Layout, components: usize) -> Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let buffer = packer.device.allocate(layout.bytes(components) as usize)?;
        Ok(Self { identity: COUNT.fetch_add(1, Ordering::Relaxed), buffer, layout, components, packer })
    }

    /// The storages of a batch, which must lie on this device and each have its layout.
    pub fn all<'a>(
        program: &Arc<Program>,
        batch: &'a Batch<'_>,
        device: &Arc<dyn Device>,
        layouts: &[Layout],
    ) -> Result<Vec<&'a Self>> {
        fields_of(program, batch, |own: &Self, place, components| {
            (own.layout, own.components) == (layouts[place], components) && Arc::ptr_eq(&own.packer.device, device)
        })
    }

    fn bytes(&self, components: &Range<usize>, region: &Region) -> usize {
        components.len() * region.len() * self.layout.precision().bytes()
    }

    /// The pieces of a transfer that fit the staging buffer, each with its place in the host's data.
    fn pieces(&self, components: Range<usize>, region: Region) -> Vec<(Range<usize>, Region, Range<usize>)> {
        let boxes: Vec<_> = if self.bytes(&components, &region) <= STAGING_BYTES {
            vec![(components, region)]
        } else {
            let cells = STAGING_BYTES / self.layout.precision().bytes();
            components
                .flat_map(|component| region.slabs(cells).map(move |slab| (component..component + 1, slab)))
                .collect()
        };
        let mut end = 0;
        let place = |(components, slab)| {
            let start = end;
            end += self.bytes(&components, &slab);
            (components, slab, start..end)
        };
        boxes.into_iter().map(place).collect()
    }

    fn move_words(
        &self,
        components: &Range<usize>,
        region: Region,
        (packed, start): (&dyn Buffer, usize),
        unpack: bool,
    ) -> Result<()> {
        let is_within = components.end <= self.components && self.layout.padded().contains(&region);
        assert!(is_within, "a box of values leaves its field");
        assert!(start + self.bytes(components, &region) <= packed.bytes(), "packed values leave their buffer");
        let ([nx, ny, nz], [_, row, plane]) = (region.size(), self.layout.strides());
        let (words, count) =
            (self.layout.precision().bytes() / WORD_BYTES, self.bytes(components, &region) / WORD_BYTES);
        let first = self.layout.index(components.start, region.lower);
        let numbers = [
            start / WORD_BYTES,
            count,
            first * words,
            nx * words,
            ny,
            nz,
            row * words,
            plane * words,
            self.layout.component_stride() * words,
        ];
        let mut arguments =
            vec![Argument::Buffer(&*self.buffer), Argument::Buffer(packed), Argument::I32(unpack.into())];
        arguments.extend(numbers.map(|number| Argument::I64(number as i64)));
        let function = self.packer.function()?;
        self.packer.device.launch(&*function, Threads::covering(count, function.max_threads().min(256)), &arguments)
    }
}

impl backend::Field for DeviceStorage {
    fn read(&self, components: Range<usize>, region: Region, data: &mut [u8]) -> Result<()> {
        self.packer.with_staging(|staging| {
            self.pieces(components, region).into_iter().try_for_each(|(components, slab, bytes)| {
                self.move_words(&components, slab, (staging, 0), false)?;
                self.packer.device.download(staging, &mut data[bytes])
            })
        })
    }

    fn write(&mut self, components: Range<usize>, region: Region, data: &[u8]) -> Result<()> {
        self.packer.with_staging(|staging| {
            self.pieces(components, region).into_iter().try_for_each(|(components, slab, bytes)| {
                self.packer.device.upload(staging, &data[bytes])?;
                self.move_words(&components, slab, (staging, 0), true)
            })
        })
    }

    fn snapshot(&self, components: Range<usize>, region: Region) -> Result<Option<Snapshot>> {
        let device = self.packer.device.clone();
        let copy = device.allocate(self.bytes(&components, &region))?;
        self.move_words(&components, region, (&*copy, 0), false)?;
        Ok(Some(Box::new(move |data| device.download(&*copy, data))))
    }

    fn pack(&self, components: Range<usize>, region: Region, buffer: &dyn Buffer, start: usize) -> Result<()> {
        self.move_words(&components, region, (buffer, start), false)
    }

    fn unpack(&mut self, components: Range<usize>, region: Region, buffer: &dyn Buffer, start: usize) -> Result<()> {
        self.move_words(&components, region, (buffer, start), true)
    }
}
