//! Orientations, as unit quaternions (w, x, y, z) that turn the grid's axes onto a crystal's.
//!
//! They are computed as expressions, whose sine and logarithm have the same bits on every machine.

use std::array::from_fn;
use std::f64::consts::{SQRT_2, TAU};

use sim_config::{At, Either, Result};
use sim_core::Expr;
use sim_core::expr::Op;

use super::keys::{OrientationKey, OrientationTable, Randomness};
use crate::host::HostFunction;

pub(in crate::phasefield) type Quaternion<T = f64> = [T; 4];

/// The rotation by `second`, and then by `first`.
fn product([w, x, y, z]: Quaternion<Expr>, second: Quaternion<Expr>) -> Quaternion<Expr> {
    [[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]].map(|row| Expr::dot(&row, &second))
}

fn inverse([w, x, y, z]: Quaternion<Expr>) -> Quaternion<Expr> {
    [w, -x, -y, -z]
}

/// That of `R_firstᵀ R_second`.
pub(in crate::phasefield) fn difference(first: Quaternion<Expr>, second: Quaternion<Expr>) -> Quaternion<Expr> {
    product(inverse(first), second)
}

/// The product of rotations about the grid's axes, by angles in radians.
fn turns<const N: usize>(factors: [(usize, Expr); N]) -> Quaternion<Expr> {
    let turn = |(axis, angle): (usize, Expr)| {
        let mut turn = [(angle * 0.5).cos(), 0.0.into(), 0.0.into(), 0.0.into()];
        turn[1 + axis] = (angle * 0.5).sin();
        turn
    };
    factors.into_iter().map(turn).reduce(product).expect("there is a factor")
}

fn bunge([first, second, third]: [Expr; 3]) -> Quaternion<Expr> {
    turns([(2, first), (0, second), (2, third)])
}

fn radians(degrees: f64) -> Expr {
    (degrees % 360.0).to_radians().into()
}

/// A direction scaled so that its greatest entry is 1 in size, which no square can overflow.
fn direction<const N: usize>(key: &At<[f64; N]>) -> Result<[Expr; N]> {
    let greatest = key.iter().fold(0.0, |greatest, entry| entry.abs().max(greatest));
    if greatest == 0.0 {
        return Err(key.error(format!("`{}` cannot be all zeros", key.place.key())));
    }
    Ok(key.map(|entry| (entry / greatest).into()))
}

/// Turns z onto a direction.
fn onto([x, y, z]: [Expr; 3]) -> Quaternion<Expr> {
    turns([(2, y.atan2(x)), (1, (x * x + y * y).sqrt().atan2(z))])
}

/// A function of up to three numbers, on the host.
pub(super) struct Recipe(HostFunction);

impl Recipe {
    pub fn new<const N: usize>(values: impl FnOnce([Expr; 3]) -> [Expr; N]) -> Self {
        Self(HostFunction::new(&values(from_fn(Expr::index))))
    }

    pub fn apply<const N: usize>(&self, inputs: [f64; 3]) -> [f64; N] {
        let values = self.0.evaluate(|input| if let Op::Index { axis, .. } = input { inputs[axis] } else { f64::NAN });
        from_fn(|entry| values[entry])
    }

    /// The quaternion of Bunge's angles in radians.
    pub fn of_bunge_angles() -> Self {
        Self::new(bunge)
    }

    /// The quaternion that a key gives a grain, from its random numbers.
    pub fn of_orientation(key: Option<&OrientationKey>) -> Result<Self> {
        let u: [Expr; 3] = from_fn(Expr::index);
        let quaternion = match key.map(|key| &key.value) {
            None => turns([(2, 0.0.into())]),
            Some(&Either::Left(Either::Left(angle))) => turns([(2, radians(angle))]),
            Some(Either::Left(Either::Right(angles))) => {
                angles.expect_length(3, "the degrees about x, y and z")?;
                turns([2, 1, 0].map(|axis| (axis, radians(angles[axis]))))
            }
            Some(Either::Right(Either::Left(Randomness::InPlane))) => turns([(2, u[0] * TAU)]),
            // Shoemake, Graphics Gems III (1992) 124.
            Some(Either::Right(Either::Left(Randomness::Uniform))) => {
                let ([first, second], [a, b]) = ([1.0 - u[0], u[0]].map(Expr::sqrt), [u[1] * TAU, u[2] * TAU]);
                [first * a.sin(), first * a.cos(), second * b.sin(), second * b.cos()]
            }
            Some(Either::Right(Either::Right(table))) => of_table(table, key.expect("it holds the table"), u)?,
        };
        Ok(Self::new(|_| quaternion))
    }
}

fn of_table(table: &OrientationTable, key: &OrientationKey, u: [Expr; 3]) -> Result<Quaternion<Expr>> {
    match table {
        OrientationTable { bunge: Some(degrees), .. } => Ok(bunge(degrees.map(radians))),
        OrientationTable { quaternion: Some(given), .. } => {
            let given = direction(given)?;
            Ok(given.map(|entry| entry / Expr::dot(&given, &given).sqrt()))
        }
        OrientationTable { fibre: Some(fibre), along: Some(along), spread, .. } => {
            let tilt = (u[1].ln() * -2.0).sqrt() * spread.map_or(0.0, |spread| spread.0.min(360.0).to_radians());
            let scattered = product(onto(direction(along)?), bunge([u[0] * TAU, tilt, u[2] * TAU]));
            Ok(product(scattered, inverse(onto(direction(fibre)?))))
        }
        _ => Err(key
            .error("a fibre texture needs both `fibre` and `along`")
            .help("write, for example, { fibre = [1, 0, 0], along = [0, 0, 1] }")),
    }
}

/// R, row by row. Its columns are the crystal's axes.
pub(super) fn matrix([w, x, y, z]: Quaternion) -> [[f64; 3]; 3] {
    [
        [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y - w * z), 2.0 * (x * z + w * y)],
        [2.0 * (x * y + w * z), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z - w * x)],
        [2.0 * (x * z - w * y), 2.0 * (y * z + w * x), 1.0 - 2.0 * (x * x + y * y)],
    ]
}

/// The colour of a cubic crystal in the inverse pole figure of one of the grid's axes: red, green and blue where
/// ⟨100⟩, ⟨110⟩ and ⟨111⟩ point along it.
#[doc(hidden)]
pub fn orientation_color(quaternion: [f64; 4], axis: usize) -> [f64; 3] {
    let mut direction = matrix(quaternion)[axis].map(f64::abs);
    direction.sort_by(f64::total_cmp);
    let [a, b, c] = direction;
    let color = [c - b, SQRT_2 * (b - a), 3_f64.sqrt() * a];
    color.map(|channel| channel / color[0].max(color[1]).max(color[2]))
}
