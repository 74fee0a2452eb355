use std::ops::Range;

/// Borrows several parts of a slice at once, for threads to fill. The ranges must ascend without overlapping.
pub(crate) fn disjoint_parts<T>(mut rest: &mut [T], ranges: impl IntoIterator<Item = Range<usize>>) -> Vec<&mut [T]> {
    let mut consumed = 0;
    let take = |range: Range<usize>| {
        let (part, tail) = std::mem::take(&mut rest)[range.start - consumed..].split_at_mut(range.len());
        (rest, consumed) = (tail, range.end);
        part
    };
    ranges.into_iter().map(take).collect()
}
