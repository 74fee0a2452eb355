//! Pictures and animations as the bytes of a file.

use std::path::Path;

use crate::canvas::Canvas;

/// GIF has 256 colours. Its palette is learnt from one pixel in this many.
const PALETTE_SAMPLING: i32 = 20;

#[derive(Debug, thiserror::Error)]
pub enum EncodingError {
    #[error("a picture of {0} by {1} pixels is too large")]
    TooLarge(usize, usize),
    #[error(transparent)]
    Png(#[from] png::EncodingError),
    #[error(transparent)]
    Gif(#[from] gif::EncodingError),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Png,
    /// Larger than need be, but made in a millisecond or two.
    QuickPng,
    Gif,
}

impl Format {
    /// The format that a file's name asks for.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "png" | "apng" => Some(Self::Png),
            "gif" => Some(Self::Gif),
            _ => None,
        }
    }

    /// One picture.
    pub fn encode(self, picture: &Canvas) -> Result<Vec<u8>, EncodingError> {
        let mut bytes = Vec::new();
        Animation::start(self, &mut bytes, picture, 1, 1.0)?.finish()?;
        Ok(bytes)
    }
}

/// Pictures of one size, shown one after another without end.
pub struct Animation<'a>(Encoder<'a>);

enum Encoder<'a> {
    Png(png::Writer<&'a mut Vec<u8>>),
    Gif { encoder: gif::Encoder<&'a mut Vec<u8>>, size: [u16; 2], hundredths: u16 },
}

impl<'a> Animation<'a> {
    /// Writes the `first` of `count` pictures.
    pub fn start(
        format: Format,
        bytes: &'a mut Vec<u8>,
        first: &Canvas,
        count: usize,
        per_second: f64,
    ) -> Result<Self, EncodingError> {
        let [Ok(width), Ok(height)] = [first.width, first.height].map(u16::try_from) else {
            return Err(EncodingError::TooLarge(first.width, first.height));
        };
        let hundredths = (100.0 / per_second).round() as u16;
        let mut animation = Self(if format == Format::Gif {
            let mut encoder = gif::Encoder::new(bytes, width, height, &[])?;
            encoder.set_repeat(gif::Repeat::Infinite)?;
            Encoder::Gif { encoder, size: [width, height], hundredths }
        } else {
            let mut encoder = png::Encoder::new(bytes, width.into(), height.into());
            encoder.set_color(png::ColorType::Rgb);
            if format == Format::QuickPng {
                encoder.set_compression(png::Compression::Fastest);
            }
            if count > 1 {
                encoder.set_animated(count as u32, 0)?;
                encoder.set_frame_delay(hundredths, 100)?;
            }
            Encoder::Png(encoder.write_header()?)
        });
        animation.add(first)?;
        Ok(animation)
    }

    pub fn add(&mut self, picture: &Canvas) -> Result<(), EncodingError> {
        let pixels = picture.pixels.as_flattened();
        match &mut self.0 {
            Encoder::Png(writer) => writer.write_image_data(pixels)?,
            Encoder::Gif { encoder, size: [width, height], hundredths } => {
                let frame = gif::Frame::from_rgb_speed(*width, *height, pixels, PALETTE_SAMPLING);
                encoder.write_frame(&gif::Frame { delay: *hundredths, ..frame })?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<(), EncodingError> {
        match self.0 {
            Encoder::Png(writer) => writer.finish()?,
            Encoder::Gif { encoder, .. } => drop(encoder.into_inner()?),
        }
        Ok(())
    }
}
