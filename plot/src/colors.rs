//! Colours for numbers and for categories.

use crate::axes::{Interval, Scale};

/// sRGB.
pub type Color = [u8; 3];

pub const WHITE: Color = [255; 3];
pub const INK: Color = [34, 34, 38];
pub const FAINT: Color = [228, 228, 232];
pub const MUTED: Color = [125, 125, 135];
/// Pale, so that the solids stand out from it.
pub const MELT: Color = [236, 240, 245];
/// A body in a flow.
pub const SOLID: Color = [160, 160, 166];
/// In none of the colour maps.
const NOT_A_NUMBER: Color = [255, 0, 255];

/// The colour of the n-th line or phase. The first seven are Okabe and Ito's, which colour-blind readers tell apart.
pub fn category(index: usize) -> Color {
    const FIRST: [Color; 7] =
        [[0, 114, 178], [230, 159, 0], [0, 158, 115], [213, 94, 0], [204, 121, 167], [86, 180, 233], [240, 228, 66]];
    FIRST.get(index).copied().unwrap_or_else(|| {
        // Steps of the golden ratio keep any number of hues well apart.
        let hue = colorous::SINEBOW.eval_continuous((index as f64 * 0.618_034).fract()).as_array();
        hue.map(|channel| (f64::from(channel) * [0.55, 0.9, 0.72][index % 3]) as u8)
    })
}

/// A perceptual colour map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum ColorMap {
    Viridis,
    Magma,
    Inferno,
    Cividis,
    #[value(alias = "grey")]
    Gray,
    /// Blue below the middle of the range and red above it
    Diverging,
}

/// Gives numbers their colours.
#[derive(Clone, Copy)]
pub struct ColorScale {
    pub map: ColorMap,
    pub range: Interval,
    pub scale: Scale,
}

impl ColorScale {
    /// Unless told otherwise, values that lie well on both sides of zero get a diverging map centred on it.
    pub fn new(values: Interval, map: Option<ColorMap>, range: Option<Interval>, scale: Scale) -> Self {
        let Interval { low, high } = range.unwrap_or(values);
        let most = high.max(-low);
        let has_both_signs = scale == Scale::Linear && low < 0.0 && high > 0.0;
        let is_balanced = has_both_signs && high.min(-low) > 0.2 * most;
        let map = map.unwrap_or(if is_balanced { ColorMap::Diverging } else { ColorMap::Viridis });
        let fitted =
            if map == ColorMap::Diverging && has_both_signs { Interval { low: -most, high: most } } else { values };
        Self { map, range: range.unwrap_or(fitted.drawable()), scale }
    }

    /// The colour at this share of the range.
    pub fn at(&self, share: f64) -> Color {
        let (gradient, share) = match self.map {
            ColorMap::Viridis => (colorous::VIRIDIS, share),
            ColorMap::Magma => (colorous::MAGMA, share),
            ColorMap::Inferno => (colorous::INFERNO, share),
            ColorMap::Cividis => (colorous::CIVIDIS, share),
            ColorMap::Gray => (colorous::GREYS, 1.0 - share),
            ColorMap::Diverging => (colorous::RED_BLUE, 1.0 - share),
        };
        gradient.eval_continuous(share.clamp(0.0, 1.0)).as_array()
    }

    /// Black or white, whichever shows on the colour of a value.
    pub fn contrast(&self, value: f64) -> Color {
        let [red, green, blue] = self.at(self.range.share(value)).map(f64::from);
        if 0.3 * red + 0.59 * green + 0.11 * blue < 100.0 { WHITE } else { INK }
    }

    pub fn paint(&self, values: &[f64]) -> Vec<Color> {
        let table: [Color; 256] = std::array::from_fn(|step| self.at(step as f64 / 255.0));
        let color = |&value: &f64| match self.range.share(value) {
            share if share.is_nan() => NOT_A_NUMBER,
            share => table[usize::from((255.0 * share + 0.5) as u8)],
        };
        values.iter().map(color).collect()
    }
}
