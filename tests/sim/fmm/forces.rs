//! Gradients and tolerances, through the commands and from arrays in memory.

use std::f64::consts::PI;
use std::sync::atomic::AtomicBool;

use ndarray::{Array1, Array2, ArrayD, ArrayViewD, arr0, s};
use sim::Error;
use sim::fmm::{self, Dataset, Points};
use sim_fmm::particles::uniform_values;
use sim_store::{Reader, Writer};

use super::dataset;
use crate::support::{Result, Sandbox, backends};

const OPTIONS: &str = "tolerance = 1e-7\ngradient = true\nmax_particles_in_box = 40";
static NEVER: AtomicBool = AtomicBool::new(false);

fn npy(values: &[f64]) -> Vec<u8> {
    let header = format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({},), }}\n", values.len());
    let start = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat();
    start.into_iter().chain(values.iter().flat_map(|value| value.to_le_bytes())).collect()
}

/// A folder with `cloud.toml` and its files, and their sources and charges.
fn cloud(dimensions: usize) -> Result<(Sandbox, Array2<f64>, Array1<f64>)> {
    let (coordinates, charges) = (uniform_values(900 * dimensions, -3.0, 5.0, 1), uniform_values(900, -1.0, 1.0, 2));
    let sandbox = Sandbox::new();
    let file = Writer::create(sandbox.path("cloud.h5"))?;
    file.write("sources", &[900, dimensions], &coordinates)?;
    file.finish()?;
    sandbox.write("q.npy", npy(&charges));
    let particles = "sources = 'cloud.h5'\ncharges = 'q.npy'";
    sandbox.write("cloud.toml", format!("model = 'fmm'\n[particles]\n{particles}\n[fmm]\n{OPTIONS}"));
    Ok((sandbox, Array2::from_shape_vec((900, dimensions), coordinates)?, charges.into()))
}

#[test]
fn a_run_meets_its_tolerance_and_the_library_has_its_bits() -> Result {
    for dimensions in [2, 3] {
        let (sandbox, sources, charges) = cloud(dimensions)?;
        let report = sandbox.sim(&["run", "cloud.toml", "--out", "out", "--json"]).succeeds().json();
        let file = Reader::open(sandbox.path("out/run.h5"))?;
        assert_eq!(file.shape("gradient")?, [900, dimensions]);
        let gradient: Vec<f64> = file.values("gradient")?;

        let coordinates = sources.as_slice().ok_or("not in one piece")?;
        let (mut off, mut size) = (0.0, 0.0);
        for (target, found) in coordinates.chunks(dimensions).zip(gradient.chunks(dimensions)) {
            let mut exact = [0.0; 3];
            for (source, charge) in coordinates.chunks(dimensions).zip(&charges).filter(|(x, _)| *x != target) {
                let r = (0..dimensions).map(|axis| source[axis] - target[axis]).fold(0.0, f64::hypot);
                let pull = charge / (2.0 * PI * (dimensions - 1) as f64 * r.powi(dimensions as i32));
                (0..dimensions).for_each(|axis| exact[axis] += pull * (source[axis] - target[axis]));
            }
            (off, size) = found.iter().zip(exact).fold((off, size), |(off, size), (found, exact)| {
                (f64::hypot(off, found - exact), f64::hypot(size, exact))
            });
        }
        let stated = file.number::<f64>("gradient", "sampled_error")?;
        assert!(off / size < 1e-7 && (stated * size / off - 1.0).abs() < 0.3, "{stated:e} for {:e}", off / size);

        // Columns first, and the rows backwards in memory.
        let stored = sources.slice(s![..;-1, ..]).t().as_standard_layout().into_owned();
        let points = Points::new(stored.slice(s![.., ..;-1]).reversed_axes().into_dyn());
        let field = fmm::laplace(&points, charges.view().into_dyn(), OPTIONS, &NEVER)?;
        assert_eq!(field.potential.to_vec(), dataset(&sandbox, "out", "potential")?);
        assert!(field.gradient.iter().flatten().eq(&gradient) && field.gradient_error == Some(stated));
        assert_eq!(report["order"], field.order);

        let cost = fmm::cost(&points, &format!("max_particles_in_box = 40\norder = {}", field.order), &NEVER)?;
        assert!(cost.report["cost"] == report["cost"] && cost.datasets.len() > 20);
        for (name, values) in cost.datasets {
            let values = match values {
                Dataset::Float(values) => values,
                Dataset::Integer(values) => values.mapv(|value| value as f64),
                _ => return Err("a new kind of dataset".into()),
            };
            assert_eq!(values, ArrayD::from_shape_vec(file.shape(&name)?, file.values::<f64>(&name)?)?, "{name}");
        }
    }
    Ok(())
}

