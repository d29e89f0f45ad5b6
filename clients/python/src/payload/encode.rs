//! Plain Python values to MessagePack.

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyByteArray, PyBytes, PyComplex, PyDict, PyFloat, PyInt, PyList, PyMemoryView, PyString, PyTuple,
};
use rmp::encode::{self as write, ByteBuf};
use tagline_protocol::native::Complex;

use super::{MAX_DEPTH, with_bytes};
use crate::errors::PayloadError;

/// A few lists that share their items can stand for more bytes than any machine has.
const MAX_SIZE: usize = 1 << 30;

pub fn encode(value: &Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
    let mut out = ByteBuf::with_capacity(64);
    append(value, 0, &mut out)?;
    Ok(out.into_vec())
}

fn append(value: &Bound<'_, PyAny>, depth: usize, out: &mut ByteBuf) -> PyResult<()> {
    if depth > MAX_DEPTH {
        return Err(PayloadError::new_err(format!("the value contains itself, or is nested over {MAX_DEPTH} deep")));
    }
    if let Ok(number) = value.cast::<PyFloat>() {
        _ = write::write_f64(out, number.value());
    } else if value.is_none() {
        _ = write::write_nil(out);
    } else if let Ok(switch) = value.cast::<PyBool>() {
        _ = write::write_bool(out, switch.is_true());
    } else if value.is_instance_of::<PyInt>() {
        if let Ok(number) = value.extract() {
            _ = write::write_sint(out, number);
        } else if let Ok(number) = value.extract() {
            _ = write::write_uint(out, number);
        } else {
            return Err(PayloadError::new_err("an integer must be from -2**63 to 2**64 - 1"));
        }
    } else if let Ok(text) = value.cast::<PyString>() {
        let text = text.to_str()?;
        check_room(out, text.len())?;
        _ = write::write_str(out, text);
    } else if let Ok(number) = value.cast::<PyComplex>() {
        _ = rmp_serde::encode::write(out.as_mut_vec(), &Complex { re: number.real(), im: number.imag() });
    } else if let Ok(list) = value.cast::<PyList>() {
        // Copies of containers keep their lengths, whatever an item's `tolist` does.
        append_items(&list.to_tuple(), depth, out)?;
    } else if let Ok(tuple) = value.cast::<PyTuple>() {
        append_items(tuple, depth, out)?;
    } else if let Ok(dict) = value.cast::<PyDict>() {
        let dict = dict.copy()?;
        _ = write::write_map_len(out, check_room(out, dict.len())?);
        for (key, item) in dict {
            append(&key, depth + 1, out)?;
            append(&item, depth + 1, out)?;
        }
    } else if value.is_instance_of::<PyBytes>()
        || value.is_instance_of::<PyByteArray>()
        || value.is_instance_of::<PyMemoryView>()
    {
        with_bytes(value, |bytes| {
            check_room(out, bytes.len())?;
            _ = write::write_bin(out, bytes);
            PyResult::Ok(())
        })??;
    } else {
        append(&as_plain(value)?, depth + 1, out)?;
    }
    Ok(())
}

fn append_items(items: &Bound<'_, PyTuple>, depth: usize, out: &mut ByteBuf) -> PyResult<()> {
    _ = write::write_array_len(out, check_room(out, items.len())?);
    items.iter_borrowed().try_for_each(|item| append(&item, depth + 1, out))
}

/// Arrays and NumPy's scalars, as the lists and numbers that they hold.
fn as_plain<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    if let Ok(view) = PyMemoryView::from(value)
        && let Some(to_list) = value.getattr_opt(intern!(value.py(), "tolist"))?
        && let plain = to_list.call0()?
        && !plain.get_type().is(value.get_type())
        // NumPy's dates and durations pose as arrays of bytes, and would become integers with no unit.
        && plain.is_instance_of::<PyList>() == view.getattr(intern!(value.py(), "ndim"))?.is_truthy()?
    {
        return Ok(plain);
    }
    Err(PyTypeError::new_err(format!(
        "cannot send a value of type {}; use None, bool, int, float, complex, str, bytes, list, tuple, dict or an array",
        value.get_type().fully_qualified_name()?
    )))
}

/// Passes a length on, if that many more bytes fit.
fn check_room(out: &ByteBuf, length: usize) -> PyResult<u32> {
    if out.as_slice().len() + length > MAX_SIZE {
        return Err(PayloadError::new_err(format!("the value is over the limit of {} GiB", MAX_SIZE >> 30)));
    }
    Ok(length as u32)
}
