//! Reading named arrays and attributes.

use std::io::Read as _;
use std::ops::Range;
use std::path::{Path, PathBuf};

use hdf5::types::TypeDescriptor;
use ndarray::{ArrayD, IxDyn};

use super::{Number, heap, location, selection, sys};
use crate::error::{Error, InFile, Result};

/// An HDF5 file open for reading. Objects are named by their path, such as `"boxes/level"`; the root is `"/"`.
pub struct Reader {
    pub(super) file: hdf5::File,
    path: PathBuf,
}

impl Reader {
    /// Opens a file without locking it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let refusal = |cause| Error::Read { path: path.into(), cause };
        // A pipe would make HDF5 wait for ever.
        if path.exists() && !path.is_file() {
            return Err(refusal(if path.is_dir() { "it is a folder" } else { "it is not a regular file" }.into()));
        }
        let file = sys::open(path).reading(path).map_err(|error| {
            let mut start = Vec::new();
            _ = std::fs::File::open(path).and_then(|file| file.take(16).read_to_end(&mut start));
            sim_formats::unread_format(&start).map_or(error, refusal)
        });
        Ok(Self { file: file?, path: path.into() })
    }

    /// The path that the file was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether there is a dataset or group of this name.
    pub fn contains(&self, name: &str) -> bool {
        self.file.link_exists(name)
    }

    /// The names of the datasets directly in a group, sorted.
    pub fn datasets(&self, group: &str) -> Result<Vec<String>> {
        self.members(group, hdf5::LocationType::Dataset)
    }

    /// The names of the groups directly in a group, sorted.
    pub fn groups(&self, group: &str) -> Result<Vec<String>> {
        self.members(group, hdf5::LocationType::Group)
    }

    /// A dataset's size along each axis, slowest first.
    pub fn shape(&self, name: &str) -> Result<Vec<usize>> {
        self.dataset(name)?.get_shape().reading(&self.path)
    }

    /// A whole dataset.
    pub fn read<T: Number>(&self, name: &str) -> Result<ArrayD<T>> {
        let dataset = self.whole_dataset::<T>(name)?;
        dataset.read_dyn().reading(&self.path).map_err(|error| self.explained(error, name, &dataset))
    }

    /// A whole dataset's values, the last axis varying fastest.
    pub fn values<T: Number>(&self, name: &str) -> Result<Vec<T>> {
        let dataset = self.whole_dataset::<T>(name)?;
        dataset.read_raw().reading(&self.path).map_err(|error| self.explained(error, name, &dataset))
    }

    /// The values within one index range for each of a dataset's axes, the last varying fastest.
    pub fn slice<T: Number>(&self, name: &str, ranges: &[Range<usize>]) -> Result<Vec<T>> {
        let dataset = self.numeric_dataset(name)?;
        let shape = dataset.shape();
        if ranges.len() != shape.len() || ranges.iter().zip(&shape).any(|(range, &size)| range.end > size) {
            return Err(self.problem(format!("`{name}` has the shape {shape:?}, which does not hold {ranges:?}")));
        }
        let values = dataset.read_slice::<T, _, IxDyn>(selection(ranges)).reading(&self.path);
        Ok(values.map_err(|error| self.explained(error, name, &dataset))?.into_raw_vec_and_offset().0)
    }

    /// Whether a group or dataset has this attribute.
    pub fn has_attribute(&self, object: &str, name: &str) -> bool {
        self.find_attribute(object, name).is_ok()
    }

    /// An attribute that is one number.
    pub fn number<T: Number>(&self, object: &str, name: &str) -> Result<T> {
        self.only(self.numbers(object, name)?, name)
    }

    /// An attribute's numbers.
    pub fn numbers<T: Number>(&self, object: &str, name: &str) -> Result<Vec<T>> {
        self.find_attribute(object, name)?.read_raw().reading(&self.path)
    }

    /// An attribute that is one string.
    pub fn text(&self, object: &str, name: &str) -> Result<String> {
        self.only(self.texts(object, name)?, name)
    }

    /// An attribute's strings.
    pub fn texts(&self, object: &str, name: &str) -> Result<Vec<String>> {
        use TypeDescriptor::{FixedAscii, FixedUnicode, VarLenAscii, VarLenUnicode};
        let attribute = self.find_attribute(object, name)?;
        let texts = match attribute.dtype().and_then(|datatype| datatype.to_descriptor()) {
            Ok(VarLenAscii | VarLenUnicode) => heap::elements(&self.file, &attribute, 1),
            Ok(FixedAscii(_) | FixedUnicode(_)) => sys::fixed_elements(&attribute),
            _ => return Err(self.problem(format!("the attribute `{name}` is not text"))),
        };
        let text = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned();
        Ok(texts.reading(&self.path)?.iter().map(text).collect())
    }

    /// As [`texts`](Self::texts), for a list that is left out when it is empty.
    pub(crate) fn list(&self, object: &str, name: &str) -> Result<Vec<String>> {
        // Looking for one attribute cannot tell that it is damaged from that it is absent.
        let names = location(&self.file, object).and_then(|object| object.attr_names()).reading(&self.path)?;
        if names.iter().any(|known| known == name) { self.texts(object, name) } else { Ok(Vec::new()) }
    }

    pub(crate) fn problem(&self, problem: impl Into<String>) -> Error {
        Error::content(&self.path, problem)
    }

    fn only<T>(&self, values: Vec<T>, name: &str) -> Result<T> {
        let only = <[T; 1]>::try_from(values).map(|[value]| value);
        only.map_err(|values| self.problem(format!("the attribute `{name}` has {} values, not one", values.len())))
    }

    fn members(&self, group: &str, kind: hdf5::LocationType) -> Result<Vec<String>> {
        let group = self.file.group(group).map_err(|_| self.problem(format!("there is no group `{group}`")))?;
        let mut names = group.member_names().reading(&self.path)?;
        names.retain(|name| group.loc_type_by_name(name).is_ok_and(|found| found == kind));
        names.sort();
        Ok(names)
    }

    fn dataset(&self, name: &str) -> Result<hdf5::Dataset> {
        if self.contains(name) {
            return self.file.dataset(name).reading(&self.path);
        }
        let group = name.rsplit_once('/').map_or("/", |(group, _)| group);
        let others = self.datasets(group).unwrap_or_default().join(", ");
        let others = if others.is_empty() { others } else { format!("; there are {others}") };
        Err(self.problem(format!("there is no dataset `{name}`{others}")))
    }

    /// A dataset for which there is memory, since its shape may claim any size.
    fn whole_dataset<T>(&self, name: &str) -> Result<hdf5::Dataset> {
        let dataset = self.numeric_dataset(name)?;
        let shape = dataset.get_shape().reading(&self.path)?;
        let count = shape.iter().try_fold(1_usize, |count, &size| count.checked_mul(size));
        let fits = count.is_some_and(|count| Vec::<T>::new().try_reserve_exact(count).is_ok());
        if fits {
            Ok(dataset)
        } else {
            Err(self.problem(format!("`{name}` has the shape {shape:?}, for which there is no memory")))
        }
    }

    pub(super) fn numeric_dataset(&self, name: &str) -> Result<hdf5::Dataset> {
        let dataset = self.dataset(name)?;
        let datatype = dataset.dtype().reading(&self.path)?;
        if datatype.conv_to::<f64>().is_some() {
            return Ok(dataset);
        }
        let kind = datatype.to_descriptor().as_ref().map_or("of another type".into(), TypeDescriptor::to_string);
        Err(self.problem(format!("`{name}` must hold real numbers, but its values are {kind}")))
    }

    pub(super) fn find_attribute(&self, object: &str, name: &str) -> Result<hdf5::Attribute> {
        let attribute = location(&self.file, object).and_then(|object| object.attr(name));
        attribute.map_err(|_| self.problem(format!("`{object}` has no attribute `{name}`")))
    }
}
