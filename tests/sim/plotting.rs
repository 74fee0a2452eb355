//! `sim plot` and previews, checked by the colours in the pictures.

use std::fs::File;
use std::io::BufReader;

use crate::support::{Result, Sandbox, backends, config};

type Color = [u8; 3];

/// The ends of viridis, and the first colours of lines and phases.
const LOWEST: Color = [68, 1, 84];
const HIGHEST: Color = [253, 231, 37];
const BLUE: Color = [0, 114, 178];
const ORANGE: Color = [230, 159, 0];

struct Picture {
    width: usize,
    pixels: Vec<Color>,
    frames: u32,
}

impl Picture {
    fn open(sandbox: &Sandbox, name: &str) -> Result<Self> {
        let mut reader = png::Decoder::new(BufReader::new(File::open(sandbox.path(name))?)).read_info()?;
        let mut bytes = vec![0; reader.output_buffer_size().ok_or("too large")?];
        let width = reader.next_frame(&mut bytes)?.width as usize;
        let frames = reader.info().animation_control.map_or(1, |animation| animation.num_frames);
        Ok(Self { width, pixels: bytes.as_chunks().0.into(), frames })
    }

    fn plot(sandbox: &Sandbox, options: &[&str]) -> Result<Self> {
        sandbox.sim(&[&["plot", "out", "--out", "picture.png"], options].concat()).succeeds();
        Self::open(sandbox, "picture.png")
    }

    /// How many pixels have a colour, and their centre from the left and from the top.
    fn patch(&self, color: Color) -> (f64, [f64; 2]) {
        let is_close = |index: &usize| (0..3).all(|channel| self.pixels[*index][channel].abs_diff(color[channel]) <= 2);
        let found: Vec<_> = (0..self.pixels.len()).filter(is_close).collect();
        let sums = [
            found.iter().map(|index| index % self.width).sum::<usize>(),
            found.iter().map(|index| index / self.width).sum(),
        ];
        (found.len() as f64, sums.map(|sum| sum as f64 / found.len() as f64))
    }

    /// The share of the highest colour among the two ends of the colour map.
    fn high_share(&self) -> f64 {
        self.patch(HIGHEST).0 / (self.patch(HIGHEST).0 + self.patch(LOWEST).0)
    }
}

/// Runs a field that rises by 1 in a unit of time on the unit interval, square or cube.
fn run(cells: &[usize], initial: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let boundary =
        ["x", "y", "z"][..cells.len()].iter().map(|axis| format!("boundary.{axis} = 'no_flux'\n")).collect::<String>();
    let upper = vec![1; cells.len()];
    let scenario = format!(
        "model = 'equations'\ngrid = {{ cells = {cells:?}, upper = {upper:?} }}\n{boundary}time = {{ dt = 0.25, steps = 4 }}\n\
         output.every_steps = 1\nequations.u = '1'\ninitial.u = '{initial}'\ndiagnostics.total = 'integral(u)'"
    );
    sandbox.write("case.toml", scenario);
    sandbox.sim(&["run", "case.toml", "--out", "out", "--backend", "reference"]).succeeds();
    sandbox
}

#[test]
fn an_image_has_x_to_the_right_and_y_up_at_any_resolution() -> Result {
    // The second grid has more cells along x than the picture has pixels, and than are kept in memory.
    for cells in [[8, 6], [4100, 6]] {
        let sandbox = run(&cells, "if(x > 0.75 and y > 0.5, 1, 0)");
        for picture in [Picture::plot(&sandbox, &["--field", "u"])?, Picture::open(&sandbox, "out/preview.png")?] {
            let (high, low) = (picture.patch(HIGHEST).1, picture.patch(LOWEST).1);
            assert!(high[0] > low[0] + 100.0 && high[1] < low[1] - 50.0, "{high:?} and {low:?}");
            assert!((picture.high_share() - 0.125).abs() < 0.005, "{}", picture.high_share());
        }
    }
    Ok(())
}

#[test]
fn a_logarithmic_scale_gives_each_decade_as_many_colours() -> Result {
    // The middle of viridis, which lies at 10 between 0.1 and 1000.
    let (sandbox, middle) = (run(&[4, 2], "if(x < 0.25, 0.1, if(x < 0.75, 10, 1000))"), [33, 145, 140]);
    let first = |options: &[&str]| Picture::plot(&sandbox, &[&["--field", "u", "--frame", "0"], options].concat());
    let picture = first(&["--log"])?;
    assert!((picture.patch(middle).0 / picture.patch(HIGHEST).0 - 2.0).abs() < 0.05);
    assert!((first(&["--log", "--range", "10,1000"])?.high_share() - 0.25).abs() < 0.005);
    assert!(first(&[])?.patch(middle).0 < 500.0);
    sandbox.sim(&["plot", "out", "--log", "--range", "0,1"]).exits(2, &["above zero"]);

    let sandbox = run(&[101], "10^(4 * x)");
    let height = |options: &[&str]| -> Result<f64> {
        let picture = Picture::plot(&sandbox, &[&["--field", "u", "--frame", "0"], options].concat())?;
        Ok(picture.patch(BLUE).1[1] * picture.width as f64 / picture.pixels.len() as f64)
    };
    let (straight, bent) = (height(&["--log"])?, height(&[])?);
    assert!((straight - 0.52).abs() < 0.02 && bent > 0.6, "{straight} and {bent}");
    sandbox.sim(&["plot", "out", "--contours"]).exits(2, &["two or three dimensions"]);
    Ok(())
}