#[test]
fn every_backend_gives_the_same_field_and_says_what_its_device_did() -> Result {
    let (sandbox, ..) = cloud(3)?;
    let text = sandbox.sim(&["run", "cloud.toml", "--out", "first", "--threads", "1"]).succeeds().stdout;
    assert!(text.contains("all on the CPU") && text.contains("tolerance 1e-7: order"), "{text}");
    for backend in backends() {
        let name = backend.name();
        let report = sandbox.sim(&["run", "cloud.toml", "--out", name, "--backend", name, "--json"]).succeeds().json();
        assert_eq!(report["on_device"][0] == "lists_and_costs", backend.device().is_some(), "{report}");
        assert!(sandbox.sim(&["compare", "first", name]).succeeds().stdout.contains("gradient"));
    }
    Ok(())
}

#[test]
fn the_other_commands_take_gradients_and_tolerances() -> Result {
    let (sandbox, _, charges) = cloud(3)?;
    let plan = sandbox.sim(&["check", "cloud.toml"]).succeeds().stdout;
    assert!(plan.contains("the gradient") && plan.contains("tolerance 1e-7"), "{plan}");
    let timed = sandbox.sim(&["bench", "cloud.toml", "--json", "--set", "fmm.order=3"]).succeeds().json();
    assert!(timed["order"] == 3 && timed["parts"].as_array().is_some_and(|parts| parts.len() == 10), "{timed}");

    sandbox.sim(&["sweep", "cloud.toml", "--out", "sweep", "--vary", "fmm.tolerance=[1e-3, 1e-6]"]).succeeds();
    let table = std::fs::read_to_string(sandbox.path("sweep/sweep.csv"))?;
    let column = |name| {
        let column = table.split([',', '\n']).position(|heading| heading == name).expect(name);
        table.lines().filter_map(|line| line.split(',').nth(column)?.parse().ok()).collect::<Vec<f64>>()
    };
    let (orders, errors) = (column("order"), column("sampled_gradient_error"));
    assert!(orders[0] < orders[1] && errors[0] < 1e-3 && errors[1] < 1e-6, "{table}");

    let calibrate = "calibrate={ orders = [4], leaf_sizes = [30], repeats = 1 }";
    sandbox.sim(&["run", "cloud.toml", "--out", "timed", "--set", calibrate]).succeeds();
    let plain = ["check", "cloud.toml", "--set=fmm.calibration=timed/calibration.toml", "--set=fmm.gradient=false"];
    assert!(sandbox.sim(&plain).succeeds().stderr.contains("predicts for fmm.gradient = true"));

    sandbox.sim(&["run", "cloud.toml"]).succeeds();
    sandbox.sim(&["plot", "out/cloud"]).succeeds();
    assert!(sandbox.sim(&["inspect", "out/cloud"]).succeeds().stdout.contains("gradient"));
    assert!(sandbox.sim(&["run", "cloud.toml", "--resume"]).succeeds().stdout.contains("finished already"));
    sandbox.sim(&["run", "cloud.toml", "--resume", "--set", "fmm.tolerance=1e-8"]).exits(2, &["fmm.tolerance"]);
    sandbox.write("q.npy", npy(&(2.0 * charges).to_vec()));
    sandbox.sim(&["run", "cloud.toml", "--resume"]).exits(2, &["particles.charges"]);
    Ok(())
}

