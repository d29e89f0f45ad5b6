//! Bytes that pass through Python's buffer protocol, in either direction, without a copy.

use std::ffi::c_int;

use bytes::Bytes;
use pyo3::buffer::PyUntypedBuffer;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMemoryView, PyString};
use pyo3::{ffi, intern};

/// Lends `read` the bytes of any buffer, in C order. `read` must not run Python code or release the GIL.
pub fn with_bytes<T>(data: &Bound<'_, PyAny>, read: impl FnOnce(&[u8]) -> T) -> PyResult<T> {
    if let Ok(bytes) = data.cast::<PyBytes>() {
        return Ok(read(bytes.as_bytes()));
    }
    let py = data.py();
    let view = PyMemoryView::from(data)?;
    // Every second part of a format is the name of a field.
    let format = view.getattr(intern!(py, "format"))?.cast_into::<PyString>()?;
    if format.to_str()?.split(':').step_by(2).any(|codes| codes.contains('O')) {
        return Err(PyTypeError::new_err("an array of Python objects holds only their addresses; use send()"));
    }
    match PyUntypedBuffer::get(&view) {
        Ok(buffer) if buffer.is_c_contiguous() && buffer.len_bytes() > 0 => {
            // SAFETY: the exporter keeps these contiguous bytes in place until `buffer` is dropped.
            Ok(read(unsafe { std::slice::from_raw_parts(buffer.buf_ptr().cast(), buffer.len_bytes()) }))
        }
        _ => Ok(read(view.call_method0(intern!(py, "tobytes"))?.cast::<PyBytes>()?.as_bytes())),
    }
}

pub fn view(py: Python<'_>, bytes: Bytes) -> PyResult<Bound<'_, PyMemoryView>> {
    PyMemoryView::from(Bound::new(py, Received(bytes))?.as_any())
}

/// Keeps a payload alive for as long as any view of it.
#[pyclass(frozen, module = "tagline")]
struct Received(Bytes);

#[pymethods]
impl Received {
    unsafe fn __getbuffer__(this: Bound<'_, Self>, view: *mut ffi::Py_buffer, flags: c_int) -> PyResult<()> {
        const READ_ONLY: c_int = 1;
        let bytes = &this.get().0;
        let (start, length) = (bytes.as_ptr().cast_mut().cast(), bytes.len() as isize);
        // SAFETY: Python passes a valid `view`, which then holds a reference to `this`, whose bytes never change.
        match unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, length, READ_ONLY, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}
