//! Files of fields and particles are read as they describe themselves, or refused by name.

use std::fs;

use sim::Scenario;
use sim_core::random::philox;
use sim_store::Writer;

use crate::support::cases::{noisy, of_each_model, run_noisy};
use crate::support::{Finished, Result, Sandbox, backends, checkout, config, field, last_field, setting, skip};

const SQUARE: &str = r#"
model = "equations"
grid = { cells = [4, 4], spacing = 1 }
boundary = { x = "no_flux", y = "no_flux" }
time = { dt = 0.1, steps = 0 }
equations.u = "laplace(u)"
"#;
const RASTER: &str = "ncols 3\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 1\nNODATA_value -9999\n4 5 6\n1 2.5 3\n";

fn square() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("square.toml", SQUARE);
    sandbox
}

fn start(sandbox: &Sandbox, overrides: &[&str]) -> Finished {
    sandbox.sim(
        &[&["run", "square.toml"], &setting(overrides, &["--out=out", "--force", "--backend=reference"])[..]].concat(),
    )
}

fn first_state(sandbox: &Sandbox) -> Vec<f64> {
    field(&sandbox.output("out"), "u").into_iter().collect()
}

#[test]
fn files_from_numpy_h5py_and_xarray_give_their_true_values_or_the_cause() -> Result {
    let (sandbox, Some(python)) = (square(), std::env::var_os("SIM_TEST_PYTHON")) else {
        skip(&"SIM_TEST_PYTHON is not set; scripts/test sets it", false);
        return Ok(());
    };
    Finished::of(sandbox.command(python).arg(checkout("tests/write_inputs.py"))).succeeds();
    let mut truth: Vec<_> = (0..16).map(|cell| f64::from(cell % 4 + 10 * (cell / 4)) + 5.5).collect();
    let read = [
        ("plain.nc", "`u`, from 5.5 to 38.5"),
        ("packed.nc", "unpacked as 0.25 * stored + 20"),
        ("h5netcdf.nc", "unpacked"),
        ("unsigned.nc", "unpacked"),
        ("transposed.nc", "`x` as x and `y` as y"),
        ("bare.nc", "`x` as x"),
        ("labels.h5", "`x` as x"),
        ("attributes.nc", "`a` as x and `b` as y"),
        ("descending.nc", "descending in y"),
        ("geographic.nc", "`lat` as y, descending in x, descending in y"),
        ("time.nc", "frame 1 of 2, t = 2.5"),
        ("level.nc", "frame 0 of 1"),
        ("virtual.h5", "from 5.5"),
        ("plain.npy", "from 5.5"),
        ("fortran.npy", "frame 1 of 2"),
        ("wider.nc", "warning: "),
    ];
    for (file, phrase) in read {
        let run = start(&sandbox, &[&format!("initial.file={file}")]).exits(0, &[phrase]);
        assert_eq!(
            (first_state(&sandbox), run.stderr.contains("warning")),
            (truth.clone(), file == "wider.nc"),
            "{file}"
        );
    }
    truth[9] = -7.0;
    let gaps: Vec<_> = sandbox.list(".").into_iter().filter(|name| name.starts_with("gap_")).collect();
    assert_eq!(gaps.len(), 7);
    for file in gaps {
        start(&sandbox, &[&format!("initial.file={file}")]).exits(2, &["in cell [1, 2]", "missing value"]);
        start(&sandbox, &[&format!("initial.u={{file='{file}', missing=-7}}")]).exits(0, &["-7 in 1 cell"]);
        assert_eq!(first_state(&sandbox), truth, "{file}");
    }
    let refused = [
        ("classic.nc", ["netCDF-3", "nccopy"]),
        ("archive.npz", [".npz", "numpy.save"]),
        ("lzf.h5", ["compressed with lzf", "gzip"]),
        ("orphan.h5", ["virtual dataset", "gone.h5 is missing"]),
        ("shuffled.nc", ["`y`", "neither ascends nor descends"]),
        ("layers.nc", ["along (z, y, x)", "the grid needs [4, 4]"]),
    ];
    for (file, phrases) in refused {
        sandbox.sim(&["check", "square.toml", "--set", &format!("initial.file={file}")]).exits(2, &phrases);
    }

    let cloud = |file: &str| {
        sandbox.write("cloud.toml", format!("model = 'fmm'\nparticles = {{ sources = '{file}', charges = 1 }}\nfmm = {{ max_particles_in_box = 4, order = 4 }}"));
        sandbox.sim(&["run", "cloud.toml", "--out", &file.replace('.', "_")])
    };
    _ = (cloud("points.nc").succeeds(), cloud("points.npy").succeeds());
    sandbox.sim(&["compare", "points_nc", "points_npy"]).succeeds();
    cloud("points_gap.nc").exits(2, &["in row 2", "missing value"]);
    cloud("classic.nc").exits(2, &["netCDF-3"]);
    Ok(())
}