#[test]
fn contours_lie_where_the_field_has_their_values() -> Result {
    let sandbox = run(&[10, 6], "x");
    let options = ["--field", "u", "--frame", "0", "--range", "0,1"];
    let plain = Picture::plot(&sandbox, &options)?;
    let row = plain.pixels.len() / plain.width / 2 * plain.width;
    let crossings = |more: &[&str]| -> Result<Vec<f64>> {
        let picture = Picture::plot(&sandbox, &[&options, more].concat())?;
        let changed: Vec<_> = (0..plain.width).filter(|x| picture.pixels[row + x] != plain.pixels[row + x]).collect();
        Ok(changed.chunk_by(|a, b| a + 1 == *b).map(|line| line[0] as f64).collect())
    };
    let (even, chosen) = (crossings(&["--contours", "3"])?, crossings(&["--levels", "0.375,-1"])?);
    assert_eq!((even.len(), chosen.len(), crossings(&["--contours"])?.len()), (3, 1, 18));
    assert!((even[0] + even[2] - 2.0 * even[1]).abs() <= 2.0 && (even[0] + even[1] - 2.0 * chosen[0]).abs() <= 2.0);
    Ok(())
}

#[test]
fn a_body_is_grey_and_takes_no_part_in_the_scale() -> Result {
    let sandbox = Sandbox::new();
    let settings = ["--set=time.steps=0", "--set=initial.density='if(x > 0.6 and y < 0.2, 99, 1 + (y > 0.6))'"];
    sandbox.run(&config("flow_forward_step"), "out", &["--backend=reference", settings[0], settings[1]]);
    let picture = Picture::plot(&sandbox, &["--field", "density"])?;
    assert!((picture.patch([160, 160, 166]).0 / picture.patch(HIGHEST).0 - 0.16 / 0.4).abs() < 0.02);
    Ok(())
}

#[test]
fn a_slice_shows_the_layer_that_was_asked_for() -> Result {
    let sandbox = run(&[4, 8, 10], "if(x < 0.25 or y > 0.75 or z < 0.2, 1, 0)");
    let share = |slice| -> Result<f64> {
        Ok(Picture::plot(&sandbox, &["--field", "u", "--frame", "0", "--range", "0,1", "--slice", slice])?.high_share())
    };
    for (slice, expected) in [("x", 0.4), ("y", 0.4), ("z", 0.4375), ("z=0.15", 1.0), ("Y=1", 1.0), ("x=0", 1.0)] {
        assert!((share(slice)? - expected).abs() < 0.005, "{slice}: {}", share(slice)?);
    }
    sandbox.sim(&["plot", "out", "--slice", "z=2"]).exits(2, &["spans 0 to 1"]);
    Ok(())
}

#[test]
fn lines_rise_with_their_values_and_keep_a_spike_of_one_cell() -> Result {
    let sandbox = run(&[50_000], "if(abs(x - 0.50001) < 1e-5, 1, 0)");
    let height = |options: &[&str]| -> Result<f64> {
        Ok(Picture::plot(&sandbox, &[&["--field", "u", "--range", "-1,3"], options].concat())?.patch(BLUE).1[1])
    };
    let (first, middle, last) = (height(&["--frame", "0"])?, height(&["--time", "0.55"])?, height(&[])?);
    assert!(first > last + 50.0 && (middle - 0.5 * (first + last)).abs() < 3.0, "{first} {middle} {last}");

    let picture = Picture::plot(&sandbox, &["--field", "u"])?;
    let rows_with_ink = picture.pixels.chunks(picture.width).filter(|row| row.contains(&BLUE)).count();
    assert!(rows_with_ink > 250, "{rows_with_ink}");
    assert!(Picture::plot(&sandbox, &["--diagnostics", "total"])?.patch(BLUE).0 > 300.0);
    Ok(())
}

#[test]
fn an_animation_has_every_frame_on_one_scale() -> Result {
    let sandbox = run(&[4, 4], "0");
    let animation = Picture::plot(&sandbox, &["--animate", "--width", "400"])?;
    assert_eq!((animation.frames, animation.width), (5, 400));
    // On a scale of its own the first frame, which is constant, would take the middle colour.
    assert!(animation.patch(LOWEST).0 > 40_000.0);

    sandbox.sim(&["plot", "out", "--every", "3", "--width", "400"]).succeeds();
    let frames = gif::DecodeOptions::new().read_info(File::open(sandbox.path("out/plot.gif"))?)?.into_iter();
    assert_eq!(frames.collect::<std::result::Result<Vec<_>, _>>()?.len(), 3);
    Ok(())
}

