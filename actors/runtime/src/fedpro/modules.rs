//! Reads the FOM modules of a call. That can take long, so it must not run on a thread that serves federates.

use std::path::Path;
use std::sync::Arc;

use tagline_fom::{Module, ObjectModel, Reader, Source};
use tagline_protocol::fedpro::FomModule;
use tagline_protocol::hla::ieee::Exception;

/// Reads the modules that a join adds. One that is given by URL is read from `folder` alone.
pub fn read_modules(modules: &[FomModule], folder: Option<&Path>) -> Result<Vec<Arc<Module>>, Exception> {
    let mut reader = Reader::new(folder);
    modules.iter().map(|module| Ok(Arc::new(reader.read(source(module))?))).collect()
}

/// The object model of a new execution.
pub fn load_model(
    modules: &[FomModule],
    mim: Option<&FomModule>,
    folder: Option<&Path>,
) -> Result<ObjectModel, Exception> {
    let base = match mim {
        Some(mim) => Reader::new(folder)
            .read(source(mim))
            .and_then(|mim| ObjectModel::with_mim(&mim))
            .map_err(tagline_fom::Error::into_mim_exception)?,
        None => ObjectModel::standard(),
    };
    Ok(base.merged(&read_modules(modules, folder)?)?)
}

fn source(module: &FomModule) -> Source<'_> {
    match module {
        FomModule::File(name, content) => Source::File { name, content },
        FomModule::Compressed(archive) => Source::Zip(archive),
        FomModule::Url(url) => Source::Url(url),
    }
}
