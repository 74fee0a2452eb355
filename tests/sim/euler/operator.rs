//! The operator against the fluxes of another program.

use ndarray::{Array, ArrayD, Axis};
use sim_core::{Backend, Real};
use sim_models::euler::{FluxInputs, FluxOptions, Weights, compute_flux_derivatives};

use super::{data, relative_error};
use crate::support::{Result, Sandbox, backends, config, last_field, max_abs};

type Arrays<T> = [ArrayD<T>; 4];

fn inputs<T: Real>(case: &str) -> Result<(Arrays<T>, f64)> {
    let file = data("operator")?;
    let [a, b, c, d] =
        ["states", "fluxes", "metrics", "metric_jacobians"].map(|name| file.read(&format!("{case}/{name}")));
    Ok(([a?, b?, c?, d?].map(|array: ArrayD<f64>| array.mapv(T::rounded)), file.number(case, "gamma")?))
}

fn apply<T: Real>(backend: &dyn Backend, arrays: &Arrays<T>, options: FluxOptions) -> sim_core::Result<ArrayD<f64>> {
    let [states, fluxes, metrics, metric_jacobians] = arrays.each_ref().map(|array| array.view());
    let inputs = FluxInputs { states, fluxes, metrics, metric_jacobians };
    Ok(compute_flux_derivatives(backend, &inputs, options)?.mapv(Into::into))
}

fn checked<T: Real>(backend: &dyn Backend, case: &str, weights: Weights, tolerance: f64) -> Result<ArrayD<f64>> {
    let (arrays, gamma) = inputs::<T>(case)?;
    let found = apply(backend, &arrays, FluxOptions::new(gamma, weights))?;
    let error =
        relative_error(&found, &data("operator")?.read(&format!("{case}/flux_derivatives_{}", weights.name()))?);
    assert!(error < tolerance, "{case} with {weights:?} in {} on {}: {error:e}", T::PRECISION, backend.name());
    Ok(found)
}

fn reference() -> &'static dyn Backend {
    backends().next().expect("it is always there")
}

#[test]
fn the_operator_matches_every_reference_case() -> Result {
    let cases = data("operator")?.groups("/")?;
    assert_eq!(cases.len(), 6);
    for (case, weights) in cases.iter().flat_map(|case| [(case, Weights::Js), (case, Weights::Z)]) {
        checked::<f64>(reference(), case, weights, 1e-12)?;
        checked::<f32>(reference(), case, weights, 1e-4)?;
    }
    Ok(())
}

#[test]
fn every_backend_gives_the_operator_the_same_bits() -> Result {
    let both = |backend| -> Result<_> {
        let double = checked::<f64>(backend, "curved_turned_3d_rough", Weights::Js, 1e-12)?;
        Ok((double, checked::<f32>(backend, "uniform_1d_shock", Weights::Z, 1e-4)?))
    };
    let expected = both(reference())?;
    backends().try_for_each(|backend| both(backend).map(|found| assert!(found == expected, "{}", backend.name())))
}

#[test]
fn a_tiny_epsilon_does_not_underflow_where_the_state_is_uniform() -> Result {
    let (arrays, gamma) = inputs::<f64>("uniform_1d_shock")?;
    let with = |epsilon| {
        let mut options = FluxOptions::new(gamma, Weights::Js);
        options.epsilon = epsilon;
        apply(reference(), &arrays, options)
    };
    // These lie on both sides of the switch to scaled weights, and both are far below any smoothness indicator.
    assert!(relative_error(&with(1e-100)?, &with(1e-29)?) < 1e-12);
    Ok(())
}

#[test]
fn the_operator_refuses_bad_arrays_and_ignores_corners() -> Result {
    let (valid, gamma) = inputs::<f64>("curved_2d_shock")?;
    let changed = |change: &dyn Fn(&mut Arrays<f64>)| {
        let mut arrays = valid.clone();
        change(&mut arrays);
        apply(reference(), &arrays, FluxOptions::new(gamma, Weights::Js))
    };
    let refusal =
        |change: &dyn Fn(&mut Arrays<f64>)| changed(change).map_or_else(|error| error.to_string(), |_| String::new());
    assert!(
        refusal(&|arrays| arrays[0][[0, 1, 4]] = -1.0).contains("density is not a positive number at the index [1, 4]")
    );
    assert!(refusal(&|arrays| arrays[0][[3, 5, 4]] = 0.0).contains("pressure"));
    assert!(refusal(&|arrays| arrays[1][[2, 1, 5, 4]] = f64::NAN).contains("not finite"));
    assert!(
        refusal(&|arrays| arrays[2].index_axis_inplace(Axis(0), 0))
            .contains("`metrics` needs the shape [2, 2, 12, 13]")
    );
    assert_eq!(changed(&|arrays| arrays[0][[0, 0, 0]] = f64::NAN)?, changed(&|_| ())?);
    Ok(())
}

#[test]
fn running_the_benchmark_writes_the_derivatives() {
    let changes = [
        "grid.cells=[40, 2, 1]",
        "initial={density='2 + sin(x)', velocity_x=3, pressure=1}",
        "flux_derivatives.metrics=[[2, 0, 0], [0, 1, 0], [0, 0, 1]]",
        "flux_derivatives.metric_jacobian=4",
    ];
    let options: Vec<_> =
        changes.iter().flat_map(|change| ["--set", change]).chain(["--backend", "reference"]).collect();
    let output = Sandbox::new().run(&config("weno_flux_derivatives"), "out", &options);
    let spacing = std::f64::consts::TAU / 40.0;
    // The area is 2/4, and the mass flux 3 (2 + sin x). A fifth-order error is about spacing^5.
    let exact = Array::from_shape_fn(40, |i| 1.5 * spacing * ((i as f64 + 0.5) * spacing).cos());
    assert!(max_abs(&(last_field(&output, "flux_derivative_density_x") - exact)) < 1e-5);
    assert!(max_abs(&last_field(&output, "flux_derivative_energy_y")) < 1e-14);
}
