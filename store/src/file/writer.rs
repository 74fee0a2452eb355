//! Writing named arrays and attributes.

use std::path::Path;

use hdf5::types::{VarLenArray, VarLenUnicode};
use ndarray::{ArrayView, Dimension, IxDyn};

use super::{Draft, Number, location, sys};
use crate::error::{Error, InFile, Result};

/// A new HDF5 file. It takes its name, replacing any file there, only in [`finish`](Self::finish).
///
/// Objects are named by their path, such as `"boxes/level"`; the root is `"/"`. Groups are created as needed.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("start.h5");
/// let file = sim_store::Writer::create(&path)?;
/// file.write("depth", &[2, 3], &[1.0, 1.0, 0.5, 1.0, 1.0, 0.5])?;
/// file.set_number("depth", "gravity", 9.81)?;
/// file.finish()?;
///
/// assert_eq!(sim_store::Reader::open(&path)?.read::<f32>("depth")?[[1, 2]], 0.5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Writer {
    // Declared before the draft, so that the file is closed before an unfinished draft is removed.
    file: hdf5::File,
    draft: Draft,
}

impl Writer {
    /// Starts a file.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::reserving(path.as_ref(), 0)
    }

    /// Writes a dataset of `shape`, slowest axis first.
    pub fn write<T: Number>(&self, name: &str, shape: &[usize], values: &[T]) -> Result<()> {
        let array = ArrayView::from_shape(IxDyn(shape), values).ok().filter(|array| array.len() == values.len());
        let mismatch = || format!("{} values do not fill `{name}` of the shape {shape:?}", values.len());
        self.write_array(name, array.ok_or_else(|| Error::content(&self.draft.target, mismatch()))?)
    }

    /// Writes an array, in any memory order, as a dataset.
    pub fn write_array<T: Number, D: Dimension>(&self, name: &str, array: ArrayView<T, D>) -> Result<()> {
        let array = array.as_standard_layout();
        self.edit(|file| {
            let dataset = file.new_dataset::<T>().shape(array.shape()).create(name)?;
            if array.is_empty() { Ok(()) } else { dataset.write(array.view()) }
        })
    }

    /// Gives an object an attribute that is one number.
    pub fn set_number<T: Number>(&self, object: &str, name: &str, value: T) -> Result<()> {
        self.annotate(object, |object| object.new_attr::<T>().create(name)?.write_scalar(&value))
    }

    /// Gives an object an attribute that is a list of numbers.
    pub fn set_numbers<T: Number>(&self, object: &str, name: &str, values: &[T]) -> Result<()> {
        self.annotate(object, |object| object.new_attr_builder().with_data(values).create(name).map(drop))
    }

    /// Gives an object an attribute that is a string.
    pub fn set_text(&self, object: &str, name: &str, text: &str) -> Result<()> {
        self.annotate(object, |object| object.new_attr::<VarLenUnicode>().create(name)?.write_scalar(&unicode(text)?))
    }

    /// Closes the file, waits until it is on the disk, and gives it its name.
    pub fn finish(self) -> Result<()> {
        self.close()?.publish()
    }

    /// Closes the file and gives it its name at once. For the next seconds a power cut could damage it.
    #[doc(hidden)]
    pub fn finish_without_waiting(self) -> Result<()> {
        self.close()?.rename()
    }

    /// Starts a file whose first `bytes` HDF5 leaves alone.
    pub(crate) fn reserving(path: &Path, bytes: u64) -> Result<Self> {
        let draft = Draft::of(path);
        Ok(Self { file: sys::create(&draft.path, bytes).writing(path)?, draft })
    }

    pub(crate) fn flush_meanwhile(&mut self) -> Result<()> {
        self.draft.flush_meanwhile()
    }

    pub(crate) fn close(self) -> Result<Draft> {
        self.file.flush().and_then(|()| self.file.close()).writing(&self.draft.target)?;
        Ok(self.draft)
    }

    pub(crate) fn edit<T>(&self, edit: impl FnOnce(&hdf5::File) -> hdf5::Result<T>) -> Result<T> {
        edit(&self.file).writing(&self.draft.target)
    }

    /// Writes a list of strings. An empty one is left out, since not every reader copes with it.
    pub(crate) fn set_list(&self, object: &str, name: &str, texts: &[String]) -> Result<()> {
        if texts.is_empty() {
            return Ok(());
        }
        self.annotate(object, |object| {
            let texts = texts.iter().map(|text| unicode(text)).collect::<hdf5::Result<Vec<_>>>()?;
            object.new_attr_builder().with_data(&texts).create(name).map(drop)
        })
    }

    pub(crate) fn set_keyword(&self, object: &str, name: &str, word: &str) -> Result<()> {
        self.annotate(object, |object| sys::write_keyword(object, name, word, false))
    }

    /// Writes a dimension scale, which xarray shows as a named coordinate.
    pub(crate) fn write_scale<T: Number>(&self, name: &str, values: &[T]) -> Result<()> {
        self.write(name, &[values.len()], values)?;
        self.annotate(name, |scale| {
            sys::write_keyword(scale, "CLASS", "DIMENSION_SCALE", true)?;
            sys::write_keyword(scale, "NAME", name.rsplit('/').next().unwrap_or(name), true)
        })
    }

    /// Names the scale of each of a dataset's axes.
    pub(crate) fn attach_scales(&self, name: &str, scales: &[&str]) -> Result<()> {
        self.annotate(name, |dataset| {
            let list = |scale| Ok(VarLenArray::from_slice(&[self.file.reference::<hdf5::ObjectReference1>(scale)?]));
            let lists = scales.iter().copied().map(list).collect::<hdf5::Result<Vec<_>>>()?;
            dataset.new_attr_builder().with_data(&lists).create("DIMENSION_LIST").map(drop)
        })
    }

    fn annotate(&self, object: &str, annotate: impl FnOnce(&hdf5::Location) -> hdf5::Result<()>) -> Result<()> {
        self.edit(|file| {
            if !file.link_exists(object) {
                file.create_group(object)?;
            }
            annotate(&location(file, object)?)
        })
    }
}

fn unicode(text: &str) -> hdf5::Result<VarLenUnicode> {
    text.parse().map_err(|_| "an attribute's text holds a zero byte".into())
}