#[test]
fn phases_and_fmm_stages_get_their_colours() -> Result {
    let sandbox = Sandbox::new();
    sandbox
        .sim(&[
            "run",
            &config("phasefield_lamellae"),
            "--out",
            "out",
            "--backend",
            "reference",
            "--set",
            "time.steps=1",
        ])
        .succeeds();
    let phases = Picture::plot(&sandbox, &["--field", "phases"])?;
    assert!(phases.patch(BLUE).0 > 1000.0 && phases.patch(ORANGE).0 > 1000.0);

    sandbox.sim(&["run", &config("fmm_cost"), "--out", "out", "--force"]).succeeds();
    let preview = Picture::open(&sandbox, "out/preview.png")?;
    assert!(preview.patch(BLUE).0 > 10_000.0 && preview.pixels == Picture::plot(&sandbox, &[])?.pixels);
    Ok(())
}

#[test]
fn a_curved_grid_is_drawn_in_its_own_shape() -> Result {
    let sandbox = Sandbox::new();
    let ring = "model = 'euler'
        grid = { cells = [16, 90], lower = [1, 0], upper = [3, 'pi'], map = ['x*cos(y)', 'x*sin(y)'] }
        boundary = { x = 'slip_wall', y = 'slip_wall' }
        time = { dt = 1e-3, steps = 1 }
        initial = { density = 'if(x^2 + y^2 > 4, 2, 1)', pressure = 1 }";
    sandbox.write("ring.toml", ring);
    sandbox.sim(&["run", "ring.toml", "--out", "out", "--backend", "reference"]).succeeds();
    let picture = Picture::plot(&sandbox, &["--field", "density", "--frame", "0"])?;
    // The outer half of the radii from 1 to 3 holds five eighths of the area.
    assert!((picture.high_share() - 0.625).abs() < 0.005, "{}", picture.high_share());
    Ok(())
}

#[test]
fn a_sweep_of_block_sizes_can_be_drawn() -> Result {
    let sandbox = Sandbox::new();
    for backend in backends().filter(|backend| backend.device().is_some()) {
        let small = ["--calculation-steps", "100", "--grid-size", "4", "--block-size-stop", "8", "--plot"];
        sandbox.sim(&[&["blocks", "--backend", backend.name()], &small[..]].concat()).succeeds();
        assert!(Picture::open(&sandbox, "timings.png")?.patch(BLUE).0 > 300.0);
    }
    Ok(())
}

#[test]
fn what_cannot_be_drawn_is_refused_and_overwrites_nothing() {
    let sandbox = run(&[4, 4], "x");
    let cases: [(&[&str], &str); 7] = [
        (&["--field", "uu"], "`u`"),
        (&["--diagnostics", "totl"], "`total`"),
        (&["--frame", "5"], "frames 0 to 4"),
        (&["--time", "9"], "from 0 to 1"),
        (&["--slice", "z"], "is 2D"),
        (&["--range", "2,1"], "the lower first"),
        (&["--out", "out/run.h5"], ".png or .gif"),
    ];
    for (options, cause) in cases {
        sandbox.sim(&[&["plot", "out"], options].concat()).exits(2, &[cause]);
    }
    sandbox.sim(&["plot", "case.toml"]).exits(2, &["not an HDF5 file"]);
    assert!(!sandbox.path("out/plot.png").exists());
    assert_eq!(sandbox.output("out").times().len(), 5);
}

#[test]
fn grains_are_drawn_in_the_colours_of_their_orientations() -> Result {
    let sandbox = Sandbox::new();
    // Along y lie [100], [110] and [111], in boxes of 1, 2 and 3 parts.
    let shapes = "initial.shapes=[{shape='box', phase='metal', lower=[0, 0], upper=[10, 30]}, \
                  {shape='box', phase='metal', lower=[10, 0], upper=[30, 30], orientation=45}, \
                  {shape='box', phase='metal', lower=[30, 0], upper=[60, 30], orientation={fibre=[1, 1, 1], along=[0, 1, 0]}}]";
    let options = ["--backend=reference", "--set=grid.cells=[60, 30]", "--set=time.steps=0", "--set", shapes];
    sandbox.run(&config("grains_growth"), "out", &options);
    for picture in [Picture::plot(&sandbox, &["--field", "grains"])?, Picture::open(&sandbox, "out/preview.png")?] {
        let [red, green, blue] = [[255, 0, 0], [0, 255, 0], [0, 0, 255]].map(|color| picture.patch(color));
        assert!(red.1[0] < green.1[0] && green.1[0] < blue.1[0], "{red:?}, {green:?}, {blue:?}");
        assert!(
            (green.0 / red.0 - 2.0).abs() < 0.1 && (blue.0 / red.0 - 3.0).abs() < 0.1,
            "{red:?}, {green:?}, {blue:?}"
        );
    }
    let mut areas = std::collections::HashMap::<Color, usize>::new();
    Picture::plot(&sandbox, &["--field", "grain"])?
        .pixels
        .into_iter()
        .for_each(|color| *areas.entry(color).or_default() += 1);
    assert_eq!(areas.values().filter(|&&area| area > 10_000).count(), 4, "three grains on white");
    Ok(())
}
