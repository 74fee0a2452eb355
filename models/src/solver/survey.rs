//! What the extremes of the matrices' entries tell: their signs, whether they are singular, and their contrast.

use sim_core::{Expr, Grid, Reduce};

use super::Matrix;

/// A region that conducts C times better than its surroundings can have C times the estimated error. This share of the
/// field is the most that may hide so.
const MOST_HIDDEN: f64 = 0.02;
/// A tighter tolerance than this allows no greater contrast.
const USUAL_TOLERANCE: f64 = 1e-8;
/// The least relative error that a correction to an f64 can resolve.
const LEAST_ERROR: f64 = 1e-27;

/// Of one matrix.
#[derive(Clone, Copy)]
pub(super) struct Findings {
    /// The sign of its greatest entries.
    pub sign: f64,
    /// The greatest face of the other sign, over the greatest of all.
    pub opposition: f64,
    /// Whether it has a sink or a side of its own sign.
    pub is_held: bool,
    /// Whether it has one of the other sign.
    pub is_clipped: bool,
    /// The greatest coefficient of a gradient over the least that is not 0.
    contrast: f64,
}

/// The findings on each matrix.
#[derive(Default)]
pub(super) struct Survey(pub Vec<Findings>);

impl Survey {
    /// What to reduce for each matrix.
    pub fn items(matrix: &Matrix, grid: &Grid, volume: Expr) -> [Reduce; 5] {
        let coefficient = |(face, spacing): (&Expr, f64)| volume.gt(0.0).select(*face * spacing.powi(2) / volume, 0.0);
        let faces: Vec<_> = matrix.faces.iter().zip(grid.spacing()).map(coefficient).collect();
        let others: Vec<_> = matrix.entries().skip(faces.len()).collect();
        let most = |entries: &[Expr], sign: f64| {
            Reduce::Max(entries.iter().fold(Expr::from(0.0), |most, &entry| (entry * sign).max(most)))
        };
        let lower = |least: Expr, face: &Expr| face.equals(0.0).select(least, face.abs().min(least));
        let least = Reduce::Min(faces.iter().fold(f64::INFINITY.into(), lower));
        [most(&faces, 1.0), most(&others, 1.0), most(&faces, -1.0), most(&others, -1.0), least]
    }

    pub fn of(reduced: &[f64]) -> Self {
        let findings = |&[faces, others, opposite_faces, opposite_others, least]: &[f64; 5]| {
            let is_negative = if faces == opposite_faces { opposite_others > others } else { opposite_faces > faces };
            let (held, clipped) = if is_negative { (opposite_others, others) } else { (others, opposite_others) };
            let most = faces.max(opposite_faces);
            Findings {
                sign: if is_negative { -1.0 } else { 1.0 },
                opposition: if most > 0.0 { faces.min(opposite_faces) / most } else { 0.0 },
                is_held: held > 0.0,
                is_clipped: clipped > 0.0,
                contrast: most / least,
            }
        };
        Self(reduced.as_chunks().0.iter().map(findings).collect())
    }

    /// The greatest contrast, and the number of the unknown that has it.
    pub fn contrast(&self) -> (f64, usize) {
        let all = self.0.iter().map(|findings| findings.contrast).zip(0..);
        all.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((1.0, 0))
    }

    /// If the contrast could hide a great error behind an estimate within the tolerance, the estimate that is safe.
    pub fn safe_error(&self, tolerance: f64) -> Option<f64> {
        let (contrast, _) = self.contrast();
        let may_hide = contrast * tolerance.max(USUAL_TOLERANCE) > MOST_HIDDEN;
        may_hide.then(|| (tolerance / contrast.max(1.0)).max(LEAST_ERROR.min(tolerance)))
    }

    /// Whether even the least error that can be resolved could hide a great one.
    pub fn exceeds_precision(&self) -> bool {
        self.contrast().0 * LEAST_ERROR > MOST_HIDDEN
    }
}
