//! The kernels' own elementary functions, against the system's.

use sim_core::Expr;
use sim_core::random::{philox, uniform};

/// Numbers of both signs whose sizes are spread evenly over the powers of ten in a range.
fn samples(least: f64, greatest: f64) -> impl Iterator<Item = f64> {
    (0..400).map(move |number| {
        let words = philox([number, 0, 0, 0], [3, 4]);
        least * (greatest / least).powf(uniform(words[0])) * if words[1].is_multiple_of(2) { 1.0 } else { -1.0 }
    })
}

#[track_caller]
fn assert_close(found: Expr, expected: f64, context: &str) {
    let found = found.as_constant().expect("constants fold");
    let is_close = found == expected || (found - expected).abs() <= 4.0 * f64::EPSILON * expected.abs() + 1e-323;
    assert!(is_close || (found.is_nan() && expected.is_nan()), "{context} is {found:e}, not {expected:e}");
}

#[test]
fn functions_are_good_to_a_few_units_in_the_last_place() {
    type Case = (&'static str, fn(Expr) -> Expr, fn(f64) -> f64, f64);
    let cases: [Case; 11] = [
        ("exp", Expr::exp, f64::exp, 750.0),
        ("ln", Expr::ln, f64::ln, 1e280),
        ("sin", Expr::sin, f64::sin, 1e12),
        ("cos", Expr::cos, f64::cos, 1e12),
        ("tan", Expr::tan, f64::tan, 1e12),
        ("asin", Expr::asin, f64::asin, 1.5),
        ("acos", Expr::acos, f64::acos, 1.5),
        ("atan", Expr::atan, f64::atan, 1e20),
        ("sinh", Expr::sinh, f64::sinh, 720.0),
        ("cosh", Expr::cosh, f64::cosh, 720.0),
        ("tanh", Expr::tanh, f64::tanh, 100.0),
    ];
    let special = [0.0, 1.0, -1.0, 1e-310, 709.7, -740.0, 710.4, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    for (name, ours, system, greatest) in cases {
        for x in samples(1e-20, greatest).chain(samples(0.1, 4.0)).chain(special) {
            assert_close(ours(x.into()), system(x), &format!("{name}({x:e})"));
        }
    }
}

#[test]
fn powers_and_angles_follow_the_system_in_every_quadrant() {
    for (x, y) in
        samples(1e-3, 1e3).zip(samples(0.01, 60.0).skip(1)).chain([(-2.0, 31.0), (-2.0, 30.0), (0.0, 2.5), (0.0, -2.5)])
    {
        assert_close(Expr::from(x).powf(y), x.powf(y), &format!("{x} ^ {y}"));
        assert_close(Expr::from(y).atan2(x), y.atan2(x), &format!("atan2({y}, {x})"));
    }
    for (base, exponent, exact) in
        [(2.0, 9.0, 512.0), (10.0, -3.0, 1e-3), (2.0, 100.0, 2f64.powi(100)), (16.0, 0.25, 2.0)]
    {
        assert_eq!(Expr::from(base).powf(exponent).as_constant(), Some(exact));
    }
}

#[test]
fn the_error_function_and_its_complement_have_the_digits_of_a_longer_calculation() {
    // x, erf and erfc, from mpmath 1.3 with 60 digits.
    let table = [
        [1e-300, 1.1283791670955126e-300, 1.0],
        [0.001, 0.0011283787909692365, 0.9988716212090307],
        [0.3, 0.3286267594591274, 0.6713732405408726],
        [0.7499, 0.7110913357245858, 0.2889086642754142],
        [0.75, 0.7111556336535151, 0.28884436634648486],
        [1.1, 0.8802050695740817, 0.11979493042591827],
        [1.9, 0.9927904292352575, 0.0072095707647425325],
        [3.3, 0.9999969422902035, 3.0577097964381654e-06],
        [5.8, 0.9999999999999998, 2.3555893751564417e-16],
        [9.7, 1.0, 7.936107563214511e-43],
        [17.1, 1.0, 3.3545945400349904e-129],
        [26.3, 1.0, 8.590249058794049e-303],
        [27.1, 1.0, 2.33e-321],
    ];
    for [x, erf, erfc] in table {
        assert_close(Expr::from(x).erf(), erf, &format!("erf({x})"));
        assert_close(Expr::from(-x).erf(), -erf, &format!("erf(-{x})"));
        assert_close(Expr::from(x).erfc(), erfc, &format!("erfc({x})"));
        assert_close(Expr::from(-x).erfc(), 1.0 + erf, &format!("erfc(-{x})"));
    }
    for (x, erf) in [(0.0, 0.0), (1e300, 1.0), (f64::NEG_INFINITY, -1.0), (f64::NAN, f64::NAN)] {
        assert_close(Expr::from(x).erf(), erf, &format!("erf({x})"));
        assert_close(Expr::from(x).erfc(), 1.0 - erf, &format!("erfc({x})"));
    }
}
