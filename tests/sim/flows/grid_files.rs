//! Grids by their corners, from HDF5 and Plot3D, and rings.

use std::f64::consts::{PI, TAU};

use ndarray::{Array2, ArrayD};
use sim_store::Writer;

use super::exact::WARM_FLOOR;
use crate::support::inline::{assert_refused, finished};
use crate::support::{Result, Sandbox, assert_near, field, max_abs};

const CELLS: [usize; 2] = [10, 24];
const RING: &str = "
model = 'euler'
grid.cells = [10, 24]
time = { dt = 0.02, steps = 5 }
boundary.x = [{ kind = 'no_slip_wall', name = 'rod' }, { kind = 'inflow', density = 1, velocity_x = 0.3, pressure = 1 }]
boundary.y = 'periodic'
euler = { viscosity = 0.02, flux = 'hybrid' }
initial = { density = 1, velocity_x = '0.3 * (1 - 1 / (x^2 + y^2)^2)', pressure = 1 }
";

type Points = [Array2<f64>; 2];

/// The x and y of a grid's points, from the shares of its two indices. Centres are half a cell in from the corners.
fn points([nx, ny]: [usize; 2], are_corners: bool, place: impl Fn(f64, f64) -> [f64; 2]) -> Points {
    let (more, shift) = if are_corners { (1, 0.0) } else { (0, 0.5) };
    let at = |(j, i): (usize, usize)| place((i as f64 + shift) / nx as f64, (j as f64 + shift) / ny as f64);
    [0, 1].map(|axis| Array2::from_shape_fn([ny + more, nx + more], |index| at(index)[axis]))
}

fn ring(outward: f64, around: f64) -> [f64; 2] {
    [(1.0 + 2.0 * outward) * (TAU * around).cos(), (1.0 + 2.0 * outward) * (TAU * around).sin()]
}

/// These give the setting that names the file.
fn hdf5(sandbox: &Sandbox, points: &Points) -> Result<String> {
    let file = Writer::create(sandbox.path("grid.h5"))?;
    ["x", "y"].iter().zip(points).try_for_each(|(name, values)| file.write_array(name, values.view()))?;
    file.finish()?;
    Ok(format!("grid.file={:?}", sandbox.path("grid.h5")))
}

fn text_file(sandbox: &Sandbox, content: impl AsRef<[u8]>) -> String {
    sandbox.write("grid.xyz", content);
    format!("grid.file={:?}", sandbox.path("grid.xyz"))
}

/// The values of a Plot3D file, four to a line.
fn listed(points: &Points, shown: impl Fn(f64) -> String) -> String {
    let words: Vec<_> = points.iter().flatten().map(|&value| shown(value)).collect();
    words.chunks(4).map(|line| format!("  {}\n", line.join(" "))).collect()
}

fn energy(settings: &[&str]) -> Result<ArrayD<f64>> {
    Ok(finished(RING, settings)?.field("energy")?)
}

#[test]
fn a_ring_by_its_corners_or_its_centres_gives_the_flow_of_its_map() -> Result {
    let (sandbox, corners) = (Sandbox::new(), points(CELLS, true, ring));
    let mapped = energy(&["grid={cells=[10, 24], lower=[1, 0], upper=[3, '2*pi'], map=['x * cos(y)', 'x * sin(y)']}"])?;
    assert!(max_abs(&(&mapped - mapped[[0, 0]])) > 0.05);
    assert_near(
        "by centres",
        max_abs(&(energy(&[&hdf5(&sandbox, &points(CELLS, false, ring))?])? - &mapped)),
        0.0,
        1e-12,
    );
    // Cubic interpolation puts the centres inside the circles, by 1e-4 of their radius.
    let setting = hdf5(&sandbox, &corners)?;
    assert_near("by corners", max_abs(&(energy(&[&setting])? - &mapped)), 0.0, 1e-4);

    sandbox.write("ring.toml", RING);
    let output = sandbox.run("ring.toml", "out", &["--backend=reference", "--set", &setting]);
    assert_near("the output's corners", max_abs(&(field(&output, "mesh/y") - &corners[1])), 0.0, 1e-15);
    Ok(())
}

