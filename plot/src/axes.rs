//! Ranges, their ticks, and the frame around a panel's data.

use crate::canvas::{Anchor, Canvas, Point, Rect, TextSize};
use crate::colors::{Color, FAINT, INK, MUTED};

pub const LABEL: TextSize = TextSize(15);
pub const TITLE: TextSize = TextSize(18);
pub const TICK: f64 = 5.0;
/// Room above the data for the title, and below it for the ticks and the axis' name.
pub const ABOVE: f64 = 36.0;
pub const BELOW: f64 = 50.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };

    /// Around the finite ones of some values.
    pub fn around(values: impl IntoIterator<Item = f64>) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        finite.fold(Self::EMPTY, |range, value| range.union(Self { low: value, high: value }))
    }

    pub fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn length(self) -> f64 {
        self.high - self.low
    }

    /// 0 at the low end and 1 at the high end.
    pub fn share(self, value: f64) -> f64 {
        (value - self.low) / self.length()
    }

    /// With a positive, finite length. Differences at the level of rounding count as none.
    pub fn drawable(self) -> Self {
        const HUGE: f64 = 1e300;
        if self.low > self.high {
            return Self { low: 0.0, high: 1.0 };
        }
        let (low, high) = (self.low.clamp(-HUGE, HUGE), self.high.clamp(-HUGE, HUGE));
        let magnitude = high.max(-low);
        let margin = match high - low {
            _ if magnitude < 1.0 / HUGE => 1.0,
            length if length < 1e-9 * magnitude => 0.05 * magnitude,
            _ => 0.0,
        };
        Self { low: low - margin, high: high + margin }
    }

    /// With a little room at both ends.
    pub fn padded(self) -> Self {
        let Self { low, high } = self.drawable();
        Self { low: low - 0.05 * (high - low), high: high + 0.05 * (high - low) }
    }

    /// Round values inside it, with their labels: at most one more than `most`, but two in any case.
    pub fn ticks(self, most: f64) -> Vec<(f64, String)> {
        if self == Self::EMPTY {
            return Vec::new();
        }
        let mut tries = [most, most.max(3.0), most.max(5.0)].into_iter().map(|most| self.round_values(most));
        tries.find(|ticks| ticks.len() > 1).unwrap_or_default()
    }

    fn round_values(self, most: f64) -> Vec<(f64, String)> {
        let least_step = self.length() / most.clamp(1.0, 10.0);
        let mut exponent = least_step.log10().floor() as i32;
        let digit = [1.0, 2.0, 5.0].into_iter().find(|digit| digit * 10f64.powi(exponent) >= least_step * (1.0 - 1e-9));
        exponent += i32::from(digit.is_none());
        let step = digit.unwrap_or(1.0) * 10f64.powi(exponent);
        let leading = self.high.max(-self.low).log10().floor() as i32;
        let label = |value: f64| match leading {
            _ if value == 0.0 => "0".into(),
            -3..=5 => format!("{value:.*}", (-exponent).max(0) as usize),
            _ => format!("{:.*}e{leading}", (leading - exponent).max(0) as usize, value / 10f64.powi(leading)),
        };
        let steps = (self.low / step - 1e-6).ceil() as i64..=(self.high / step + 1e-6).floor() as i64;
        steps
            .take(12)
            .map(|count| count as f64 * step)
            .map(|value| (value, label(value).replace('-', "\u{2212}")))
            .collect()
    }

    /// The ticks of a vertical axis of this height.
    pub fn upright_ticks(self, scale: Scale, height: f64) -> Vec<(f64, String)> {
        if scale == Scale::Linear { self.ticks(height / 36.0) } else { self.logarithmic_ticks(height / 36.0) }
    }

    /// For an interval of logarithms: some powers of ten, or where those are few, round values between them too.
    fn logarithmic_ticks(self, most: f64) -> Vec<(f64, String)> {
        if self.length() < 1.0 {
            let ticks = Self { low: 10f64.powf(self.low), high: 10f64.powf(self.high) }.ticks(most.min(5.0));
            return ticks.into_iter().map(|(value, label)| (value.log10(), label)).collect();
        }
        let digits = if 3.0 * self.length() <= most.max(6.0) { &[1.0, 2.0, 5.0][..] } else { &[1.0] };
        let stride = (self.length() / most.max(2.0)).ceil() as i32;
        let tick = |digit: f64, power: i32| {
            let label = match power {
                -3..=3 => format!("{:.*}", (-power).max(0) as usize, digit * 10f64.powi(power)),
                _ => format!("{digit}e{power}").replace('-', "\u{2212}"),
            };
            (f64::from(power) + digit.log10(), label)
        };
        let powers = (self.low.floor() as i32..=self.high.ceil() as i32).filter(|power| power % stride == 0);
        let ticks = powers.flat_map(|power| digits.iter().map(move |&digit| tick(digit, power)));
        ticks.filter(|(place, _)| (self.low - 1e-9..=self.high + 1e-9).contains(place)).collect()
    }

    /// The width of their labels.
    pub fn label_width(self, scale: Scale, height: f64) -> f64 {
        self.upright_ticks(scale, height).iter().map(|(_, label)| LABEL.width(label)).fold(0.0, f64::max).ceil()
    }
}

