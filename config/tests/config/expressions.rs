use std::collections::HashMap;
use std::f64::consts::PI;

use proptest::prelude::*;
use sim_config::language::{Node, Scope, Term, Uses, Vocabulary, as_mask, as_number};
use sim_config::{Config, Formula, Result};
use sim_core::Expr;

use crate::assert_refused;

sim_config::section! {
    struct Keys { value: Formula }
}

/// The meaning of `text` on a 2D grid with the fields `u` and `v`.
pub fn meaning(text: &str, definitions: &str) -> Result<(Scope, Term)> {
    let config = Config::parse(&format!("value = '''{text}'''\n[define]\n{definitions}"), "case.toml", &[])?;
    let vocabulary = Vocabulary { dimensions: 2, fields: vec!["u".into(), "v".into()], ..Vocabulary::default() };
    let mut scope = Scope::new(&config, vocabulary)?;
    let term = scope.scalar(&config.read::<Keys>()?.value, Uses::CELL | Uses::TIME)?;
    Ok((scope, term))
}

/// The value of `text` where `x` is as given.
fn value_at(text: &str, definitions: &str, x: f64) -> Result<f64> {
    let (scope, root) = meaning(text, definitions)?;
    let mut values: HashMap<Term, Expr> = HashMap::new();
    for term in scope.graph().ordered(root, |_| true) {
        let value = match scope.graph().node(term) {
            Node::Constant(bits) => f64::from_bits(bits).into(),
            Node::Coordinate(0) => x.into(),
            Node::Unary(operator, a) => operator.apply(values[&a]),
            Node::Binary(operator, a, b) => operator.apply(values[&a], values[&b]),
            Node::Select(mask, a, b) => as_mask(values[&mask]).select(as_number(values[&a]), as_number(values[&b])),
            other => panic!("{text} holds {other:?}"),
        };
        values.insert(term, value);
    }
    Ok(as_number(values[&root]).as_constant().expect("constants fold"))
}

fn refusal(text: &str, definitions: &str) -> Result<Term> {
    meaning(text, definitions).map(|(_, term)| term)
}

#[test]
fn operators_bind_as_in_mathematics() -> Result<()> {
    for (text, expected) in [
        ("1/6", 1.0 / 6.0),
        ("-x^2", -9.0),
        ("2^3^2", 512.0),
        ("2**-1*4", 2.0),
        ("10 - x - 2", 5.0),
        ("12 / x / 2", 2.0),
        ("2*-x + +1", -5.0),
        (".5e1 + 1_000.", 1005.0),
        ("1 < x < 2", 0.0),
        ("1 < x <= 3", 1.0),
        ("not x < 1 and x > 2 or x > 9", 1.0),
        ("2 * (x > 1)", 2.0),
        ("if(x != 3, 1/0, 4)", 4.0),
        ("mod(-1, x) + sign(-x) + floor(-0.5)", 0.0),
        ("max(1, x, 2) − min(x, 5)", 0.0),
        ("norm([x, 4]) + dot([1, 2], 2 * [x, 1] - [1, 1]) + (-[1, x]).y", 9.0),
        ("atan2(1, 0) * 2", PI),
    ] {
        assert_eq!(value_at(text, "", 3.0)?, expected, "{text}");
    }
    Ok(())
}

#[test]
fn mistakes_are_shown_in_place() {
    // The expression starts in column 12.
    for (text, column, cause) in [
        ("2 x", 14, "a product needs its *"),
        ("1 + (x * 2", 16, "never closed"),
        ("x + ", 15, "ends where a value"),
        ("x)", 13, "closes nothing"),
        ("x²", 13, "x^2"),
        ("sinn(x)", 12, "did you mean `sin`?"),
        ("1 + z", 16, "a 2D grid has no `z` axis"),
        ("atan2(x)", 12, "write atan2(y, x)"),
        ("1 + grad(u)", 16, "a scalar belongs here"),
        ("div(u)", 16, "a vector belongs here"),
        ("grad(u) * grad(v)", 12, "dot(a, b)"),
        ("[1, 2, 3].x", 12, "one component for each axis"),
        ("2 * diff(u, x)", 16, "d_dx"),
        ("diff(laplace(u^2), u)", 12, "variation"),
        ("u - mean(u)", 16, "cannot depend on a reduction"),
    ] {
        assert_refused(refusal(text, ""), &[&format!("case.toml:1:{column}\n"), cause]);
    }
    assert_refused(refusal("a", "a = \"\"\"\n1 +\\t\\\n  \\u03b1\"\"\""), &["unknown name `α`", "case.toml:5:3"]);
    assert_refused(refusal("a", "a = 'b + 1'\nb = '2 * a'"), &["a -> b -> a", "case.toml:4:10"]);
    assert_refused(refusal("1", "y = 1"), &["`y` is a built-in name"]);
    assert_refused(refusal("log(0)", ""), &["must be finite"]);
}