#[test]
fn a_text_for_the_charges_is_a_file_or_an_expression() -> Result {
    let sandbox = Sandbox::new();
    sandbox.write("pair.txt", "0 0 0\n0 0 2\n");
    sandbox.write("pair.toml", "model = 'fmm'\ndefine.e = 4\nparticles.sources = 'pair.txt'\nfmm.tolerance = 1e-9");
    for name in ["q (2).csv", "weights"] {
        sandbox.write(name, "8\n8\n");
    }
    for charges in ["q (2).csv", "./weights", "2*e", "16/2", "0.8e1", "80.e-1"] {
        let charges = format!("particles.charges='{charges}'");
        sandbox.sim(&["run", "pair.toml", "--force", "--set", &charges]).succeeds();
        assert!((dataset(&sandbox, "out/pair", "potential")?[0] * PI - 1.0).abs() < 1e-15, "{charges}");
    }
    for (setting, cause) in [
        ("particles.charges=absent.npy", "cannot read"),
        ("particles.charges=weights", "`weights`"),
        ("fmm.gradient=true", "a gradient needs charges"),
        ("fmm.tolerance=1e-16", "at least 1e-14"),
        ("fmm={ order = 3, tolerance = 1e-3 }", "exclude each other"),
    ] {
        sandbox.sim(&["check", "pair.toml", "--set", setting]).exits(2, &[cause]);
    }
    Ok(())
}

#[test]
fn bad_arrays_and_options_are_refused_by_name() {
    let filled = |shape: &[usize], value| ArrayD::from_elem(shape, value);
    let (cloud, one) = (filled(&[5, 3], 1.0), arr0(1.0).into_dyn());
    let assert_refused = |points: &Points, charges: ArrayViewD<f64>, options: &str, cause: &str| {
        let error = fmm::laplace(points, charges, options, &NEVER).expect_err(cause);
        assert!(error.exit_status() == 2 && error.to_string().contains(cause), "{error}");
    };
    for (sources, cause) in [
        (filled(&[3, 5], 1.0), "the sources: the shape is [3, 5]"),
        (filled(&[], 1.0), "the sources: the shape is []"),
        (filled(&[0, 3], 1.0), "the sources: there are no rows"),
        (filled(&[5, 2], f64::NAN), "the sources: row 1: the coordinate NaN"),
    ] {
        assert_refused(&Points::new(sources.view()), one.view(), OPTIONS, cause);
    }
    let endless = one.broadcast(vec![1 << 50, 3]).expect("a number has any shape");
    assert_refused(&Points::new(endless), one.view(), OPTIONS, "of memory");

    let mut points = Points::new(cloud.view());
    assert_refused(&points, filled(&[4], 1.0).view(), OPTIONS, "the charges: the shape is [4], but must be [5]");
    assert_refused(&points, filled(&[5], f64::INFINITY).view(), OPTIONS, "the charges: row 1");
    assert_refused(&points, one.view(), "tolerence = 1e-3", "did you mean `tolerance`");
    assert!(matches!(fmm::laplace(&points, one.view(), OPTIONS, &AtomicBool::new(true)), Err(Error::Stopped { .. })));
    assert!(matches!(fmm::cost(&points, "order = 3", &AtomicBool::new(true)), Err(Error::Stopped { .. })));
    points.target_radii = Some(one.view());
    assert_refused(&points, one.view(), "order = 3\nstick_out_factor = 0", "needs separate `targets`");
    let plane = filled(&[5, 2], 1.0);
    (points.targets, points.target_radii) = (Some(plane.view()), None);
    assert_refused(&points, one.view(), OPTIONS, "the targets: the sources have 3 dimensions");
}