#[test]
fn a_raster_is_read_from_north_to_south_or_refused() {
    let (sandbox, keys) = (square(), ["grid.cells=[3,2]", "initial.u={file='r.asc'}"]);
    let spellings = [
        RASTER.into(),
        format!("\u{feff}{}", RASTER.to_uppercase().replace('\n', " \r\n").replace(' ', "\t ")),
        RASTER.replace("corner 0", "center 0.5").replace("NODATA_value -9999\n", "").replace("5 6\n", "5\n6 "),
    ];
    for text in spellings {
        sandbox.write("r.asc", &text);
        assert!(!start(&sandbox, &keys).succeeds().stderr.contains("warning"));
        assert_eq!(first_state(&sandbox), [1.0, 2.5, 3.0, 4.0, 5.0, 6.0], "{text}");
    }
    let faults = [
        (" 5 ", " -9999 ", 2, "-9999 in cell [1, 1]"),
        ("2.5", "2,5", 2, "line 8: \"2,5\" is not a number"),
        ("2.5 3", "2.5\n3", 2, "line 8 has 2 values"),
        ("1 2.5 3\n", "", 2, "has 3 values, but its header says 3 by 2"),
        ("ncols 3", "ncols 1e15", 2, "needs `grid.cells`"),
        ("cellsize 1\n", "", 2, "lacks `cellsize`"),
        ("cellsize 1", "cellsize 30", 0, "spacing along x is 30, but the grid's is 1"),
    ];
    for (sound, faulty, status, phrase) in faults {
        sandbox.write("r.asc", RASTER.replace(sound, faulty));
        start(&sandbox, &keys).exits(status, &[phrase]);
    }
}

#[test]
fn values_that_f32_cannot_hold_are_refused_in_f32() {
    let sandbox = square();
    for (values, phrase) in [("1 2 1e40\n1 2 3", "1e40 in cell [2, 1]"), ("0 0 1e-40\n0 0 0", "nowhere larger")] {
        sandbox.write("r.asc", RASTER.replace("4 5 6\n1 2.5 3", values));
        start(&sandbox, &["grid.cells=[3,2]", "initial.file='r.asc'"]).succeeds();
        start(&sandbox, &["grid.cells=[3,2]", "initial.file='r.asc'", "precision='f32'"]).exits(2, &[phrase, "f32"]);
    }
}

/// Every order of three named axes, each ascending or descending, read in boxes as ranks do.
#[test]
fn any_box_of_any_arrangement_of_axes_has_the_values_of_its_cells() -> Result {
    let (sandbox, grid) = (Sandbox::new(), sim_core::Grid::with_unit_spacing(&[5, 4, 3])?);
    let value = |[x, y, z]: [i64; 3]| (x + 10 * y + 100 * z) as f64;
    for (case, order) in (0..).zip([[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]].repeat(4)) {
        let (cells, draws) = (grid.cells(), philox([case, 0, 0, 0], [3, 5]));
        let position = |axis: usize, index: usize| if draws[axis] & 1 == 1 { cells[axis] - 1 - index } else { index };
        let stored = ndarray::Array3::from_shape_fn(order.map(|axis| cells[axis]), |index| {
            let index = <[usize; 3]>::from(index);
            value([0, 1, 2].map(|axis| position(axis, index[order.iter().position(|&at| at == axis).unwrap()]) as i64))
        });
        let path = sandbox.path(&format!("{case}.h5"));
        let file = hdf5::File::create(&path)?;
        let mut scales = Vec::new();
        for (axis, name) in order.map(|axis| (axis, ["x", "y", "z"][axis])) {
            let centres: Vec<_> = (0..cells[axis]).map(|index| position(axis, index) as f64).collect();
            file.new_dataset_builder().with_data(&centres).create(name)?;
            scales.push(hdf5::types::VarLenArray::from_slice(&[file.reference::<hdf5::ObjectReference1>(name)?]));
        }
        file.new_dataset_builder()
            .with_data(&stored)
            .create("u")?
            .new_attr_builder()
            .with_data(&scales)
            .create("DIMENSION_LIST")?;
        file.close()?;
        let part = grid.split([2, 2, 1], draws[3] as usize % 4)?.part();
        let expected: Vec<_> = (0..part.len()).map(|index| value(part.cell(index))).collect();
        assert_eq!(sim_store::FieldFile::open(&path, &grid, None)?.read("u", &part)?, expected, "{order:?}");
    }
    Ok(())
}

