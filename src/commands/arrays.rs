//! Walking through the datasets of any output, a slab at a time.

use std::ops::Range;

use sim_store::Reader;

use crate::Result;

const SLAB_VALUES: usize = 1 << 20;

/// Whether a file is a grid model's output, which has frames.
pub(super) fn has_frames(file: &Reader) -> bool {
    file.contains("time")
}

/// The path of every dataset within a group, at any depth.
pub(super) fn all_datasets(file: &Reader) -> Result<Vec<String>> {
    // Links can make a file's groups a cycle.
    const MAX_DEPTH: usize = 8;
    let (mut datasets, mut groups) = (Vec::new(), vec![String::new()]);
    while let Some(group) = groups.pop() {
        let (path, inside) = (format!("/{group}"), |name: String| format!("{group}{name}"));
        datasets.extend(file.datasets(&path)?.into_iter().map(inside));
        if group.matches('/').count() < MAX_DEPTH {
            groups.extend(file.groups(&path)?.into_iter().map(|name| inside(name) + "/"));
        }
    }
    datasets.sort();
    Ok(datasets)
}

/// Cuts a box of a dataset into slabs whose values follow one another.
pub(super) fn slabs(whole: &[Range<usize>]) -> Box<dyn Iterator<Item = Vec<Range<usize>>> + '_> {
    let Some((first, rest)) = whole.split_first() else { return Box::new(std::iter::once(Vec::new())) };
    let joined = |first: Range<usize>, rest: &[Range<usize>]| [&[first], rest].concat();
    match SLAB_VALUES / rest.iter().fold(1_usize, |count, range| count.saturating_mul(range.len())).max(1) {
        0 => Box::new(first.clone().flat_map(move |at| slabs(rest).map(move |rest| joined(at..at + 1, &rest)))),
        layers => Box::new(first.clone().step_by(layers).map(move |at| joined(at..first.end.min(at + layers), rest))),
    }
}

pub(super) fn ranges(shape: &[usize]) -> Vec<Range<usize>> {
    shape.iter().map(|&size| 0..size).collect()
}

/// The dataset's index of the value at `position` in a slab.
pub(super) fn index(slab: &[Range<usize>], mut position: usize) -> Vec<usize> {
    let mut index = vec![0; slab.len()];
    for (index, range) in index.iter_mut().zip(slab).rev() {
        (*index, position) = (range.start + position % range.len(), position / range.len());
    }
    index
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slabs_are_small_and_follow_one_another() {
        let whole = ranges(&[2, 3, 700, 2000]);
        let mut next = 0;
        for slab in slabs(&whole) {
            let count: usize = slab.iter().map(Range::len).product();
            assert!(count <= SLAB_VALUES);
            assert_eq!(
                (index(&slab, 0), index(&slab, count - 1)),
                (index(&whole, next), index(&whole, next + count - 1))
            );
            next += count;
        }
        assert_eq!(next, 2 * 3 * 700 * 2000);
    }
}