/// How values are spread along a vertical axis or a colour bar. Panels are given their places, and label those.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scale {
    #[default]
    Linear,
    Logarithmic,
}

impl Scale {
    pub fn place(self, value: f64) -> f64 {
        if self == Self::Linear { value } else { value.log10() }
    }
}

/// Where a panel's data go, and what they span.
pub struct Axes {
    pub area: Rect,
    pub ranges: [Interval; 2],
    /// That of the vertical axis.
    pub scale: Scale,
}

impl Axes {
    pub fn place(&self, [x, y]: [f64; 2]) -> Point {
        let Self { area, ranges, .. } = self;
        [area.left + area.width * ranges[0].share(x), area.bottom() - area.height * ranges[1].share(y)]
    }

    fn ticks(&self) -> [Vec<(f64, String)>; 2] {
        let widest = self.ranges[0].ticks(6.0).iter().map(|(_, label)| LABEL.width(label)).fold(30.0, f64::max);
        [
            self.ranges[0].ticks(self.area.width / (widest + 22.0)),
            self.ranges[1].upright_ticks(self.scale, self.area.height),
        ]
    }

    pub fn draw_grid(&self, canvas: &mut Canvas) {
        let ([across, up], area) = (self.ticks(), self.area);
        for [x, _] in across.iter().map(|(x, _)| self.place([*x, 0.0])) {
            canvas.rule([x, area.top], [x, area.bottom()], FAINT);
        }
        for [_, y] in up.iter().map(|(y, _)| self.place([0.0, *y])) {
            canvas.rule([area.left, y], [area.right(), y], FAINT);
        }
    }

    /// The frame, the ticks and the names of the axes.
    pub fn draw(&self, canvas: &mut Canvas, [across_name, up_name]: [&str; 2]) {
        let ([across, up], area) = (self.ticks(), self.area);
        canvas.frame(area, INK);
        for (value, label) in across {
            let [x, _] = self.place([value, 0.0]);
            canvas.rule([x, area.bottom()], [x, area.bottom() + TICK], INK);
            canvas.text(&label, [x, area.bottom() + 16.0], Anchor::Middle, LABEL, INK);
        }
        for (value, label) in up {
            let [_, y] = self.place([0.0, value]);
            canvas.rule([area.left - TICK - 1.0, y], [area.left - 1.0, y], INK);
            canvas.text(&label, [area.left - TICK - 5.0, y], Anchor::End, LABEL, INK);
        }
        canvas.text(across_name, [area.center()[0], area.bottom() + 35.0], Anchor::Middle, LABEL, INK);
        let beside = area.left - self.ranges[1].label_width(self.scale, area.height) - 22.0;
        canvas.text(up_name, [beside, area.center()[1]], Anchor::Upright, LABEL, INK);
    }

