//! Lines of equal value between the centres of cells, by marching squares.

use crate::canvas::Point;

/// The values of a plane of cells, and those at which lines are drawn.
#[derive(Default)]
pub struct Contours {
    /// Row after row. Lines avoid cells that are not finite.
    pub values: Vec<f64>,
    pub levels: Vec<f64>,
}

impl Contours {
    /// The pieces of one level's lines, in a plane with rows of this length. `centre` places a cell by its number.
    pub(crate) fn segments(&self, level: f64, row: usize, centre: impl Fn(usize) -> Point) -> Vec<[Point; 2]> {
        let mut segments = Vec::new();
        for first in (0..self.values.len().saturating_sub(row)).filter(|first| (first + 1) % row != 0) {
            let cells = [first, first + 1, first + row + 1, first + row];
            let excess = cells.map(|cell| self.values[cell] - level);
            let crosses = |&edge: &usize| (excess[edge] > 0.0) != (excess[(edge + 1) % 4] > 0.0);
            let crossing = |edge: usize| {
                let next = (edge + 1) % 4;
                let (from, to, share) =
                    (centre(cells[edge]), centre(cells[next]), excess[edge] / (excess[edge] - excess[next]));
                [0, 1].map(|axis| from[axis] + share * (to[axis] - from[axis]))
            };
            if !excess.iter().all(|excess| excess.is_finite()) {
                continue;
            }
            let mut points: Vec<Point> = (0..4).filter(crosses).map(crossing).collect();
            // At a saddle the lines cut off the two corners that disagree with the mean.
            if points.len() == 4 && (excess.iter().sum::<f64>() > 0.0) != (excess[0] > 0.0) {
                points.rotate_left(1);
            }
            segments.extend(points.as_chunks().0);
        }
        segments
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_level_of_the_radius_is_a_whole_circle() {
        let centre = |cell: usize| [(cell % 21) as f64 - 10.0, (cell / 21) as f64 - 9.0];
        let radius = |[x, y]: Point| x.hypot(y);
        let contours = Contours { values: (0..21 * 19).map(|cell| radius(centre(cell))).collect(), levels: Vec::new() };
        let segments = contours.segments(7.3, 21, centre);
        let length: f64 = segments.iter().map(|[a, b]| radius([a[0] - b[0], a[1] - b[1]])).sum();
        assert!(segments.iter().flatten().all(|&point| (radius(point) - 7.3).abs() < 0.02));
        assert!((length / std::f64::consts::TAU - 7.3).abs() < 0.03, "{length}");
    }

    #[test]
    fn a_saddle_keeps_its_ridge_joined() {
        let contours = Contours { values: vec![1.0, 0.0, 0.0, 1.0], levels: Vec::new() };
        let at = |level| contours.segments(level, 2, |cell| [(cell % 2) as f64, (cell / 2) as f64]);
        assert_eq!(at(0.25)[0], [[0.75, 0.0], [1.0, 0.25]]);
        assert_eq!(at(0.75)[1], [[0.0, 0.25], [0.25, 0.0]]);
    }
}
