//! Copies of rows that lie a fixed distance apart.
//!
//! A halo across x has rows of a few values, each in a cache line of its own. Its time is that of waiting for those
//! lines, so the loop is short and asks for them ahead, which keeps many of them on their way.

/// The next plane's rows follow at the same distance, so looking ahead works across planes too.
const ROWS_AHEAD: usize = 32;

/// The rows of one plane of a box.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    /// The length of each.
    pub bytes: usize,
    pub count: usize,
}

impl Rows {
    /// A pitch is the bytes from the start of one row to that of the next.
    pub fn copy(self, to: &mut [u8], to_pitch: usize, from: &[u8], from_pitch: usize) {
        let Some(last) = self.count.checked_sub(1) else { return };
        let (to, from) = (&mut to[..last * to_pitch + self.bytes], &from[..last * from_pitch + self.bytes]);
        let copy = match self.bytes {
            4 => short_rows::<4>,
            8 => short_rows::<8>,
            12 => short_rows::<12>,
            16 => short_rows::<16>,
            24 => short_rows::<24>,
            _ => {
                let rows = to.chunks_mut(to_pitch).zip(from.chunks(from_pitch));
                return rows.for_each(|(to, from)| to[..self.bytes].copy_from_slice(&from[..self.bytes]));
            }
        };
        // SAFETY: both slices were just cut to end with their last row.
        unsafe { copy(to.as_mut_ptr(), to_pitch, from.as_ptr(), from_pitch, self.count) }
    }
}

/// # Safety
///
/// `count` rows of `BYTES` must lie behind each pointer.
unsafe fn short_rows<const BYTES: usize>(
    mut to: *mut u8,
    to_pitch: usize,
    mut from: *const u8,
    from_pitch: usize,
    count: usize,
) {
    let ahead = ROWS_AHEAD * to_pitch.max(from_pitch);
    for _ in 0..count {
        prefetch(if to_pitch > from_pitch { to.cast_const() } else { from }.wrapping_add(ahead));
        // SAFETY: this is one of those rows, and an array of bytes needs no alignment.
        unsafe { *to.cast::<[u8; BYTES]>() = *from.cast() };
        (to, from) = (to.wrapping_add(to_pitch), from.wrapping_add(from_pitch));
    }
}

#[inline(always)]
fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this hint, and it ignores an address that is not valid.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}