    /// Centres a title over the data, in a panel of this width.
    pub fn draw_title(&self, canvas: &mut Canvas, title: &str, width: f64) {
        canvas.text(
            &TITLE.fit(title, width - 90.0),
            [self.area.center()[0], self.area.top - 16.0],
            Anchor::Middle,
            TITLE,
            INK,
        );
    }
}

/// Names with their colours, one below the other.
pub struct Legend(pub Vec<(String, Color)>);

impl Legend {
    const MAX_TEXT: f64 = 130.0;
    const LINE: f64 = 22.0;

    pub fn width(&self) -> f64 {
        self.0.iter().map(|(name, _)| 34.0 + LABEL.width(name).min(Self::MAX_TEXT).ceil()).fold(0.0, f64::max)
    }

    /// Draws as many entries as fit the height, and the number of the others.
    pub fn draw(&self, canvas: &mut Canvas, [left, top]: Point, height: f64) {
        let lines = ((height / Self::LINE) as usize).max(2);
        let shown = if self.0.len() <= lines { self.0.len() } else { lines - 1 };
        let middle = |line: usize| top + 8.0 + line as f64 * Self::LINE;
        for (line, (name, color)) in self.0[..shown].iter().enumerate() {
            let swatch = Rect { left: left + 12.0, top: middle(line) - 7.0, width: 14.0, height: 14.0 };
            canvas.fill(swatch, *color);
            canvas.frame(swatch, MUTED);
            canvas.text(&LABEL.fit(name, Self::MAX_TEXT), [left + 33.0, middle(line)], Anchor::Start, LABEL, INK);
        }
        if shown < self.0.len() {
            canvas.text(&format!("+{}", self.0.len() - shown), [left + 12.0, middle(shown)], Anchor::Start, LABEL, INK);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(low: f64, high: f64) -> String {
        let ticks = Interval { low, high }.drawable().ticks(5.0);
        ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_and_show_the_digits_that_differ() {
        assert_eq!(labels(0.0, 1.0), "0 0.2 0.4 0.6 0.8 1.0");
        assert_eq!(labels(-0.3, 0.31), "−0.2 0 0.2");
        assert_eq!(labels(1000.01, 1000.03), "1000.010 1000.015 1000.020 1000.025 1000.030");
        assert_eq!(labels(0.0, 2.2e10), "0 0.5e10 1.0e10 1.5e10 2.0e10");
        assert_eq!(labels(1e-7, 4e-7), "1e−7 2e−7 3e−7 4e−7");
    }

    #[test]
    fn logarithmic_ticks_suit_the_number_of_decades() {
        let labels = |low: f64, high: f64| {
            let ticks = Interval { low: low.log10(), high: high.log10() }.logarithmic_ticks(6.0);
            ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(labels(1e-12, 30.0), "1e−12 1e−9 1e−6 0.001 1");
        assert_eq!(labels(0.1, 7.0), "0.1 0.2 0.5 1 2 5");
        assert_eq!(labels(0.9, 3.1), "1.0 1.5 2.0 2.5 3.0");
    }

    #[test]
    fn any_values_give_a_range_with_distinct_ticks() {
        let extremes = [0.0, -0.0, 5e-324, 1e-299, 1.0, 1.0 + 1e-15, 1.0 + 1e-8, -3.0, f64::MAX, f64::MIN, f64::NAN];
        for (a, b) in extremes.into_iter().flat_map(|a| extremes.map(|b| (a, b))) {
            let range = Interval::around([a, b]).padded();
            let ticks = range.ticks(1.0);
            assert!(range.length() > 0.0 && range.length().is_finite(), "{a} to {b}");
            assert!(
                (2..=6).contains(&ticks.len()) && ticks.windows(2).all(|pair| pair[0].1 != pair[1].1),
                "{a} to {b}: {ticks:?}"
            );
        }
    }
}
