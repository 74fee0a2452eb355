//! Numbers that f32 cannot hold.

use crate::support::inline::{assert_refused, at_end, started};
use crate::support::{Result, assert_near};

const DECAY: &str = "
model = 'equations'
precision = 'f32'
grid = { cells = [32], spacing = 1 }
boundary.x = 'periodic'
time = { dt = 1e-6, steps = 100 }
equations.u = '-1e-46 * u * u * u'
initial.u = 1e25
";

#[test]
fn they_are_refused_wherever_they_would_be_rounded() -> Result {
    for (settings, phrase) in [
        (&[][..], "1.000e-46"),
        (&["equations.u=u / 1e40"], "1.000e40"),
        (&["equations.u=u * (1e-50 * sin(x + t))"], "e-5"),
        (&["equations.u=1e30 * laplace(u)", "grid.spacing=1e23"], "1.000e-46"),
        (&["equations.u=-u", "grid.spacing=1e-40"], "the spacing 1e-40"),
        (&["equations.u=-u", "time.dt=1e-44"], "e-44"),
        (&["equations.u=-u", "initial.u=1e-42 * x"], "`initial`"),
        (&["equations.u=laplace(u)", "boundary.x={kind='value', value=1e-60}"], "e-60"),
    ] {
        assert_refused(DECAY, settings, &["f32 cannot hold", phrase, "precision = \"f64\""]);
        started(DECAY, &[settings, &["precision=f64"]].concat())?;
    }
    assert_near("u in f64", at_end(DECAY, &["precision=f64"], "mean(u)")?, 1e25 / 3_f64.sqrt(), 1e19);
    Ok(())
}

#[test]
fn every_model_refuses_them() {
    for (name, setting) in [
        ("euler_sod", "euler.gravity=[1e-50]"),
        ("euler_sod", "grid.upper=[1e-44]"),
        ("shallow_water_ritter", "shallow_water.gravity=1e-46"),
        ("shallow_water_ritter", "shallow_water.dry_depth=1e-60"),
        ("phasefield_31", "phasefield.triple_penalty=1e-50"),
    ] {
        crate::support::assert_refused(name, &["precision=f32", setting], &["f32 cannot hold"]);
    }
}

#[test]
fn numbers_that_stay_in_f64_and_the_tails_of_a_peak_are_no_mistake() -> Result {
    let wide = ["grid.spacing=1e23", "equations.u=-u * (x/1e24) * (x/1e24) + exp(-1e4*(t - 9)^2)"];
    let peak = "initial.u=exp(-(x/1e22 - 152)^2 * 30)";
    assert_near("the length", at_end(DECAY, &[&wide[..], &[peak]].concat(), "integral(1e30) / 1e53")?, 32.0, 1e-12);
    Ok(())
}

#[test]
fn a_remainder_by_zero_is_not_a_number() {
    for value in ["mod(x, 0)", "mod(x, t)", "1 + mod(x, x - x)"] {
        assert_refused(DECAY, &["equations.u=0", &format!("initial.u={value}")], &["`initial.u`", "finite"]);
    }
}
