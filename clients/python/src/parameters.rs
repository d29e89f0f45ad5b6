//! A federate's parameters, which hold only what a deployment file and JSON can both carry.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};
use serde_json::{Map, Number, Value};

use crate::errors::ConfigError;
use crate::payload;

/// The error names the federate and the key.
pub fn to_json(federate: &str, parameters: &Bound<'_, PyDict>) -> PyResult<Map<String, Value>> {
    let py = parameters.py();
    let mut table = Map::new();
    for (key, value) in parameters.copy()? {
        let convert = || {
            // Arrays and tuples become lists, and the depth is checked.
            let plain = payload::decode(py, &payload::encode(&value)?).map_err(PyValueError::new_err)?;
            PyResult::Ok((name(&key)?, json(&plain)?))
        };
        match convert() {
            Ok((key, value)) => table.insert(key, value),
            Err(error) => {
                let problem = error.value(py);
                return Err(ConfigError::new_err(format!("federate {federate:?}, parameter {key:?}: {problem}")));
            }
        };
    }
    Ok(table)
}

/// Raises `ConfigError` unless a federate can be given these parameters.
#[pyfunction]
pub fn check_parameters(federate: &str, parameters: &Bound<'_, PyDict>) -> PyResult<()> {
    to_json(federate, parameters).map(drop)
}

fn json(plain: &Bound<'_, PyAny>) -> PyResult<Value> {
    if plain.is_none() {
        Ok(Value::Null)
    } else if let Ok(switch) = plain.cast::<PyBool>() {
        Ok(switch.is_true().into())
    } else if plain.is_instance_of::<PyInt>() {
        let number = plain.extract::<i64>();
        number.map(Value::from).map_err(|_| PyValueError::new_err("an integer must be from -2**63 to 2**63 - 1"))
    } else if let Ok(number) = plain.cast::<PyFloat>() {
        let finite = Number::from_f64(number.value());
        finite.map(Value::from).ok_or_else(|| PyValueError::new_err(format!("JSON cannot carry {number}")))
    } else if let Ok(text) = plain.cast::<PyString>() {
        Ok(text.to_str()?.into())
    } else if let Ok(list) = plain.cast::<PyList>() {
        list.iter().map(|item| json(&item)).collect()
    } else if let Ok(dict) = plain.cast::<PyDict>() {
        dict.iter().map(|(key, item)| Ok((name(&key)?, json(&item)?))).collect()
    } else {
        Err(PyValueError::new_err(format!("JSON cannot carry a value of type {}", plain.get_type().name()?)))
    }
}

fn name(key: &Bound<'_, PyAny>) -> PyResult<String> {
    key.extract().map_err(|_| PyValueError::new_err(format!("a key must be text, and {key:?} is not")))
}
