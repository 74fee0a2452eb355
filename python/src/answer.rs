//! What crosses between Python and a worker's threads: arrays, results and failures.

use ndarray::ArrayD;
use pyo3::IntoPyObjectExt;
use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use sim::Fault;

/// A result that needs no interpreter until it is handed over.
pub enum Answer {
    Nothing,
    Flag(bool),
    Count(u64),
    Number(f64),
    Text(String),
    Floats(ArrayD<f64>),
    Integers(ArrayD<i64>),
    List(Vec<Answer>),
    Table(Vec<(String, Answer)>),
}

impl Answer {
    pub fn table<Name: Into<String>>(entries: impl IntoIterator<Item = (Name, Answer)>) -> Self {
        Self::Table(entries.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    pub fn numbers(entries: impl IntoIterator<Item = (String, f64)>) -> Self {
        Self::table(entries.into_iter().map(|(name, value)| (name, Self::Number(value))))
    }

    pub fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        match self {
            Self::Nothing => Ok(py.None().into_bound(py)),
            Self::Flag(flag) => flag.into_bound_py_any(py),
            Self::Count(count) => count.into_bound_py_any(py),
            Self::Number(number) => number.into_bound_py_any(py),
            Self::Text(text) => text.into_bound_py_any(py),
            Self::Floats(values) => to_numpy(py, &values, "float64"),
            Self::Integers(values) => to_numpy(py, &values, "int64"),
            Self::List(items) => {
                let items = items.into_iter().map(|item| item.into_python(py)).collect::<PyResult<Vec<_>>>()?;
                Ok(PyList::new(py, items)?.into_any())
            }
            Self::Table(entries) => {
                let table = PyDict::new(py);
                entries.into_iter().try_for_each(|(name, value)| table.set_item(name, value.into_python(py)?))?;
                Ok(table.into_any())
            }
        }
    }
}

fn to_numpy<'py, T: Element>(py: Python<'py>, values: &ArrayD<T>, dtype: &str) -> PyResult<Bound<'py, PyAny>> {
    let array = py.import("numpy")?.call_method1("empty", (values.shape(), dtype))?;
    let (flat, values) = (array.call_method0("ravel")?, values.as_standard_layout());
    PyBuffer::get(&flat)?.copy_from_slice(py, values.as_slice().expect("the layout is standard"))?;
    Ok(array)
}

/// A copy of a NumPy array of float64, so that Python may change its own meanwhile.
pub fn from_numpy(array: &Bound<'_, PyAny>) -> PyResult<ArrayD<f64>> {
    let shape: Vec<usize> = array.getattr("shape")?.extract()?;
    let (buffer, mut values) = (PyBuffer::get(&array.call_method0("ravel")?)?, Vec::new());
    values.try_reserve_exact(buffer.item_count()).map_err(|error| PyMemoryError::new_err(error.to_string()))?;
    values.resize(buffer.item_count(), 0.0);
    buffer.copy_to_slice(array.py(), &mut values)?;
    ArrayD::from_shape_vec(shape, values).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// Why a task has no answer.
pub struct Failure {
    /// Whether it is the caller's mistake, as against work that was begun and failed.
    is_refusal: bool,
    message: String,
    fault: Option<Fault>,
}

impl Failure {
    pub fn refusal(message: impl Into<String>) -> Self {
        Self { is_refusal: true, message: message.into(), fault: None }
    }

    pub fn breakdown(message: impl Into<String>) -> Self {
        Self { is_refusal: false, message: message.into(), fault: None }
    }

    pub fn with_fault(self, fault: Option<&Fault>) -> Self {
        Self { fault: self.fault.or(fault.cloned()), ..self }
    }

    pub fn into_python(self, py: Python<'_>) -> PyErr {
        let exception = || {
            let class = py.import("sim._errors")?.getattr(if self.is_refusal { "ConfigError" } else { "RunError" })?;
            match self.fault.filter(|_| !self.is_refusal) {
                Some(fault) => class.call1((self.message, fault.field(), &fault.cell, fault.step, fault.time)),
                None => class.call1((self.message,)),
            }
        };
        exception().map_or_else(|error| error, PyErr::from_value)
    }
}

impl<E: Into<sim::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        Self { is_refusal: error.exit_status() == 2, message: error.message(), fault: error.fault().cloned() }
    }
}
