//! The largest input that is accepted.

/// The bytes of one module's XML, and of a zip archive that holds one.
pub const MODULE_BYTES: usize = 32 << 20;
/// The bytes of XML in one list of modules.
pub const LIST_BYTES: usize = 64 << 20;
/// The modules in one list, and the names of modules in one model.
pub const MODULES: usize = 1_000;
/// How deeply XML elements nest, and so classes too.
pub const DEPTH: usize = 64;
/// The bytes of a name.
pub const NAME_BYTES: usize = 1_024;
/// The entries of each kind in a model: object classes, attributes, interaction classes, parameters, directed
/// interactions, dimensions, transportation types and update rates.
pub const ENTRIES: usize = 100_000;
