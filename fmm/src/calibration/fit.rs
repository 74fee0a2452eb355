//! Least-squares fits of each stage's seconds to its unit costs.

/// A stage's errors count relative to its own time, plus this share of the whole run. So small runs count as much
/// as large ones, but a stage that took next to nothing, and whose time is mostly noise, does not.
const NOISE_SHARE: f64 = 0.05;

/// boxtree's fit: for each stage alone, the least-squares line through the origin. A stage without work gets 0.
pub fn fit_plain(unit_costs: &[[f64; 8]], seconds: &[[f64; 8]]) -> [f64; 8] {
    std::array::from_fn(|stage| {
        let squares: f64 = unit_costs.iter().map(|unit| unit[stage] * unit[stage]).sum();
        let products: f64 = unit_costs.iter().zip(seconds).map(|(unit, time)| time[stage] * unit[stage]).sum();
        if squares > 0.0 { products / squares } else { 0.0 }
    })
}

/// For each stage alone, the non-negative constants of its `N` terms with the least relative error.
pub(super) fn fit_refined<const N: usize>(unit_costs: &[[[f64; 8]; N]], seconds: &[[f64; 8]]) -> [[f64; 8]; N] {
    let by_stage: [[f64; N]; 8] = std::array::from_fn(|stage| {
        let equation = |(units, times): (&[[f64; 8]; N], &[f64; 8])| {
            let scale = (times[stage] + NOISE_SHARE * times.iter().sum::<f64>()).max(1e-9);
            (units.map(|unit| unit[stage] / scale), times[stage] / scale)
        };
        non_negative_least_squares(&unit_costs.iter().zip(seconds).map(equation).collect::<Vec<_>>())
    });
    std::array::from_fn(|term| by_stage.map(|constants| constants[term]))
}

type Equation<const N: usize> = ([f64; N], f64);

/// The best solution has some set of non-zero unknowns, and with so few unknowns every set can be tried.
fn non_negative_least_squares<const N: usize>(equations: &[Equation<N>]) -> [f64; N] {
    let residual = |unknowns: &[f64; N]| -> f64 {
        let predicted = |row: &[f64; N]| row.iter().zip(unknowns).map(|(entry, unknown)| entry * unknown).sum::<f64>();
        equations.iter().map(|(row, value)| (predicted(row) - value).powi(2)).sum()
    };
    let mut best = [0.0; N];
    for set in 1..1 << N {
        let free: Vec<_> = (0..N).filter(|unknown| set >> unknown & 1 == 1).collect();
        let Some(solution) = least_squares(equations, &free) else { continue };
        // Terms that the runs cannot tell apart fit equally well, and then the first is the one to trust.
        if solution.iter().all(|&unknown| unknown >= 0.0) && residual(&solution) < residual(&best) * (1.0 - 1e-6) {
            best = solution;
        }
    }
    best
}

/// Solves the normal equations for the `free` unknowns, unless their columns depend on each other.
fn least_squares<const N: usize>(equations: &[Equation<N>], free: &[usize]) -> Option<[f64; N]> {
    let normal_equation = |i: usize| -> Equation<N> {
        let row = std::array::from_fn(|j| equations.iter().map(|(row, _)| row[i] * row[j]).sum());
        (row, equations.iter().map(|(row, value)| row[i] * value).sum())
    };
    let original: [Equation<N>; N] = std::array::from_fn(normal_equation);
    let mut system = original;
    for &pivot in free {
        let (pivot_row, pivot_value) = system[pivot];
        if pivot_row[pivot] <= 1e-10 * original[pivot].0[pivot] {
            return None;
        }
        for &other in free.iter().filter(|&&other| other != pivot) {
            let (row, value) = &mut system[other];
            let factor = row[pivot] / pivot_row[pivot];
            row.iter_mut().zip(pivot_row).for_each(|(entry, above)| *entry -= factor * above);
            *value -= factor * pivot_value;
        }
    }
    Some(std::array::from_fn(|i| if free.contains(&i) { system[i].1 / system[i].0[i] } else { 0.0 }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::particles::uniform_values;

    #[test]
    fn exact_timings_give_back_their_constants() {
        let constants = [[2e-10; 8], [0.0; 8], [3e-8; 8], [5e-7; 8]];
        let units: Vec<[[f64; 8]; 4]> = (0..12)
            .map(|run| {
                std::array::from_fn(|term| [uniform_values(4, 1.0, 9.0, run)[term] * 1e9 / 50f64.powi(term as i32); 8])
            })
            .collect();
        let time = |unit: &[[f64; 8]; 4]| [(0..4).map(|term| unit[term][0] * constants[term][0]).sum(); 8];
        let fitted = fit_refined(&units, &units.iter().map(time).collect::<Vec<_>>());
        for (fitted, exact) in fitted.as_flattened().iter().zip(constants.as_flattened()) {
            assert!((fitted - exact).abs() <= 1e-9 * exact.max(1e-10), "{fitted:e} for {exact:e}");
        }
    }

    #[test]
    fn no_constant_is_negative_and_equal_columns_do_not_split() {
        // The unconstrained solution is (2, -1).
        assert_eq!(non_negative_least_squares(&[([1.0, 0.0], 2.0), ([1.0, 1.0], 1.0)]), [1.5, 0.0]);
        assert_eq!(non_negative_least_squares(&[([1.0, 2.0], 3.0), ([2.0, 4.0], 6.0)]), [3.0, 0.0]);
        assert_eq!(non_negative_least_squares(&[([0.0, 0.0], 1.0)]), [0.0, 0.0]);
    }
}
