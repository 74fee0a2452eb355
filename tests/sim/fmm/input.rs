//! Particles from files, and mistakes in a config.

use std::f64::consts::PI;

use sim_fmm::particles::uniform_values;
use sim_store::Writer;

use super::{dataset, problem};
use crate::support::{Result, Sandbox};

#[test]
fn every_format_gives_the_direct_sum_in_the_order_of_its_rows() -> Result {
    let sandbox = Sandbox::new();
    let (coordinates, charges) = (uniform_values(1500, -3.0, 5.0, 1), uniform_values(500, -1.0, 1.0, 2));
    let points = coordinates.as_chunks::<3>().0;
    let file = Writer::create(sandbox.path("cloud.h5"))?;
    file.write("sources", &[500, 3], &coordinates)?;
    file.write("charges", &[500], &charges)?;
    file.finish()?;
    let header = b"\x93NUMPY\x01\x00\x3e\x00{'descr': '<f8', 'fortran_order': False, 'shape': (500, 3), }\n";
    sandbox.write(
        "cloud.npy",
        header.iter().copied().chain(coordinates.iter().flat_map(|x| x.to_le_bytes())).collect::<Vec<_>>(),
    );
    let rows = points.iter().zip(&charges).map(|([x, y, z], q)| format!("{q};{z};{y};{x}\r\n").replace('.', ","));
    sandbox.write("Wolke 1.csv", format!("\u{feff}Messung\r\nQ;Z;Y;X\r\n{}", rows.collect::<String>()));

    let distance = |a: &[f64; 3], b: &[f64; 3]| (0..3).map(|axis| a[axis] - b[axis]).fold(0.0, f64::hypot);
    let others = |target| points.iter().zip(&charges).filter(move |(source, _)| *source != target);
    let exact =
        points.iter().map(|target| others(target).map(|(source, q)| q / (4.0 * PI * distance(source, target))).sum());
    let exact: Vec<f64> = exact.collect();
    for particles in [
        "file = 'cloud.h5'",
        "sources = 'cloud.npy'\ncharges = { file = 'cloud.h5' }",
        "file = 'Wolke 1.csv'\ncharges = { file = 'Wolke 1.csv' }",
        "sources = { file = 'Wolke 1.csv', columns = ['x', 3, 'Z'] }\ncharges = { file = 'Wolke 1.csv', columns = [1] }",
    ] {
        sandbox.write("cloud.toml", problem(particles, ""));
        sandbox.sim(&["run", "cloud.toml", "--out", "out", "--force"]).succeeds();
        let potentials = dataset(&sandbox, "out", "potential")?;
        let error = potentials.iter().zip(&exact).map(|(ours, exact)| (ours - exact).abs()).fold(0.0, f64::max);
        // The potentials are about 0.5, and order 12 gives six digits.
        assert!(potentials.len() == 500 && error < 1e-5, "{particles}: {error:e}");
    }
    Ok(())
}

#[test]
fn one_point_and_coincident_points_run() -> Result {
    let sandbox = Sandbox::new();
    sandbox.write("same.toml", problem("file = 'same.txt'\ncharges = 1", "partitions = 3"));
    for count in [1, 500] {
        sandbox.write("same.txt", "1e6 2\n".repeat(count));
        sandbox
            .sim(&["run", "same.toml", "--out", "out", "--force", "--set", "fmm.max_particles_in_box=auto"])
            .succeeds();
        assert_eq!(dataset(&sandbox, "out", "potential")?, vec![0.0; count]);
        assert_eq!(dataset(&sandbox, "out", "cost/pde_aware/per_stage")?[2], (count * count) as f64);
    }
    Ok(())
}

#[test]
fn bad_input_is_refused_with_its_cause_and_leaves_no_output() -> Result {
    let sandbox = Sandbox::new();
    sandbox.write("nan.csv", "x,y\n1,2\n3,nan\n");
    sandbox.write("empty.csv", "");
    sandbox.write("plane.csv", "x,y,r\n1,2,0.5\n3,4,-0.5\n");
    let file = Writer::create(sandbox.path("bad.h5"))?;
    file.write("sources", &[3, 2], &[0.0, 0.0, 1.0, 1.0, f64::INFINITY, 2.0])?;
    file.finish()?;
    let drawn = "sources = { distribution = 'normal', count = 9 }";
    let with = |more: &str| format!("{drawn}\n{more}");
    let cases = [
        ("file = 'nan.csv'".into(), "", "line 3: \"nan\" in column 2 is not finite"),
        ("file = 'empty.csv'".into(), "", "no rows"),
        ("file = 'bad.h5'".into(), "", "row 3: the coordinate inf is not finite"),
        ("file = 'absent.h5'".into(), "", "absent.h5"),
        ("file = '.'".into(), "", "not a regular file"),
        ("sources = { file = 'bad.h5', dataset = 'source' }".into(), "", "did you mean `sources`"),
        ("file = 'plane.csv'\ndimensions = 3".into(), "", "have 2 coordinates"),
        (
            with("targets = 'plane.csv'\ntarget_radii = { file = 'plane.csv' }"),
            "stick_out_factor = 0",
            "row 2: the radius -0.5",
        ),
        (with("targets = 'plane.csv'\ntarget_radii = 0.1"), "", "need `fmm.stick_out_factor`"),
        (with("target_radii = 0.1"), "stick_out_factor = 0", "needs separate `targets`"),
        (with("charges = { file = 'plane.csv', columns = 'r' }"), "", "2 charges for 9 sources"),
        (drawn.into(), "potential = true", "needs charges"),
        (drawn.into(), "well_sep_is_n_away = 3", "must be 1 or 2"),
        (drawn.into(), "extent_norm = 'l2'\nfrom_sep_smaller_crit = 'static_linf'", "static_linf does not bound"),
        (drawn.into(), "calibration = 'none.toml'", "there is no calibration"),
        (drawn.into(), "[calibrate]\ncounts = [10]", "of which there are 9"),
        (drawn.into(), "partition = 2", "did you mean `partitions`"),
        ("sources = { distribution = 'normal' }".into(), "", "`particles.sources.count` is missing"),
        ("sources = { distribution = 'normal', count = 1e12 }".into(), "", "more than the limit"),
    ];
    for (particles, fmm, cause) in cases {
        sandbox.write("bad.toml", problem(&particles, fmm));
        sandbox.sim(&["check", "bad.toml"]).exits(2, &[cause]);
        sandbox.sim(&["run", "bad.toml", "--out", "out"]).exits(2, &[cause]);
        assert!(!sandbox.path("out").exists(), "{cause}");
    }
    Ok(())
}
