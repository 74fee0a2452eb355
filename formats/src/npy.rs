//! NumPy's `.npy` format, for arrays of real numbers.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar};

/// NumPy writes about a hundred bytes for a plain array.
const MAX_HEADER_BYTES: u64 = 4096;

type Decode = fn(NpyFile<&mut dyn Read>, usize) -> io::Result<Vec<f64>>;

/// An array whose values are read as they are asked for.
pub struct Npy<R> {
    reader: R,
    header: NpyHeader,
    data_start: u64,
    value_bytes: u64,
    decode: Decode,
}

impl Npy<()> {
    /// How such a file starts.
    pub const MAGIC: &'static [u8] = b"\x93NUMPY";
}

impl<R: Read + Seek> Npy<R> {
    /// Reads the header, and checks that the values fill the rest.
    pub fn open(mut reader: R) -> Result<Self, String> {
        let damaged = |cause: &dyn std::fmt::Display| format!("the .npy header is damaged: {cause}");
        let (header, data_start) = header(&mut reader).map_err(|error| damaged(&error))?;
        let (decode, value_bytes) = decoder(&header.dtype())
            .ok_or("the array must hold plain floats or integers; save it with `.astype(float)`")?;
        let shape = header.shape();
        let size = shape.iter().try_fold(value_bytes, |size, &extent| size.checked_mul(extent));
        let size = size.ok_or_else(|| damaged(&"its shape is too large"))?;
        let held = reader.seek(SeekFrom::End(0)).map_err(|error| error.to_string())? - data_start;
        if held != size {
            return Err(format!("the shape {shape:?} takes {size} bytes, but the file holds {held}"));
        }
        Ok(Self { reader, header, data_start, value_bytes, decode })
    }

    /// The size along each axis, as NumPy gives it.
    pub fn shape(&self) -> Vec<usize> {
        self.header.shape().iter().map(|&extent| extent as usize).collect()
    }

    /// Whether the first axis varies fastest in the file.
    pub fn is_column_major(&self) -> bool {
        self.header.order() == Order::Fortran
    }

    /// Values that follow one another in the file.
    pub fn read(&mut self, values: Range<usize>) -> Result<Vec<f64>, String> {
        let sought = self.reader.seek(SeekFrom::Start(self.data_start + values.start as u64 * self.value_bytes));
        let file = NpyFile::with_header(self.header.clone(), &mut self.reader as &mut dyn Read);
        sought.and_then(|_| (self.decode)(file, values.len())).map_err(|error| error.to_string())
    }
}

fn header(reader: impl Read) -> io::Result<(NpyHeader, u64)> {
    let mut start = Vec::new();
    reader.take(MAX_HEADER_BYTES).read_to_end(&mut start)?;
    // The library sets aside as much memory as the header's length says.
    if start.get(6) > Some(&1) && start.get(10..12) != Some(&[0, 0]) {
        return Err(io::Error::other("it is too long"));
    }
    // Python 2 wrote sizes as `3L`.
    start.iter_mut().skip(12).filter(|byte| **byte == b'L').for_each(|byte| *byte = b' ');
    let mut rest = &start[..];
    Ok((NpyHeader::from_reader(&mut rest)?, (start.len() - rest.len()) as u64))
}

fn decoder(dtype: &DType) -> Option<(Decode, u64)> {
    macro_rules! from {
        ($type:ty, $widen:expr) => {
            |file, count| {
                let mut values = Vec::with_capacity(count);
                for value in file.data::<$type>().map_err(io::Error::other)?.take(count) {
                    values.push($widen(value?));
                }
                Ok(values)
            }
        };
    }
    let DType::Plain(plain) = dtype else { return None };
    let decode: Decode = match (plain.type_char(), plain.size_field()) {
        (TypeChar::Float, 8) => from!(f64, f64::from),
        (TypeChar::Float, 4) => from!(f32, f64::from),
        (TypeChar::Bool, 1) => from!(bool, f64::from),
        (TypeChar::Int, 1) => from!(i8, f64::from),
        (TypeChar::Int, 2) => from!(i16, f64::from),
        (TypeChar::Int, 4) => from!(i32, f64::from),
        (TypeChar::Int, 8) => from!(i64, |value| value as f64),
        (TypeChar::Uint, 1) => from!(u8, f64::from),
        (TypeChar::Uint, 2) => from!(u16, f64::from),
        (TypeChar::Uint, 4) => from!(u32, f64::from),
        (TypeChar::Uint, 8) => from!(u64, |value| value as f64),
        _ => return None,
    };
    Some((decode, plain.size_field()))
}
