//! The two floating-point formats in which fields are kept.

use std::fmt;

/// The format of a program's fields and of the arithmetic on them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Precision {
    /// IEEE 754 binary32.
    F32,
    /// IEEE 754 binary64.
    #[default]
    F64,
}

impl Precision {
    /// The size of one value.
    pub fn bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::F32 { "f32" } else { "f64" })
    }
}

/// `f32` or `f64`, as the element of a host array.
pub trait Real: bytemuck::Pod + Into<f64> + PartialOrd + Send + Sync + fmt::Debug + sealed::Sealed {
    /// The format of this type.
    const PRECISION: Precision;

    /// The nearest value of this type.
    fn rounded(value: f64) -> Self;
}

impl Real for f32 {
    const PRECISION: Precision = Precision::F32;

    fn rounded(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    const PRECISION: Precision = Precision::F64;

    fn rounded(value: f64) -> Self {
        value
    }
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
}
