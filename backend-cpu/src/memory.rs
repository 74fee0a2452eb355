//! Fields in host memory, and the unchecked access that kernels have to them.
#![allow(unsafe_code)]

mod rows;

use std::alloc;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use rayon::prelude::*;
use rows::Rows;
use sim_codegen::ownership::fields_of;
use sim_core::backend::{self, Batch};
use sim_core::{Error, Layout, Precision, Program, Region, Result};

/// A cache line, which is also the widest vector.
pub(crate) const ROW_ALIGNMENT: usize = 64;

/// Copies of fewer bytes than this are not worth waking the other threads for.
const PARALLEL_BYTES: usize = 1 << 20;

/// Zeroed bytes that start on a cache line. Pages are placed when first written, by the thread that writes them.
pub(crate) struct AlignedBytes {
    allocation: NonNull<u8>,
    layout: alloc::Layout,
}

// SAFETY: this owns its allocation, as a `Vec<u8>` does.
unsafe impl Send for AlignedBytes {}
// SAFETY: shared references only read, except through `Shared`, whose users keep their accesses apart.
unsafe impl Sync for AlignedBytes {}

impl AlignedBytes {
    pub fn zeroed(bytes: u64) -> Result<Self> {
        let out_of_memory = || Error::OutOfMemory { bytes, device: "the host".into() };
        // Asking the allocator itself for the alignment would make it clear every page at once.
        let layout = alloc::Layout::array::<u8>(bytes as usize + ROW_ALIGNMENT).map_err(|_| out_of_memory())?;
        // SAFETY: the size is not zero.
        let allocation = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(out_of_memory)?;
        let bytes = Self { allocation, layout };
        bytes.ask_for_huge_pages();
        Ok(bytes)
    }

    /// A stencil streams dozens of rows at once, each on a page of its own, which overwhelms the TLB.
    fn ask_for_huge_pages(&self) {
        #[cfg(target_os = "linux")]
        {
            const HUGE_PAGE: usize = 2 << 20;
            let skipped = self.start().align_offset(HUGE_PAGE);
            let length = self.len().saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
            if length > 0 {
                // SAFETY: the range lies within the allocation, and the advice does not change its contents.
                unsafe { libc::madvise(self.start().add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
            }
        }
    }

    pub fn start(&self) -> *mut u8 {
        let start = self.allocation.as_ptr();
        start.wrapping_add(start.align_offset(ROW_ALIGNMENT))
    }

    pub fn len(&self) -> usize {
        self.layout.size() - ROW_ALIGNMENT
    }

    fn as_slice(&self) -> &[u8] {
        // SAFETY: the bytes are initialised and owned, and kernels write them only while their owner is borrowed mutably.
        unsafe { std::slice::from_raw_parts(self.start(), self.len()) }
    }

    fn as_mut_slice(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are initialised and borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.len()) }
    }
}

impl Drop for AlignedBytes {
    fn drop(&mut self) {
        // SAFETY: this pointer was allocated with this layout.
        unsafe { alloc::dealloc(self.allocation.as_ptr(), self.layout) }
    }
}

pub(crate) struct HostStorage {
    layout: Layout,
    bytes: AlignedBytes,
}

impl HostStorage {
    pub fn allocate(layout: Layout, components: usize) -> Result<Box<dyn backend::Field>> {
        Ok(Box::new(Self { layout, bytes: AlignedBytes::zeroed(layout.bytes(components))? }))
    }

    /// Gives the first byte of each of the planes that make up some components in a region.
    fn plane_starts(&self, components: &Range<usize>, region: &Region) -> impl Fn(usize) -> usize + use<> {
        let (first, size) = (self.layout.index(components.start, region.lower), self.layout.precision().bytes());
        let (planes, strides) = (region.size()[2], [self.layout.strides()[2], self.layout.component_stride()]);
        move |plane| (first + plane % planes * strides[0] + plane / planes * strides[1]) * size
    }

    /// The rows of each plane of a region, and the bytes from one to the next in the field.
    fn rows(&self, region: &Region) -> (Rows, usize) {
        let ([nx, ny, _], size) = (region.size(), self.layout.precision().bytes());
        (Rows { bytes: nx * size, count: ny }, self.layout.strides()[1] * size)
    }
}