#[test]
fn plot3d_is_read_as_meshers_write_it() -> Result {
    let (sandbox, corners) = (Sandbox::new(), points(CELLS, true, ring));
    let (expected, values) = (energy(&[&hdf5(&sandbox, &corners)?])?, listed(&corners, |value| format!("{value:e}")));
    for text in [
        format!("11 25\n{values}"),
        format!("           1\n  11  25\n{values}\n\n"),
        format!("\u{feff}1\n11 25 1\n{values}{}", "0.5\n".repeat(275)).replace('\n', "\r\n"),
        format!("11, 25, 1\n{} 275*0.0 275*1", listed(&corners, |value| format!("{value:E},").replace('E', "D"))),
    ] {
        assert!(energy(&[&text_file(&sandbox, &text)])? == expected, "{}", &text[..40]);
    }
    let rounded =
        energy(&[&text_file(&sandbox, format!("11 25\n{}", listed(&corners, |value| format!("{value:.5}"))))])?;
    assert_near("with five decimals", max_abs(&(rounded - &expected)), 0.0, 1e-4);
    Ok(())
}

/// The walls' values and the body are functions of positions that only the file gives, and x repeats with a shift.
#[test]
fn walls_and_bodies_on_a_grid_from_a_file_are_those_on_the_uniform_one() -> Result {
    let sandbox = Sandbox::new();
    let file = hdf5(&sandbox, &points([12, 8], true, |i, j| [2.0 * i, j]))?;
    let body = "euler.bodies=[{name='rib', distance='max(x - 0.3, abs(y - 0.5) - 0.2)'}]";
    let solve = |grid: &str| finished(WARM_FLOOR, &["grid.cells=[12, 8]", grid, body, "time={dt=1e-3, steps=4}"]);
    let (found, expected) = (solve(&file)?.diagnostics()?, solve("grid.upper=[2, 1]")?.diagnostics()?);
    expected.iter().for_each(|(name, &expected)| assert_near(name, found[name], expected, 1e-12));
    Ok(())
}

#[test]
fn grids_that_cannot_be_used_are_refused_by_name() -> Result {
    let sandbox = Sandbox::new();
    let refused = |setting: String, phrase: &str| assert_refused(RING, &[&setting], &["grid.file", phrase]);
    let plot3d = |place: &dyn Fn(f64, f64) -> [f64; 2]| {
        format!("11 25\n{}", listed(&points(CELLS, true, place), |value| value.to_string()))
    };
    let (whole, text) = (plot3d(&ring), |text: String| text_file(&sandbox, text));
    refused(text(format!("2\n11 25\n{whole}")), "2 blocks");
    refused(text(plot3d(&|i, j| ring(i, -j))), "left-handed");
    refused(hdf5(&sandbox, &points(CELLS, false, |i, j| ring(i, -j)))?, "left-handed");
    // Parabolic coordinates wrap around a half line.
    let wrapped = |i: f64, j: f64| [(2.0 * j - 1.0).powi(2) - i * i, -2.0 * i * (2.0 * j - 1.0)];
    refused(text(plot3d(&wrapped)), "C-grid");
    assert_refused(
        RING,
        &[&hdf5(&sandbox, &points(CELLS, true, wrapped))?, "boundary.y='outflow'"],
        &["C-grid", "cut"],
    );
    refused(text(plot3d(&|i, j| ring(i, j * PI / 4.0))), "does not repeat");
    refused(text(whole.replacen("11 25", "25 11", 1)), "set `grid.cells` to [24, 10]");
    refused(text(whole[..whole.len() / 2].into()), "values, but");
    refused(text(whole.replacen("1.2", "1.2x", 1)), "line 2");
    refused(text(format!("{whole} 274*1 0")), "blanked");
    refused(text(format!("{whole} 99999999999999*1")), "too many");
    refused(text(format!("{} 274*0 1", whole.replacen("25", "25 1", 1))), "its z varies");
    refused(text_file(&sandbox, [4, 0, 0, 0, 1, 0, 0, 0, 4, 0, 0, 0]), "unformatted");
    Ok(())
}
