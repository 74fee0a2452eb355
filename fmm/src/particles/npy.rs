//! NumPy's `.npy` format, versions 1 to 3, for arrays of real numbers.

use crate::Error;
use crate::error::ensure;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// The shape, and the numbers row after row.
pub(super) fn parse(bytes: &[u8]) -> Result<(Vec<usize>, Vec<f64>), Error> {
    let damaged = || Error::Invalid("the .npy header is damaged".into());
    let (header, data) = split(bytes).ok_or_else(damaged)?;
    let shape = shape(header).ok_or_else(damaged)?;
    let column_major = entry(header, "fortran_order").ok_or_else(damaged)?.starts_with("True");
    let element = Element::parse(entry(header, "descr").ok_or_else(damaged)?).ok_or_else(|| {
        Error::Invalid("the array must hold plain floats or integers; save it with `.astype(float)`".into())
    })?;

    let size = shape.iter().try_fold(element.size, |size, &extent| size.checked_mul(extent)).ok_or_else(damaged)?;
    ensure!(data.len() == size, "the shape {shape:?} takes {size} bytes, but the file holds {}", data.len());
    let value = |index: usize| element.decode(&data[index * element.size..][..element.size]);
    let indices = 0..size / element.size;
    let values = match shape[..] {
        [rows, width] if column_major => indices.map(|index| value(index % width * rows + index / width)).collect(),
        _ => indices.map(value).collect(),
    };
    Ok((shape, values))
}

fn split(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let ([major, _minor], rest) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
    let (length, rest) = match major {
        1 => rest.split_first_chunk().map(|(length, rest)| (u16::from_le_bytes(*length).into(), rest))?,
        2 | 3 => rest.split_first_chunk().map(|(length, rest)| (u32::from_le_bytes(*length), rest))?,
        _ => return None,
    };
    let (header, data) = rest.split_at_checked(length as usize)?;
    Some((str::from_utf8(header).ok()?, data))
}

/// The rest of the header, a Python dictionary, from the value of `key` on.
fn entry<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    Some(header.split_once(key)?.1.split_once(':')?.1.trim_start())
}

fn shape(header: &str) -> Option<Vec<usize>> {
    let (extents, _) = entry(header, "shape")?.strip_prefix('(')?.split_once(')')?;
    let extents = extents.split(',').map(str::trim).filter(|extent| !extent.is_empty());
    extents.map(|extent| extent.trim_end_matches('L').parse().ok()).collect()
}

struct Element {
    big_endian: bool,
    kind: u8,
    size: usize,
}

impl Element {
    /// Reads a type such as `'<f8'`.
    fn parse(text: &str) -> Option<Self> {
        let &[b'\'' | b'"', order, kind, digit, b'\'' | b'"', ..] = text.as_bytes() else { return None };
        let known = matches!((kind, digit), (b'f', b'4' | b'8') | (b'i' | b'u', b'1' | b'2' | b'4' | b'8'));
        known.then(|| Self { big_endian: order == b'>', kind, size: usize::from(digit - b'0') })
    }

    fn decode(&self, bytes: &[u8]) -> f64 {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = if self.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) };
        let unused = 64 - 8 * self.size;
        match (self.kind, self.size) {
            (b'f', 8) => f64::from_bits(bits),
            (b'f', _) => f32::from_bits(bits as u32).into(),
            (b'i', _) => ((bits << unused) as i64 >> unused) as f64,
            _ => bits as f64,
        }
    }
}
