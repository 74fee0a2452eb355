//! [`Lanes`] for AVX2 and AVX-512.
//!
//! The vector types are private, and named only by the two functions that require their instructions. So wherever
//! one of their methods runs, the processor has those instructions: that is the reason for each `unsafe` below.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::simd::{Lanes, Task};

#[target_feature(enable = "avx2,fma")]
pub(super) fn with_avx2<T: Task>(task: T) -> T::Output {
    task.run::<Avx2>()
}

#[target_feature(enable = "avx512f")]
pub(super) fn with_avx512<T: Task>(task: T) -> T::Output {
    task.run::<Avx512>()
}

#[derive(Clone, Copy)]
struct Avx2(__m256d);

#[derive(Clone, Copy)]
struct Avx512(__m512d);

macro_rules! operators {
    ($vector:ident: $($name:ident $method:ident $intrinsic:ident),*) => {
        $(impl $name for $vector {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: the instructions are present.
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        })*

        impl Neg for $vector {
            type Output = Self;
            #[inline(always)]
            fn neg(self) -> Self {
                Self::splat(-0.0) - self
            }
        }
    };
}
operators!(Avx2: Add add _mm256_add_pd, Sub sub _mm256_sub_pd, Mul mul _mm256_mul_pd, Div div _mm256_div_pd);
operators!(Avx512: Add add _mm512_add_pd, Sub sub _mm512_sub_pd, Mul mul _mm512_mul_pd, Div div _mm512_div_pd);

macro_rules! common_methods {
    ($splat:ident, $mul_add:ident) => {
        const WIDTH: usize = size_of::<Self>() / size_of::<f64>();

        #[inline(always)]
        fn splat(value: f64) -> Self {
            // SAFETY: the instructions are present.
            Self(unsafe { $splat(value) })
        }

        #[inline(always)]
        fn lanes(&self) -> &[f64] {
            // SAFETY: the vector is `WIDTH` values of `f64`, and at least as aligned.
            unsafe { std::slice::from_raw_parts((&raw const self.0).cast(), Self::WIDTH) }
        }

        #[inline(always)]
        fn mul_add(self, factor: Self, addend: Self) -> Self {
            // SAFETY: the instructions are present.
            Self(unsafe { $mul_add(self.0, factor.0, addend.0) })
        }
    };
}

impl Lanes for Avx2 {
    common_methods!(_mm256_set1_pd, _mm256_fmadd_pd);

    #[inline(always)]
    fn from_fn(lane: impl Fn(usize) -> f64) -> Self {
        // SAFETY: the instructions are present.
        Self(unsafe { _mm256_setr_pd(lane(0), lane(1), lane(2), lane(3)) })
    }

    #[inline(always)]
    fn sum(self) -> f64 {
        self.lanes().iter().sum()
    }

    #[inline(always)]
    fn inverse_sqrt(self) -> Self {
        // SAFETY: the instructions are present.
        Self::splat(1.0) / Self(unsafe { _mm256_sqrt_pd(self.0) })
    }

    #[inline(always)]
    fn split_exponent(self) -> (Self, Self) {
        // Adding the distance from 0.75 to 1 carries into the exponent exactly when the mantissa reaches 1.5.
        const CARRY: i64 = (1.0f64.to_bits() - 0.75f64.to_bits()) as i64;
        // An integer in the low bits of 2^52 adds to its value.
        const UNIT_STEPS: f64 = (1u64 << 52) as f64;
        // SAFETY: the instructions are present.
        unsafe {
            let bits = _mm256_add_epi64(_mm256_castpd_si256(self.0), _mm256_set1_epi64x(CARRY));
            let fraction = _mm256_and_si256(bits, _mm256_set1_epi64x((1 << 52) - 1));
            let mantissa = _mm256_add_epi64(fraction, _mm256_castpd_si256(_mm256_set1_pd(0.75)));
            let exponent = _mm256_or_pd(_mm256_castsi256_pd(_mm256_srli_epi64::<52>(bits)), _mm256_set1_pd(UNIT_STEPS));
            (Self(_mm256_castsi256_pd(mantissa)), Self(exponent) - Self::splat(UNIT_STEPS + 1023.0))
        }
    }

    #[inline(always)]
    fn if_positive(self, value: Self) -> Self {
        // SAFETY: the instructions are present.
        Self(unsafe { _mm256_and_pd(_mm256_cmp_pd::<_CMP_GE_OQ>(self.0, _mm256_set1_pd(f64::MIN_POSITIVE)), value.0) })
    }
}

impl Lanes for Avx512 {
    common_methods!(_mm512_set1_pd, _mm512_fmadd_pd);

    #[inline(always)]
    fn from_fn(lane: impl Fn(usize) -> f64) -> Self {
        // SAFETY: the instructions are present.
        Self(unsafe { _mm512_setr_pd(lane(0), lane(1), lane(2), lane(3), lane(4), lane(5), lane(6), lane(7)) })
    }

    #[inline(always)]
    fn sum(self) -> f64 {
        // SAFETY: the instructions are present.
        unsafe { _mm512_reduce_add_pd(self.0) }
    }

    #[inline(always)]
    fn inverse_sqrt(self) -> Self {
        // SAFETY: the instructions are present.
        let guess = Self(unsafe { _mm512_rsqrt14_pd(self.0) });
        // The guess has 14 bits, and three terms of the series of (1 - e)^(-1/2) make that 53.
        let error = (-(self * guess)).mul_add(guess, Self::splat(1.0));
        let series = error.mul_add(Self::splat(0.3125), Self::splat(0.375)).mul_add(error, Self::splat(0.5));
        (guess * error).mul_add(series, guess)
    }

    #[inline(always)]
    fn rough_inverse_sqrt(self) -> Self {
        // SAFETY: the instructions are present.
        let guess = Self(unsafe { _mm512_rsqrt14_pd(self.0) });
        (Self::splat(-0.5) * guess).mul_add((self * guess).mul_add(guess, Self::splat(-1.0)), guess)
    }

    #[inline(always)]
    fn split_exponent(self) -> (Self, Self) {
        // SAFETY: the instructions are present.
        unsafe {
            let mantissa = _mm512_getmant_pd::<_MM_MANT_NORM_P75_1P5, _MM_MANT_SIGN_ZERO>(self.0);
            (Self(mantissa), Self(_mm512_getexp_pd(self.0)) - Self(_mm512_getexp_pd(mantissa)))
        }
    }

    #[inline(always)]
    fn if_positive(self, value: Self) -> Self {
        // SAFETY: the instructions are present.
        unsafe {
            let positive = _mm512_cmp_pd_mask::<_CMP_GE_OQ>(self.0, _mm512_set1_pd(f64::MIN_POSITIVE));
            Self(_mm512_maskz_mov_pd(positive, value.0))
        }
    }
}
