//! A dam breaks in a channel, with each step as long as the fastest wave allows:
//! `cargo run --release --example shallow_water -- cpu`.

use sim::core::Expr;
use sim::core::array::{ArakawaA, DeviceArray, Edge, Stencil};
use sim::{App, DeviceChoice};

/// Across the channel, which is periodic, and along it, between two walls.
const CELLS: [usize; 2] = [4, 400];
const SPACING: f64 = 0.25;
const GRAVITY: f64 = 9.81;
const CFL: f64 = 0.4;
const END: f64 = 5.0;

/// The depth, and the discharge along each axis.
type Water = [Expr; 3];

fn wave_speed(water: Water, axis: usize) -> Expr {
    (water[1 + axis] / water[0]).abs() + (GRAVITY * water[0]).sqrt()
}

/// Rusanov's flux through a face.
fn flux(before: Water, after: Water, axis: usize) -> Water {
    let [from, to] = [before, after].map(|water| {
        let mut flux = water.map(|amount| amount * water[1 + axis] / water[0]);
        flux[1 + axis] += 0.5 * GRAVITY * water[0].square();
        flux
    });
    let speed = wave_speed(before, axis).max(wave_speed(after, axis));
    [0, 1, 2].map(|k| 0.5 * (from[k] + to[k] - speed * (after[k] - before[k])))
}

fn main() -> sim::Result<()> {
    let backend = App::new().open(&std::env::args().nth(1).unwrap_or("auto".into()), DeviceChoice::Number(0))?;
    let zeros = || ArakawaA::<f64, 2>::zeros(&backend, 3, CELLS, [1, 1]);
    let (mut now, mut next, mut speeds) = (zeros()?, zeros()?, DeviceArray::zeros(&backend, CELLS, [1, 1])?);

    let mut dam = Stencil::with_numbers(&speeds, |[], [], [_, column]| [column.lt(200.0).select(2.0, 1.0)])?;
    let mut fastest = Stencil::new(&speeds, |water| {
        let water = water.map(|amount| amount.at([0, 0]));
        [wave_speed(water, 0).max(wave_speed(water, 1))]
    })?;
    let mut step = Stencil::with_numbers(&speeds, |water, [dt], _| {
        let at = |offset| water.map(|amount| amount.at(offset));
        let outflow = |k: usize, axis: usize, [row, column]: [i32; 2]| {
            flux(at([0, 0]), at([row, column]), axis)[k] - flux(at([-row, -column]), at([0, 0]), axis)[k]
        };
        [0, 1, 2].map(|k| at([0, 0])[k] - dt / SPACING * (outflow(k, 0, [1, 0]) + outflow(k, 1, [0, 1])))
    })?;

    dam.apply([], [now.get_mut(0)?])?;
    let (volume, mut time, mut steps) = (now.get(0)?.sum()?, 0.0, 0);
    while time < END {
        fastest.apply(now.iter(), [&mut speeds])?;
        let dt = (CFL * SPACING / speeds.max()?).clamp(0.0, END - time);
        for (amount, wall) in now.iter_mut().zip([Edge::Mirrored, Edge::Mirrored, Edge::Negated]) {
            amount.fill_halo_by_axis([Edge::Periodic, wall])?;
        }
        step.apply_with(now.iter(), &[dt], next.iter_mut())?;
        std::mem::swap(&mut now, &mut next);
        (time, steps) = (time + dt, steps + 1);
    }

    // Between the rarefaction and the bore, Stoker's solution has a depth of 1.4538.
    println!("{steps} steps on {}", backend.device_name());
    println!("depth at the dam {:.4}", now.get(0)?.download()?[[0, 200]]);
    println!("change of volume {:.1e}", now.get(0)?.sum()? / volume - 1.0);
    Ok(())
}
