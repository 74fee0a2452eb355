use super::{PERIODIC, finished, started, unit_box};
use crate::support::Result;

/// Five standard errors of a mean over 10,000 cells, for a quantity of variance 1.
const CHANCE: f64 = 0.05;

#[test]
fn draws_have_their_moments_and_are_independent() -> Result {
    let settings = [
        "define.shared = normal()",
        "equations = { a = 0, b = 0, c = 0, u = 0 }",
        "initial = { a = 'shared', b = 'shared', c = '(normal() - normal()) / sqrt(2)', u = '(uniform() - 0.5) * sqrt(12)' }",
        "grid.spacing = 1",
        "diagnostics = { normal = 'mean(a)', uniform = 'mean(u)', shared = 'max(abs(a - b))', keys = 'mean(a * c)', \
           calls = '(mean(c^2) - 1) / 1.5', kurtosis = '(mean(a^4) - 3) / 10', flat = 'mean(u^2) - 1', \
           neighbours = '(mean(a * laplace(a)) + 4) / 6' }",
    ];
    let found = started(&unit_box(&[100, 100], PERIODIC), &settings)?.diagnostics()?;
    assert!(found.values().all(|excess| excess.abs() < CHANCE) && found["shared"] == 0.0, "{found:?}");
    Ok(())
}

#[test]
fn the_seed_alone_selects_the_draws() -> Result {
    let draws = |extra: &str| -> Result<_> {
        Ok(started(&unit_box(&[9], PERIODIC), &[extra, "equations.u = 0", "initial.u = uniform()"])?.field("u")?)
    };
    assert_eq!(draws("seed = 0")?, draws("define.other = uniform()")?);
    assert_ne!(draws("seed = 0")?, draws("seed = 1")?);
    assert_ne!(draws("seed = 0")?, draws("seed = 4294967296")?);
    Ok(())
}

#[test]
fn white_noise_makes_a_wiener_process_with_any_step_and_method() -> Result {
    for (method, dt) in [("forward_euler", 0.1), ("rk3", 0.5), ("rk4", 0.25), ("stabilized", 0.2)] {
        let time = format!("time = {{ method = '{method}', dt = {dt}, end = 2 }}");
        let settings = [&time, "equations.u = white_noise()", "initial.u = 0", "diagnostics.variance = mean(u^2)"];
        let variance = finished(&unit_box(&[100, 100], PERIODIC), &settings)?.diagnostics()?["variance"];
        // The time over the cell's area.
        assert!((variance / 2e4 - 1.0).abs() < 1.5 * CHANCE, "{method}: the variance is {variance}");
    }
    Ok(())
}
