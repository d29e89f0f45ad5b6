//! Reads the FOM modules of a call. That can take long, so it must not run on a thread that serves federates.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tagline_fom::limits::MODULE_BYTES;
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

/// The object model of modules that are files on this host.
pub fn load_files(paths: &[PathBuf]) -> Result<ObjectModel, String> {
    let mut modules = Vec::new();
    for path in paths {
        let mut content = Vec::new();
        // One byte past the limit is enough for the module to be refused.
        let read = File::open(path).and_then(|file| file.take(MODULE_BYTES as u64 + 1).read_to_end(&mut content));
        read.map_err(|error| format!("cannot read the FOM module {}: {error}", path.display()))?;
        let name = path.file_name().unwrap_or_default().display().to_string();
        modules.push(FomModule::File(name, content.into()));
    }
    load_model(&modules, None, None).map_err(|exception| exception.message)
}

fn source(module: &FomModule) -> Source<'_> {
    match module {
        FomModule::File(name, content) => Source::File { name, content },
        FomModule::Compressed(archive) => Source::Zip(archive),
        FomModule::Url(url) => Source::Url(url),
    }
}