#[test]
#[ignore = "takes over ten seconds"]
fn a_key_from_a_file_gives_the_run_of_its_formula_in_every_model() -> Result {
    let sandbox = noisy();
    let keys = [("equations", "v"), ("euler", "density"), ("shallow_water", "bed")];
    for case in of_each_model() {
        let Some((_, key)) = keys.iter().find(|(model, _)| *model == case.name) else { continue };
        sandbox.sim(&case.run(case.name, &[], &["--backend=reference"])).succeeds();
        let file = sandbox.path(&format!("{}/run.h5", case.name));
        let from_file = format!("initial.{key}={{file={file:?}, frame=0}}");
        sandbox.sim(&case.run("read", &[&from_file], &["--backend=reference", "--force"])).exits(0, &["frame 0 of"]);
        sandbox.sim(&["compare", "read", case.name, "--tolerance=1e-12"]).succeeds();
    }
    let [_, eutectic, ..] = of_each_model();
    let file = Writer::create(sandbox.path("mu.h5"))?;
    let values: Vec<_> = (0..19 * 11 * 15).map(|cell| 1e-6 * f64::from(cell)).collect();
    file.write("run/start", &[15, 11, 19], &values).and_then(|()| file.finish())?;
    sandbox.sim(&eutectic.run("names", &["time.steps=0"], &["--backend=reference"])).succeeds();
    let mu =
        sandbox.output("names").layout().fields.iter().find(|name| name.starts_with("mu")).cloned().ok_or("no mu")?;
    let from_file = format!("initial.{mu}={{file={:?}, dataset='run/start'}}", sandbox.path("mu.h5"));
    sandbox.sim(&eutectic.run("mu", &["time.steps=0", &from_file], &["--backend=reference"])).succeeds();
    assert!(field(&sandbox.output("mu"), &mu).iter().eq(&values));
    Ok(())
}

#[test]
fn the_flood_runs_down_its_raster_and_keeps_its_water() -> Result {
    let sandbox = Sandbox::new();
    sandbox.sim(&["new", "shallow_water_flood"]).succeeds();
    let rows = fs::read_to_string(sandbox.path("shallow_water_flood.asc"))?;
    let south_west: f64 = rows.lines().last().and_then(|row| row.split(' ').next()).ok_or("no rows")?.parse()?;
    let output = sandbox.run("shallow_water_flood.toml", "out", &["--backend=cpu", "--set=time.end=12"]);
    let (volume, front) = (output.diagnostic("volume")?, output.diagnostic("front")?);
    assert_eq!(last_field(&output, "bed")[[0, 0]], south_west);
    assert!((volume[2] / volume[0] - 1.0).abs() < 1e-13 && front[2] > front[0] + 100.0, "{volume:?}, {front:?}");
    let mut case = Scenario::load(config("shallow_water_flood"), &[])?.start(backends().next().ok_or("no backend")?)?;
    assert_eq!(case.field("bed")?, last_field(&output, "bed"));
    Ok(())
}

#[test]
fn a_new_run_starts_from_the_newest_state_of_a_packed_one() {
    for fields in ["output.fields=['u','v']", "output.fields=['v']"] {
        let sandbox = noisy();
        sandbox.sim(&run_noisy("stopped", &[fields], &["--max-wall-time=0"])).succeeds();
        sandbox.sim(&["pack", "stopped"]).succeeds();
        sandbox.sim(&run_noisy("one", &["time.steps=1"], &[])).succeeds();
        let onward = run_noisy("next", &["initial.file='stopped/run.h5'", "time.steps=0"], &[]);
        sandbox.sim(&onward).exits(0, &["the state saved at step 1, t = 0.1"]);
        for name in ["u", "v"] {
            assert_eq!(last_field(&sandbox.output("next"), name), last_field(&sandbox.output("one"), name));
        }
        sandbox
            .sim(&["check", "noisy.toml", "--set=initial.file='one/run.h5'"])
            .exits(0, &["frame 1 of 2, step 1, t = 0.1"]);
    }
}

#[test]
fn a_text_file_of_particles_tells_what_was_taken_and_one_too_large_is_refused() -> Result {
    let sandbox = Sandbox::new();
    sandbox
        .write("cloud.toml", "model = 'fmm'\nparticles.sources = 'p'\nfmm = { max_particles_in_box = 4, order = 4 }");
    sandbox.write("p", "Scan 7\nname;x;y;height\n#1;1;1;1\nb;0,5;2;3\nc;4;5;6\n");
    let told = [
        "columns 2 \"x\", 3 \"y\" of 4, separated by semicolons",
        "2 rows from line 4",
        "[0.5, 2.0]",
        "passed over: 3",
    ];
    sandbox.sim(&["check", "cloud.toml"]).exits(0, &told);

    // Each byte becomes a number of eight.
    let header = "{'descr': '|u1', 'fortran_order': False, 'shape': (20000000, 3), }\n";
    sandbox.write("p", [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat());
    let file = fs::OpenOptions::new().write(true).open(sandbox.path("p"))?;
    file.set_len(file.metadata()?.len() + 60_000_000)?;
    sandbox.limited("-v 600000", &["run", "cloud.toml", "--threads=1"]).exits(2, &["of memory"]);
    Ok(())
}
