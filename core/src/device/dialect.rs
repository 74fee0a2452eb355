//! What differs between the C of one GPU and that of another.

/// The definitions that make generated kernels compile on a [`Device`](super::Device).
///
/// Beside them a kernel uses only C99 with `bool`, the structs `float2` and `double2` with members `x` and `y`, and `fma`,
/// `min` and `max` on any type. [`Dialect::OPENCL`] is the one to start from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dialect {
    /// Defines the words that [the module](super) lists. The device puts it before every text that it compiles.
    pub words: &'static str,
    /// Defines the further words of generated kernels, which begin with it:
    ///
    /// | word | meaning |
    /// |---|---|
    /// | `f32`, `f64`, `mask` | `float`, `double` and a truth value |
    /// | `RESTRICT`, `NOT_UNROLLED` | qualify a pointer, and precede a loop; either may be empty |
    /// | `COUNT_UP(p)` | adds 1 atomically to a `SHARED u32`, and gives what was there |
    /// | `CONSTANT`, `DECLARE_CONSTANTS(type, count)`, `CONSTANTS(p)` | constant memory; `GLOBAL`, nothing and `p` will do |
    /// | `F32_FUNCTION(name)`, `F64_FUNCTION(name)` | `fabs`, `sqrt`, `floor` or `fma` of that type, correctly rounded |
    /// | `to_bits_f32`, `to_bits_f64`, `from_bits_f32`, `from_bits_f64` | between a number and the word of its bits |
    /// | `fast_div_f32`, `fast_sqrt_f32` | may be approximate |
    /// | `HAS_PTX` | defined if the compiler takes NVIDIA's inline assembly |
    /// | `prefetch(p, n)`, `as_double`, `as_ulong`, `NAN` | without `HAS_PTX`, as in OpenCL C; the first may do nothing |
    pub numbers: &'static str,
    /// A statement that waits for the block's threads, after which each sees the others' writes to `GLOBAL` memory.
    pub global_barrier: &'static str,
    /// The extension of the files that `sim bench --emit` writes.
    pub extension: &'static str,
}

impl Dialect {
    /// CUDA C.
    pub const CUDA: Self = Self::new(include_str!("cuda.h"), include_str!("cuda_floats.h"), "BARRIER();", "cu");
    /// OpenCL C.
    pub const OPENCL: Self =
        Self::new(include_str!("opencl.h"), include_str!("opencl_floats.h"), "barrier(CLK_GLOBAL_MEM_FENCE);", "cl");

    /// A dialect of one's own.
    pub const fn new(
        words: &'static str,
        numbers: &'static str,
        global_barrier: &'static str,
        extension: &'static str,
    ) -> Self {
        Self { words, numbers, global_barrier, extension }
    }
}