impl backend::Field for HostStorage {
    fn read(&self, components: Range<usize>, region: Region, data: &mut [u8]) -> Result<()> {
        let ((rows, pitch), field) = (self.rows(&region), self.bytes.as_slice());
        let (plane_bytes, start) = (rows.bytes * rows.count, self.plane_starts(&components, &region));
        let copy = |(plane, packed): (usize, &mut [u8])| {
            rows.copy(packed, rows.bytes, &field[start(plane)..], pitch);
        };
        if data.len() < PARALLEL_BYTES {
            data.chunks_mut(plane_bytes).enumerate().for_each(copy);
        } else {
            data.par_chunks_mut(plane_bytes).enumerate().for_each(copy);
        }
        Ok(())
    }

    fn write(&mut self, components: Range<usize>, region: Region, data: &[u8]) -> Result<()> {
        let ((rows, pitch), start) = (self.rows(&region), self.plane_starts(&components, &region));
        for (plane, packed) in data.chunks(rows.bytes * rows.count).enumerate() {
            rows.copy(&mut self.bytes.as_mut_slice()[start(plane)..], pitch, packed, rows.bytes);
        }
        Ok(())
    }
}

/// The address of a field's first interior cell, for generated code.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Origin(*mut u8);

// SAFETY: only generated code follows the pointer, under the rule of `Shared`.
unsafe impl Send for Origin {}
// SAFETY: as above.
unsafe impl Sync for Origin {}

impl Origin {
    pub fn of(bytes: &AlignedBytes, layout: &Layout) -> Self {
        Shared { start: bytes.start(), bytes: bytes.len(), precision: layout.precision() }.origin(layout)
    }

    /// Generated code only reads a table.
    pub fn of_table(words: &[u64]) -> Self {
        Self(words.as_ptr().cast_mut().cast())
    }
}

/// A field that all the threads of one launch read and write at once.
#[derive(Clone, Copy)]
pub(crate) struct Shared {
    start: *mut u8,
    bytes: usize,
    precision: Precision,
}

// SAFETY: a kernel's definition guarantees that no cell reads or writes what another cell writes.
unsafe impl Send for Shared {}
// SAFETY: as above.
unsafe impl Sync for Shared {}

impl Shared {
    /// Views of a batch's fields, each of which must have its layout. They must not outlive this borrow, which is
    /// exclusive for those that are written.
    pub fn all(program: &Arc<Program>, batch: &mut Batch<'_>, layouts: &[Layout]) -> Result<Vec<Self>> {
        let fields = fields_of(program, batch, |own: &HostStorage, place, components| {
            own.layout == layouts[place] && own.bytes.len() as u64 == own.layout.bytes(components)
        })?;
        let view = |HostStorage { layout, bytes }: &HostStorage| Self {
            start: bytes.start(),
            bytes: bytes.len(),
            precision: layout.precision(),
        };
        Ok(fields.into_iter().map(view).collect())
    }

    pub fn origin(self, layout: &Layout) -> Origin {
        Origin(self.checked(layout.index(0, [0; 3]), 0))
    }

    /// Copies the bits of consecutive values, from position `index` on, into words.
    pub fn load(self, index: usize, words: &mut [u64]) {
        let first = self.checked(index, words.len());
        for (lane, word) in words.iter_mut().enumerate() {
            // SAFETY: the range was checked, is aligned for its type, and is written by no other thread.
            *word = unsafe {
                if self.precision == Precision::F64 {
                    first.cast::<u64>().add(lane).read()
                } else {
                    first.cast::<u32>().add(lane).read().into()
                }
            };
        }
    }

    /// The reverse of [`Shared::load`].
    pub fn store(self, index: usize, words: &[u64]) {
        let first = self.checked(index, words.len());
        for (lane, &word) in words.iter().enumerate() {
            // SAFETY: the range was checked, is aligned for its type, and is touched by no other thread.
            unsafe {
                if self.precision == Precision::F64 {
                    first.cast::<u64>().add(lane).write(word)
                } else {
                    first.cast::<u32>().add(lane).write(word as u32)
                }
            }
        }
    }

    fn checked(self, index: usize, count: usize) -> *mut u8 {
        assert!((index + count) * self.precision.bytes() <= self.bytes, "a kernel left its field");
        self.start.wrapping_add(index * self.precision.bytes())
    }
}
