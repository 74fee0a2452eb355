//! Cutting a grid into one part for each rank.

use sim_core::Grid;

use crate::units::{counted, extent};
use crate::{Error, Result};

const AXES: [&str; 3] = ["x", "y", "z"];

/// Reads `--ranks`, as in `2x2x1`.
pub(crate) fn parse(text: &str) -> Result<[usize; 3], String> {
    let counts: Option<Vec<usize>> = text.split(['x', 'X', '×', ',']).map(|count| count.trim().parse().ok()).collect();
    match counts {
        Some(counts) if counts.len() <= 3 && counts.iter().all(|count| (1..1 << 20).contains(count)) => {
            Ok(std::array::from_fn(|axis| counts.get(axis).copied().unwrap_or(1)))
        }
        _ => Err("write the number of parts along each axis, x first, as in 2x2x1".into()),
    }
}

/// The parts along each axis: as `asked`, or with the least surface. None may be thinner than the `halo`.
pub(crate) fn choose(grid: &Grid, halo: [usize; 3], ranks: usize, asked: Option<[usize; 3]>) -> Result<[usize; 3]> {
    let cells = grid.cells();
    let too_thin =
        |parts: &[usize; 3]| (0..3).find(|&axis| parts[axis] > 1 && cells[axis] / parts[axis] < halo[axis].max(1));
    let size = extent(&cells[..grid.dimensions()]);
    let Some(parts) = asked else {
        let surface = |parts: &[usize; 3]| {
            (0..3).map(|axis| (parts[axis] - 1) * (grid.whole().len() / cells[axis])).sum::<usize>()
        };
        // Among equals, spare the last axis, along which a front makes the work uneven, and then x, to keep rows long.
        let best = factorisations(ranks).filter(|parts| too_thin(parts).is_none());
        return best.min_by_key(|parts| (surface(parts), parts[grid.dimensions() - 1], parts[0])).ok_or_else(|| {
            Error::Usage(format!(
                "a grid of {size} cells cannot be cut for {ranks} ranks: some part would be thinner than its halo of {}\n  \
                 help: use fewer ranks, or a number with smaller factors",
                counted(halo.into_iter().max().unwrap_or(0).max(1), "cell")
            ))
        });
    };
    let (asked, count) = (extent(&parts), parts.iter().product::<usize>());
    if count != ranks {
        let started = counted(ranks, "rank");
        return Err(Error::Usage(format!(
            "--ranks {asked} makes {}, but this run has {started}",
            counted(count, "part")
        )));
    }
    match too_thin(&parts) {
        None => Ok(parts),
        Some(axis) if axis >= grid.dimensions() => {
            Err(Error::Usage(format!("--ranks {asked} cuts along {}, which a grid of {size} cells lacks", AXES[axis])))
        }
        Some(axis) => Err(Error::Usage(format!(
            "--ranks {asked} leaves a part of the {size} grid {} thick along {}, thinner than its halo of {}\n  \
             help: use fewer ranks along that axis",
            counted(cells[axis] / parts[axis], "cell"),
            AXES[axis],
            halo[axis].max(1)
        ))),
    }
}

fn factorisations(count: usize) -> impl Iterator<Item = [usize; 3]> {
    let divisors = |count: usize| (1..=count).filter(move |&divisor| count.is_multiple_of(divisor));
    divisors(count).flat_map(move |x| divisors(count / x).map(move |y| [x, y, count / x / y]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_cut_has_the_least_surface_and_no_thin_part() -> Result<()> {
        let cut = |cells: &[usize], ranks| choose(&Grid::with_unit_spacing(cells)?, [3; 3], ranks, None);
        assert_eq!(cut(&[128; 3], 2)?, [1, 2, 1]);
        assert_eq!(cut(&[128; 3], 8)?, [2, 2, 2]);
        assert_eq!(cut(&[512, 512, 128], 16)?, [4, 4, 1]);
        assert_eq!(cut(&[101, 67], 3)?, [3, 1, 1]);
        assert_eq!(cut(&[2], 1)?, [1, 1, 1]);
        assert!(cut(&[20, 20], 7).is_err());
        Ok(())
    }
}
