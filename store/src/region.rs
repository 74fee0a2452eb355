//! How boxes of cells map to a dataset, whose axes are `[time, z, y, x]` without the unused ones.

use std::ops::Range;

use sim_core::Region;

/// The index ranges of a box, in one `frame` if the dataset has a time axis.
pub fn ranges(region: &Region, dimensions: usize, frame: Option<usize>) -> Vec<Range<usize>> {
    let space = (0..dimensions).rev().map(|axis| region.lower[axis] as usize..region.upper[axis] as usize);
    frame.map(|frame| frame..frame + 1).into_iter().chain(space).collect()
}

/// The shape of a dataset that holds a box, once or for a number of `frames`.
pub fn shape(region: &Region, dimensions: usize, frames: Option<usize>) -> Vec<usize> {
    frames.into_iter().chain(region.size().into_iter().take(dimensions).rev()).collect()
}

/// The first of the fewest slabs of at most `most` cells. They are as even as can be, since a file stores a ragged
/// last chunk in full.
pub fn even_slab(region: &Region, most: usize) -> Region {
    let mut room = most;
    Region::of_size(region.size().map(|size| {
        let slabs = size.div_ceil(room.max(1));
        room /= size;
        size.div_ceil(slabs)
    }))
}

/// Copies the `values` of the box `inner` to their places among those of `outer`.
pub fn place<T: Copy>(inner: &Region, values: &[T], outer: &Region, outer_values: &mut [T]) {
    let (inner, [nx, ny, _]) = (inner.relative_to(outer.lower), outer.size());
    let width = inner.size()[0];
    for (row, values) in values.chunks_exact(width).enumerate() {
        let [x, y, z] = inner.cell(row * width).map(|index| index as usize);
        outer_values[x + nx * (y + ny * z)..][..width].copy_from_slice(values);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slabs_of_an_even_size_are_whole_chunks() {
        let whole = Region::of_size([7, 5, 3]);
        for most in 1..120 {
            let chunk = even_slab(&whole, most);
            assert!(chunk.len() <= most);
            assert_eq!(whole.slabs(chunk.len()).next(), Some(chunk), "at most {most} cells");
        }
        assert_eq!(even_slab(&Region::of_size([81; 3]), 1 << 19).size(), [81, 81, 41]);
    }
}
