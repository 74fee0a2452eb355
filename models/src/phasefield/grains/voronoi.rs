//! Gives each cell its nearest site. A box is halved again and again, and keeps only the sites that could be nearest
//! somewhere in it, so the work goes with the cells and not with their product with the sites.

use std::array::from_fn;

use ndarray::{ArrayViewMut3, Axis};

/// A box with at most this many cells tries all its sites on each.
const LEAF_CELLS: usize = 32;
/// The halves of a larger box are worth two threads.
const PARALLEL_CELLS: usize = 1 << 14;

/// Its position is in cells: the centre of cell `i` lies at `i + 1/2`.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub id: u32,
    pub position: [f64; 3],
}

/// The length of each axis that wraps around, and infinity for the others.
#[derive(Clone, Copy)]
pub(super) struct Periods(pub [f64; 3]);

impl Periods {
    /// Both points must lie within the grid along those axes.
    fn squared_distance(self, a: [f64; 3], b: [f64; 3]) -> f64 {
        let gap = |axis: usize| {
            let direct = (a[axis] - b[axis]).abs();
            direct.min(self.0[axis] - direct)
        };
        let [x, y, z] = [gap(0), gap(1), gap(2)];
        x * x + y * y + z * z
    }

    pub fn wrapped(self, point: [f64; 3]) -> [f64; 3] {
        from_fn(|axis| if self.0[axis].is_finite() { point[axis].rem_euclid(self.0[axis]) } else { point[axis] })
    }

    /// Fills the ids `[z, y, x]` of a box whose first cell is `lower`. The earlier site wins a tie.
    pub fn fill(self, mut ids: ArrayViewMut3<u32>, lower: [i64; 3], sites: &[Site]) {
        let size: [usize; 3] = from_fn(|axis| ids.shape()[2 - axis]);
        let near = self.contenders(sites, lower, size);
        if let [only] = near[..] {
            return ids.fill(only.id);
        }
        if ids.len() <= LEAF_CELLS {
            for ((z, y, x), id) in ids.indexed_iter_mut() {
                let centre = [lower[0] + x as i64, lower[1] + y as i64, lower[2] + z as i64].map(|i| i as f64 + 0.5);
                *id = self.nearest(&near, centre).0.id;
            }
            return;
        }
        let (axis, mut middle) = ((0..3).max_by_key(|&axis| size[axis]).expect("there are axes"), lower);
        middle[axis] += (size[axis] / 2) as i64;
        let (is_large, (first, second)) = (ids.len() > PARALLEL_CELLS, ids.split_at(Axis(2 - axis), size[axis] / 2));
        let (first, second) = (|| self.fill(first, lower, &near), || self.fill(second, middle, &near));
        if is_large {
            rayon::join(first, second);
        } else {
            first();
            second();
        }
    }

    /// With its squared distance.
    fn nearest(self, sites: &[Site], point: [f64; 3]) -> (&Site, f64) {
        let mut best = (&sites[0], f64::INFINITY);
        for site in sites {
            let distance = self.squared_distance(site.position, point);
            if distance < best.1 {
                best = (site, distance);
            }
        }
        best
    }

    /// By the triangle inequality, a site loses all over a box if it loses at its middle by more than its diagonal.
    fn contenders(self, sites: &[Site], lower: [i64; 3], size: [usize; 3]) -> Vec<Site> {
        let middle = from_fn(|axis| lower[axis] as f64 + 0.5 * size[axis] as f64);
        let diagonal = size.iter().map(|&cells| (cells as f64 - 1.0).powi(2)).sum::<f64>().sqrt();
        let reach = (self.nearest(sites, middle).1.sqrt() + diagonal) * (1.0 + 1e-9);
        sites.iter().filter(|site| self.squared_distance(site.position, middle) <= reach * reach).copied().collect()
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array3;

    use super::super::catalogue::{Stream, draw};
    use super::*;

    #[test]
    fn halving_finds_what_trying_every_site_does() {
        for seed in 0..24 {
            let size = [[41, 1, 1], [37, 23, 1], [17, 13, 11]][seed as usize % 3];
            let periods =
                Periods(from_fn(|axis| if seed >> axis & 1 == 1 { size[axis] as f64 } else { f64::INFINITY }));
            // Sites on the corners of cells make ties.
            let place = |id| from_fn(|axis| (draw(seed, id, Stream::Position)[axis] * size[axis] as f64).floor());
            let sites: Vec<_> = (1..2 + 9 * seed).map(|id| Site { id, position: place(id) }).collect();
            let mut ids = Array3::zeros([size[2], size[1], size[0]]);
            periods.fill(ids.view_mut(), [0; 3], &sites);
            for ((z, y, x), &id) in ids.indexed_iter() {
                assert_eq!(id, periods.nearest(&sites, [x, y, z].map(|i| i as f64 + 0.5)).0.id, "seed {seed}");
            }
        }
    }
}
