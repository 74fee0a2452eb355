//! Pictures and animations as the bytes of a file.

use std::path::Path;

use super::canvas::Canvas;
use crate::{Error, Result};

/// GIF has 256 colours. Its palette is learnt from one pixel in this many.
const PALETTE_SAMPLING: i32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Png,
    Gif,
}

impl Format {
    /// Only a picture's name is accepted, so that a slip cannot overwrite data.
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
            Some("png" | "apng") => Ok(Self::Png),
            Some("gif") => Ok(Self::Gif),
            _ => Err(Error::Usage(format!("the picture {} must be named .png or .gif", path.display()))),
        }
    }

    /// Encodes `count` pictures of one size, which are drawn as they are needed. Several make an endless animation.
    pub fn encode(self, count: usize, per_second: f64, draw: impl Fn(usize) -> Result<Canvas>) -> Result<Vec<u8>> {
        let first = draw(0)?;
        let size = [first.width, first.height].map(|pixels| u16::try_from(pixels).map_err(unencodable));
        let [Ok(width), Ok(height)] = size else { return Err(Error::Usage("the picture is too large".into())) };
        let pictures = [Ok(first)].into_iter().chain((1..count).map(draw));
        let hundredths = (100.0 / per_second).round() as u16;
        let mut bytes = Vec::new();
        match self {
            Self::Png => {
                let mut encoder = png_encoder(&mut bytes, width.into(), height.into());
                if count > 1 {
                    encoder.set_animated(count as u32, 0).map_err(unencodable)?;
                    encoder.set_frame_delay(hundredths, 100).map_err(unencodable)?;
                }
                let mut writer = encoder.write_header().map_err(unencodable)?;
                for picture in pictures {
                    writer.write_image_data(picture?.pixels.as_flattened()).map_err(unencodable)?;
                }
                writer.finish().map_err(unencodable)?;
            }
            Self::Gif => {
                let mut encoder = gif::Encoder::new(&mut bytes, width, height, &[]).map_err(unencodable)?;
                encoder.set_repeat(gif::Repeat::Infinite).map_err(unencodable)?;
                for picture in pictures {
                    let frame =
                        gif::Frame::from_rgb_speed(width, height, picture?.pixels.as_flattened(), PALETTE_SAMPLING);
                    encoder.write_frame(&gif::Frame { delay: hundredths, ..frame }).map_err(unencodable)?;
                }
                encoder.into_inner().map_err(unencodable)?;
            }
        }
        Ok(bytes)
    }
}

/// A PNG that is larger than need be, but made in a millisecond or two.
pub(super) fn quick_png(canvas: &Canvas) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut encoder = png_encoder(&mut bytes, canvas.width as u32, canvas.height as u32);
    encoder.set_compression(png::Compression::Fastest);
    let mut writer = encoder.write_header().map_err(unencodable)?;
    writer.write_image_data(canvas.pixels.as_flattened()).and_then(|()| writer.finish()).map_err(unencodable)?;
    Ok(bytes)
}

fn png_encoder(bytes: &mut Vec<u8>, width: u32, height: u32) -> png::Encoder<'static, &mut Vec<u8>> {
    let mut encoder = png::Encoder::new(bytes, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder
}

fn unencodable(cause: impl std::fmt::Display) -> Error {
    Error::Failed(format!("cannot encode the picture: {cause}"))
}
