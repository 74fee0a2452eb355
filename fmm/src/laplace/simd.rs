//! Vectors of `f64` whose instruction set is chosen at run time, so that one binary runs on every processor.
//!
//! Code that is generic over [`Lanes`] must be `#[inline(always)]` and keep vector arithmetic out of closures.
//! Otherwise it is compiled for the baseline instruction set, and is slow though still correct.

use std::ops::{Add, Div, Mul, Neg, Sub};

/// The most lanes of any vector.
pub(super) const MAX_LANES: usize = 8;

/// The vector instructions that the solver uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Instructions {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// Proof that this processor has some [`Instructions`].
#[derive(Debug, Clone, Copy)]
pub(super) struct Supported(Instructions);

impl Supported {
    /// Everything this processor has, the best last.
    pub(super) fn all() -> Vec<Self> {
        let candidates = [
            (Instructions::Baseline, true),
            #[cfg(target_arch = "x86_64")]
            (Instructions::Avx2, is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")),
            #[cfg(target_arch = "x86_64")]
            (Instructions::Avx512, is_x86_feature_detected!("avx512f")),
        ];
        candidates.into_iter().filter_map(|(instructions, present)| present.then_some(Self(instructions))).collect()
    }

    pub(super) fn best() -> Self {
        Self::all().pop().unwrap_or(Self(Instructions::Baseline))
    }

    pub(super) fn lanes(self) -> usize {
        struct Width;
        impl Task for Width {
            type Output = usize;
            fn run<V: Lanes>(self) -> usize {
                V::WIDTH
            }
        }
        self.run(Width)
    }

    #[allow(unsafe_code)]
    pub(super) fn run<T: Task>(self, task: T) -> T::Output {
        match self.0 {
            Instructions::Baseline => task.run::<Portable>(),
            // SAFETY: `Supported` is made only for instructions that were detected.
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2 => unsafe { super::x86::with_avx2(task) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx512 => unsafe { super::x86::with_avx512(task) },
        }
    }
}

/// Work that can be done with vectors of any width.
pub(super) trait Task {
    type Output;
    fn run<V: Lanes>(self) -> Self::Output;
}

pub(super) trait Lanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    const WIDTH: usize;

    fn splat(value: f64) -> Self;
    fn from_fn(lane: impl Fn(usize) -> f64) -> Self;
    fn sum(self) -> f64;
    fn lanes(&self) -> &[f64];
    /// `self * factor + addend`, fused where that is fast.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// `1 / sqrt(self)` to within rounding.
    fn inverse_sqrt(self) -> Self;
    /// `(m, e)` with `self = m * 2^e` and `m` in `[0.75, 1.5)`, for normal positive numbers.
    fn split_exponent(self) -> (Self, Self);
    /// `value` where `self` is a normal positive number, and zero elsewhere.
    fn if_positive(self, value: Self) -> Self;

    #[inline(always)]
    fn zero() -> Self {
        Self::splat(0.0)
    }

    /// `1 / sqrt(self)` to eight digits or more.
    #[inline(always)]
    fn rough_inverse_sqrt(self) -> Self {
        self.inverse_sqrt()
    }

    #[inline(always)]
    fn load(values: &[f64]) -> Self {
        let values = &values[..Self::WIDTH];
        Self::from_fn(|lane| values[lane])
    }

    #[inline(always)]
    fn store(self, values: &mut [f64]) {
        values[..Self::WIDTH].copy_from_slice(self.lanes());
    }

    #[inline(always)]
    fn power(mut self, mut exponent: usize) -> Self {
        let mut power = Self::splat(1.0);
        while exponent > 0 {
            if exponent % 2 == 1 {
                power = power * self;
            }
            (self, exponent) = (self * self, exponent / 2);
        }
        power
    }

    /// The natural logarithm of normal positive numbers, to within a few rounding errors.
    #[inline(always)]
    fn ln(self) -> Self {
        let (mantissa, exponent) = self.split_exponent();
        // ln m = 2 atanh(s), and |s| <= 1/5 makes eleven terms of the series enough.
        let one = Self::splat(1.0);
        let s = (mantissa - one) / (mantissa + one);
        let mut series = Self::splat(2.0 / 21.0);
        for term in (0..10).rev() {
            series = series.mul_add(s * s, Self::splat(2.0 / f64::from(2 * term + 1)));
        }
        exponent.mul_add(Self::splat(std::f64::consts::LN_2), s * series)
    }
}

/// Adds each lane of the `columns` to one row, for as many rows as there are.
#[inline(always)]
pub(super) fn add_to_rows<V: Lanes>(columns: &[V], rows: &mut [f64]) {
    for (row, lane) in rows.chunks_exact_mut(columns.len()).zip(0..V::WIDTH) {
        row.iter_mut().zip(columns).for_each(|(sum, column)| *sum += column.lanes()[lane]);
    }
}

/// Plain arrays, which the compiler maps to whatever every processor of the target has.
#[derive(Clone, Copy)]
struct Portable([f64; 4]);

macro_rules! portable_operators {
    ($($name:ident $method:ident),*) => {$(
        impl $name for Portable {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(std::array::from_fn(|lane| self.0[lane].$method(other.0[lane])))
            }
        }
    )*};
}
portable_operators!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Portable {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self(self.0.map(f64::neg))
    }
}

impl Lanes for Portable {
    const WIDTH: usize = 4;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self([value; 4])
    }

    #[inline(always)]
    fn lanes(&self) -> &[f64] {
        &self.0
    }

    #[inline(always)]
    fn from_fn(lane: impl Fn(usize) -> f64) -> Self {
        Self(std::array::from_fn(lane))
    }

    #[inline(always)]
    fn sum(self) -> f64 {
        self.0.iter().sum()
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        if cfg!(target_arch = "aarch64") {
            return Self(std::array::from_fn(|lane| self.0[lane].mul_add(factor.0[lane], addend.0[lane])));
        }
        self * factor + addend
    }

    #[inline(always)]
    fn inverse_sqrt(self) -> Self {
        Self(self.0.map(|value| 1.0 / value.sqrt()))
    }

    #[inline(always)]
    fn split_exponent(self) -> (Self, Self) {
        let exponents = self.0.map(|value| (value.to_bits() as i64).wrapping_sub(0.75f64.to_bits() as i64) >> 52);
        let mantissa =
            |lane: usize| f64::from_bits(self.0[lane].to_bits().wrapping_sub((exponents[lane] << 52) as u64));
        (Self(std::array::from_fn(mantissa)), Self(exponents.map(|exponent| exponent as f64)))
    }

    #[inline(always)]
    fn if_positive(self, value: Self) -> Self {
        Self(std::array::from_fn(|lane| if self.0[lane] >= f64::MIN_POSITIVE { value.0[lane] } else { 0.0 }))
    }
}
