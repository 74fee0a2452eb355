//! Heat spreading in an insulated plate, on any backend: `cargo run --release --example heat -- cpu`.

use clap::ValueEnum;
use ndarray::Array2;
use sim::BackendChoice;
use sim::core::Timer;
use sim::core::array::{DeviceArray, Edge, Stencil};

const CELLS: usize = 256;
const STEPS: i32 = 2000;
/// Diffusivity times the time step, over the spacing squared. Beyond 0.25 the scheme is unstable.
const RATE: f64 = 0.2;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let name = std::env::args().nth(1).unwrap_or("auto".into());
    let backend = BackendChoice::from_str(&name, true)?.open()?;

    // Half a cosine wave along each axis keeps its shape, and decays by a known factor in each step.
    let wave = |index: usize| (std::f64::consts::PI * (index as f64 + 0.5) / CELLS as f64).cos();
    let start = Array2::from_shape_fn((CELLS, CELLS), |(row, column)| wave(row) * wave(column));
    let mut now = DeviceArray::from_interior(&backend, &start, [1, 1])?;
    let mut next = DeviceArray::zeros(&backend, now.shape(), now.halo())?;

    let mut step = Stencil::new(&now, |[u]| {
        let neighbours = u.at([-1, 0]) + u.at([1, 0]) + u.at([0, -1]) + u.at([0, 1]);
        [u.at([0, 0]) + RATE * (neighbours - 4.0 * u.at([0, 0]))]
    })?;

    let timer = Timer::on(&*backend, "time loop");
    for _ in 0..STEPS {
        now.fill_halo(Edge::Mirrored)?;
        step.apply([&now], [&mut next])?;
        std::mem::swap(&mut now, &mut next);
    }
    println!("{STEPS} steps on {} in {:.1?}", backend.device_name(), timer.elapsed());

    let decay = 1.0 - 4.0 * RATE * (1.0 - (std::f64::consts::PI / CELLS as f64).cos());
    let error = (now.download()? - start * decay.powi(STEPS)).fold(0.0, |most, error| error.abs().max(most));
    println!("largest error {error:.1e}");
    Ok(())
}
