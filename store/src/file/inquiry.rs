//! What a dataset that another program wrote says about itself.

use std::path::Path;

use hdf5::types::{TypeDescriptor, VarLenArray};
use hdf5::{ObjectReference1, ReferencedObject};

use super::{Reader, heap, sys};
use crate::error::{Error, InFile, Result};

/// The numbers under which The HDF Group has registered the usual filters.
const FILTERS: [(i32, &str); 9] = [
    (4, "szip"),
    (307, "bzip2"),
    (32000, "lzf"),
    (32001, "blosc"),
    (32004, "lz4"),
    (32008, "bitshuffle"),
    (32013, "zfp"),
    (32015, "zstd"),
    (32026, "blosc2"),
];

impl Reader {
    /// How a dataset of real numbers stores them.
    pub(crate) fn value_type(&self, name: &str) -> Result<Option<TypeDescriptor>> {
        Ok(self.numeric_dataset(name)?.dtype().and_then(|datatype| datatype.to_descriptor()).ok())
    }

    pub(crate) fn attribute_type(&self, object: &str, name: &str) -> Option<TypeDescriptor> {
        self.find_attribute(object, name).ok()?.dtype().ok()?.to_descriptor().ok()
    }

    /// For each axis of a dataset, the path of its first dimension scale. It is empty if no axis has one.
    pub(crate) fn scales(&self, name: &str) -> Result<Vec<Option<String>>> {
        let Ok(attribute) = self.find_attribute(name, "DIMENSION_LIST") else { return Ok(Vec::new()) };
        heap::elements(&self.file, &attribute, size_of::<u64>()).reading(self.path())?;
        let lists = attribute.read_raw::<VarLenArray<ObjectReference1>>().reading(self.path())?;
        let path = |list: &VarLenArray<ObjectReference1>| match self.file.dereference(list.first()?) {
            Ok(ReferencedObject::Dataset(scale)) => Some(scale.name()).filter(|name| !name.is_empty()),
            _ => None,
        };
        Ok(lists.iter().map(path).collect())
    }

    /// Refuses a virtual dataset whose source is missing, which HDF5 would read as its fill value.
    pub(crate) fn check_sources(&self, name: &str) -> Result<()> {
        let folder = self.path().parent().unwrap_or(Path::new(""));
        for (file, dataset) in sys::virtual_sources(&self.numeric_dataset(name)?).reading(self.path())? {
            let (file, dataset) = (file.replace("%%", "%"), dataset.replace("%%", "%"));
            // HDF5 looks in these places.
            let beside = folder.join(Path::new(&file).file_name().unwrap_or_default());
            let places =
                if file == "." { vec![self.path().into()] } else { vec![folder.join(&file), (&file).into(), beside] };
            if !places.iter().any(|place| Reader::open(place).is_ok_and(|source| source.contains(&dataset))) {
                return Err(self.problem(format!(
                    "`{name}` is a virtual dataset, and its source `{dataset}` in {file} is missing"
                )));
            }
        }
        Ok(())
    }

    /// The error of a failed read, or the filter that is the cause of it.
    pub(super) fn explained(&self, error: Error, name: &str, dataset: &hdf5::Dataset) -> Error {
        let Some(number) = sys::missing_filter(dataset) else { return error };
        let known = FILTERS.iter().find(|(known, _)| *known == number);
        let filter = known.map_or(format!("the HDF5 filter {number}"), |(_, name)| (*name).into());
        self.problem(format!(
            "`{name}` is compressed with {filter}, which sim does not read; save it with gzip or without compression, \
             as h5py's `compression=\"gzip\"` or `h5repack -f GZIP=4` does"
        ))
    }
}