#[test]
fn an_axis_that_the_grid_lacks_is_a_free_name() -> Result<()> {
    assert_eq!(value_at("z", "z = '2 * x'", 3.0)?, 6.0);
    Ok(())
}

#[test]
fn deep_definitions_stay_linear() -> Result<()> {
    // Written out, this would have 2^5000 terms, and recursion would overflow the stack.
    let levels: String = (1..=5000).map(|n| format!("d{n} = '(d{0} + d{0}) / 2'\n", n - 1)).collect();
    assert_eq!(value_at("diff(d5000, x)", &format!("{levels}d0 = 'x^2'"), 3.0)?, 6.0);
    assert_eq!(value_at(&vec!["x"; 20_000].join("+"), "", 1.0)?, 20_000.0);
    Ok(())
}

#[test]
fn limits_are_stated() {
    assert_refused(refusal(&"(".repeat(10_000), ""), &["limit of 128"]);
    assert_refused(refusal(&format!("{}x", "-".repeat(10_000)), ""), &["limit of 128"]);
    assert_refused(refusal(&vec!["x"; 10_000].join("^"), ""), &["limit of 128"]);
    assert_refused(refusal(&vec!["x"; 40_000].join("+"), ""), &["limit of 65536 bytes"]);
    assert_refused(refusal(&format!("{}u{}", "laplace(".repeat(20), ")".repeat(20)), ""), &["limit of 24"]);
    let derivatives = format!("{}tan(x)/x{}", "diff(".repeat(100), ", x)".repeat(100));
    assert_refused(refusal(&derivatives, ""), &["limit of 200000 operations"]);
}

#[test]
fn derivatives_are_finite_at_the_origin_and_beside_a_guard() -> Result<()> {
    for text in ["atan2(x, 2*x)", "norm([x, 2*x])", "sqrt(x^2 + 3*x^2)", "if(x > 0, x*log(x), 0)"] {
        assert_eq!(value_at(&format!("diff({text}, x)"), "", 0.0)?, 0.0, "{text}");
    }
    assert_eq!(value_at("diff(angle^3, angle)", "angle = '2*x'", 1.0)?, 12.0);
    Ok(())
}

#[test]
fn the_variation_of_a_gradient_energy_is_a_laplacian() -> Result<()> {
    let (scope, root) = meaning("variation(u*v + 3*d_dx(u) * d_dx(v), u) == v - div([3*d_dx(v), 0])", "")?;
    let Node::Binary(_, found, expected) = scope.graph().node(root) else { panic!("not a comparison") };
    assert_eq!(found, expected);
    Ok(())
}

fn smooth_expression() -> impl Strategy<Value = String> {
    let leaf = prop_oneof![Just("x".to_owned()), (0.5..2.0).prop_map(|number: f64| number.to_string())];
    let forms = [
        "(A + B)",
        "(A - B)",
        "(A * B)",
        "(A / (2 + B^2))",
        "(1 + A^2)^sin(B)",
        "sin(A)",
        "cos(A)",
        "tan(tanh(A))",
        "erf(A)",
        "erfc(A)",
        "exp(-A^2)",
        "log(1 + A^2)",
        "sqrt(2 + cos(A))",
        "asin(sin(A)/2)",
        "acos(sin(A)/2)",
        "atan(A)",
        "atan2(A, 1 + B^2)",
        "sinh(sin(A))",
        "cosh(sin(A))",
        "abs(-1 - A^2)",
        "max(sin(A), 2 + B^2)",
        "min(sin(A), 2 + B^2)",
        "mod(9 + sin(A), 7 + sin(B)/2)",
    ];
    leaf.prop_recursive(3, 12, 2, move |inner| {
        (prop::sample::select(forms.to_vec()), inner.clone(), inner)
            .prop_map(|(form, a, b)| form.replace('A', &format!("({a})")).replace('B', &format!("({b})")))
    })
}

proptest! {
    #![proptest_config(crate::fuzz::seeded(300))]

    #[test]
    fn symbolic_derivatives_match_differences(text in smooth_expression(), x in -1.0..1.0) {
        let step = 1e-6;
        let difference = (value_at(&text, "", x + step)? - value_at(&text, "", x - step)?) / (2.0 * step);
        let slope = value_at(&format!("diff({text}, x)"), "", x)?;
        // The central difference is good to about 1e-16 / step, times the size of the values.
        prop_assert!((slope - difference).abs() < 1e-6 * (1.0 + slope.abs()), "{slope} against {difference}");
    }
}
