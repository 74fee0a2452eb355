//! What `sim check` says of the stability of equations that oscillate.

use super::{PERIODIC, unit_box};
use crate::support::inline::{at_end, checked};
use crate::support::{Result, Sandbox, checkout};

const WAVE: &str = "u = 'v', v = 'laplace(u)'";

fn settings(rates: &str, time: &str) -> [String; 3] {
    let initial = "initial = { u = '1 + sin(2*pi*x) / 2', v = 0.5 }".into();
    [format!("equations = {{ {rates} }}"), format!("time = {{ {time}, end = 1 }}"), initial]
}

#[test]
fn a_method_for_decay_is_not_called_stable_and_another_is_named() {
    for (rates, time) in [
        ("u = '1e-3 * laplace(u) - advect(1, u)', v = 0", "method = 'stabilized', dt = 0.05"),
        ("u = '-d_dx(u^2)', v = 0", "method = 'forward_euler', dt = 1e-3"),
        ("u = 'laplace(v)', v = '-laplace(u)'", "method = 'stabilized', stages = 9, cfl = 0.5"),
        ("u = '1e9 * v', v = '-u / 1e9'", "method = 'forward_euler', dt = 0.1"),
        ("u = 'u/2 - u*v', v = 'u*v - v'", "method = 'forward_euler', dt = 0.2"),
        (WAVE, "method = 'rk2', cfl = 0.9"),
        (WAVE, "method = 'forward_euler', cfl = 0.9"),
    ] {
        let said = checked(&unit_box(&[64], PERIODIC), &settings(rates, time).each_ref().map(String::as_str));
        let is_warned =
            ["oscillate", "rk3"].iter().all(|word| said.stderr.contains(word) && said.stdout.contains(word));
        assert!(is_warned && !said.stdout.contains("stable up to"), "{rates}, {time}: {said:#?}");
    }
}

#[test]
fn a_flow_that_starts_from_rest_is_not_called_stable() {
    for rate in
        ["u = 'laplace(u) / 1e4 - advect(v - 0.5, u)', v = 1", "u = 'laplace(u) / 1e4 - sin(t) * d_dx(u)', v = 0"]
    {
        let settings = settings(rate, "method = 'stabilized', dt = 0.05");
        let said = checked(&unit_box(&[64], PERIODIC), &settings.each_ref().map(String::as_str));
        assert!(said.stdout.contains("rk3") && !said.stdout.contains("stable up to"), "{rate}: {said:#?}");
    }
}

#[test]
fn what_is_called_stable_is_stable() -> Result {
    for (rates, method) in [
        (WAVE, "rk4"),
        ("u = 'laplace(u) - 9*d_dx(u)', v = 0", "forward_euler"),
        ("u = 'laplace(u) - d_dx(u)', v = 0", "stabilized"),
        ("u = 'laplace(u) + v - u', v = 'laplace(v) + u - v'", "rk2"),
        ("u = 'div(u^2 * grad(u))', v = 0", "forward_euler"),
        ("u = 'div(v * grad(u))', v = 0", "stabilized"),
    ] {
        let config = unit_box(&[16], PERIODIC);
        let small = settings(rates, &format!("method = '{method}', dt = 1e-6"));
        let small = small.each_ref().map(String::as_str);
        let said = checked(&config, &small);
        let claim = said.stdout.split("stable up to dt = ").nth(1).and_then(|rest| rest.split_whitespace().next());
        let limit: f64 = claim.filter(|_| said.stderr.is_empty()).ok_or(format!("{rates}: {said:#?}"))?.parse()?;
        let time = format!("time = {{ method = '{method}', dt = {}, steps = 30 }}", 0.85 * limit);
        let rough = [&time, "initial.u = 1 + sin(2*pi*x) / 2 + normal() / 1e3"];
        let spread = at_end(&config, &[&small[..], &rough].concat(), "max(u) - min(u)")?;
        assert!(spread < 1.02, "{rates} by {method} at {limit}: {spread}");
    }
    Ok(())
}

#[test]
fn no_shipped_set_of_equations_gets_a_warning() -> Result {
    let (sandbox, mut count) = (Sandbox::new(), 0);
    for entry in std::fs::read_dir(checkout("configs"))? {
        let path = entry?.path();
        if std::fs::read_to_string(&path).is_ok_and(|text| text.contains("model = \"equations\"")) {
            let said = sandbox.sim(&["check", &path.display().to_string(), "--backend=reference"]).succeeds();
            assert!(said.stderr.is_empty(), "{}: {}", path.display(), said.stderr);
            count += 1;
        }
    }
    assert!(count >= 9, "only {count} configs were found");
    Ok(())
}
