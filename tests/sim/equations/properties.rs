//! Random equations on random small grids. Set `PROPTEST_CASES` for a longer search.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::{NO_FLUX, PERIODIC, started, unit_box};

const OPEN_SIDES: [&str; 3] = [
    "{ kind = 'value', value = 'x + t' }",
    "['no_flux', { kind = 'gradient', value = 'uniform()' }]",
    "{ where = 'x < 0.5 + t', then = 'no_flux', else = { kind = 'value', value = 1 } }",
];

fn seeded() -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").ok().and_then(|cases| cases.parse().ok()).unwrap_or(60);
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() }
}

/// Expressions of `leaves`, in which `A` and `B` stand for smaller ones. `grad(x)` serves as a vector on any grid.
fn expression(leaves: &'static str, more_forms: &'static str) -> impl Strategy<Value = String> {
    let forms = "(A+B) (A*B) tanh(A) (A<B) if(A>0,A,B) d_dx(A) laplace(A) div(A*grad(B)) dot(grad(A),grad(B)) \
                 advect(A*grad(x),B) div(A*grad(x))";
    let forms: Vec<&str> = forms.split(' ').chain(more_forms.split_whitespace()).collect();
    select(leaves.split(' ').collect::<Vec<_>>()).prop_map(String::from).prop_recursive(2, 6, 2, move |inner| {
        (select(forms.clone()), inner.clone(), inner).prop_map(|(form, a, b)| form.replace('A', &a).replace('B', &b))
    })
}

fn grid() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(1..5_usize, 1..=2)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_divergence_conserves_its_field_in_a_closed_box(
        cells in grid(),
        side in select(vec![PERIODIC, NO_FLUX]),
        [factor, potential] in [(); 2].map(|()| expression("u v x 2 normal()", "")),
    ) {
        let settings = [
            &format!("equations = {{ u = 'div((u + {factor}) * grad(u + {potential}))', v = 0 }}"),
            "initial = { u = 'uniform()', v = 'uniform()' }",
            "diagnostics = { net = 'integral(rate(u))', gross = 'integral(abs(rate(u)))' }",
            "grid.spacing = 1",
        ];
        let found = started(&unit_box(&cells, side), &settings).and_then(|mut case| Ok(case.diagnostics()?)).unwrap();
        prop_assert!(found["net"].abs() <= 1e-14 * (1.0 + found["gross"]), "{found:?}");
    }

    #[test]
    fn any_equations_run_or_are_refused(
        cells in grid(),
        [side, own_side] in [(); 2].map(|()| select([&[PERIODIC, NO_FLUX], &OPEN_SIDES[..]].concat())),
        inner in expression("u v x t 2 normal() mean(u)", "diff(A,u)"),
        [rate, series] in [(); 2].map(|()| expression("u v m m x t 2 white_noise() rate(v)", "variation(A,u) diff(A,m)")),
        method in select(vec!["forward_euler", "rk4", "stabilized"]),
        precision in select(vec!["f32", "f64"]),
    ) {
        let settings = [
            format!("define.m = {inner}"),
            format!("boundary.fields = {{ m.x = {own_side}, v.x = {own_side} }}"),
            format!("equations = {{ u = '{rate}', v = 'laplace(u)' }}"),
            format!("diagnostics.series = mean({series})"),
            format!("time = {{ method = '{method}', dt = 1e-9, steps = 1 }}"),
            format!("precision = {precision}"),
            "initial = { u = 'x', v = 'uniform()' }".into(),
        ];
        match started(&unit_box(&cells, side), &settings.each_ref().map(String::as_str)) {
            Ok(mut case) => prop_assert!(case.finish().is_ok() && case.diagnostics()?["series"].is_finite()),
            Err(refusal) => prop_assert!(refusal.to_string().contains("--set |"), "{refusal}"),
        }
    }
}

#[test]
fn a_reduction_shows_through_a_definition_with_conditions_of_its_own() -> crate::support::Result {
    let settings = [
        "define.m = mean(u)",
        "boundary.fields.m.x = no_flux",
        "equations.u = 0",
        "initial.u = x",
        "diagnostics.d = 2 * m",
    ];
    assert_eq!(started(&unit_box(&[4], NO_FLUX), &settings)?.diagnostics()?["d"], 1.0);
    Ok(())
}
