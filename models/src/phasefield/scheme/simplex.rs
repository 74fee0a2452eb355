//! The nearest point of the Gibbs simplex, without branches.

use sim_core::Expr;

/// The nearest point whose entries are not negative and add up to 1. A NaN stays a NaN.
pub(super) fn project(point: &[Expr]) -> Vec<Expr> {
    point.iter().copied().map(projection(&sorted_descending(point))).collect()
}

/// What that projection makes of each entry of a point, given all of them in descending order.
pub(super) fn projection(sorted: &[Expr]) -> impl Fn(Expr) -> Expr + use<> {
    // Measuring from the greatest entry makes a cell of one phase come out as an exact 1 and exact zeros.
    let (greatest, mut sum, mut level) = (sorted[0], Expr::from(-1.0), Expr::from(-1.0));
    for (others, &entry) in sorted.iter().enumerate().skip(1) {
        sum += entry - greatest;
        level = level.max(sum * (1.0 / (others + 1) as f64));
    }
    move |entry| Expr::from(0.0).max(entry - greatest - level)
}

/// Batcher's merge exchange: Knuth, The Art of Computer Programming 3, algorithm 5.2.2M.
fn sorted_descending(values: &[Expr]) -> Vec<Expr> {
    let (mut values, count) = (values.to_vec(), values.len());
    let halvings = || std::iter::successors(Some(count.next_power_of_two() / 2), |bit| Some(bit / 2));
    for bit in halvings().take_while(|&bit| bit > 0) {
        let merges = halvings().take_while(|&span| span > bit).map(|span| (span - bit, bit));
        for (distance, wanted) in [(bit, 0)].into_iter().chain(merges) {
            for i in (0..count - distance).filter(|i| i & bit == wanted) {
                let (a, b) = (values[i], values[i + distance]);
                (values[i], values[i + distance]) = (a.max(b), a.min(b));
            }
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use sim_core::random::{philox, uniform};

    use super::*;
    use crate::phasefield::MAX_PHASES;

    fn projected(point: &[f64]) -> Vec<f64> {
        let point: Vec<Expr> = point.iter().map(|&entry| entry.into()).collect();
        project(&point).into_iter().filter_map(Expr::as_constant).collect()
    }

    #[test]
    fn the_projection_lowers_all_that_remain_alike_and_drops_only_lesser_entries() {
        for (count, trial) in (2..=MAX_PHASES as u32).flat_map(|count| (0..8).map(move |trial| (count, trial))) {
            let point: Vec<f64> = (0..count).map(|i| uniform(philox([i, count, trial, 0], [1, 2])[0])).collect();
            let nearest = projected(&point);
            let level = point.iter().zip(&nearest).map(|(y, phi)| y - phi).fold(f64::MIN, f64::max);
            assert!((nearest.iter().sum::<f64>() - 1.0).abs() < 1e-14, "{point:?} gave {nearest:?}");
            assert!(point.iter().zip(&nearest).all(|(y, phi)| (phi - (y - level).max(0.0)).abs() < 1e-14));
        }
    }

    #[test]
    fn one_phase_comes_out_exactly_and_a_nan_is_kept() {
        for count in 2..=MAX_PHASES {
            let point: Vec<f64> = (0..count).map(|i| if i == 1 { 1.25 } else { 0.25 }).collect();
            assert_eq!(projected(&point), (0..count).map(|i| f64::from(i == 1)).collect::<Vec<_>>());
        }
        assert!(projected(&[0.3, f64::NAN, 0.7])[1].is_nan());
    }
}
