//! Reading modules in the three forms that federates send them in.

mod document;
mod omt;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use zip::ZipArchive;

use crate::error::Place;
use crate::{Error, ErrorKind, Module, limits};

/// A module as a federate sends it.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// An XML file, in the encoding that its header gives.
    File {
        /// The file's name.
        name: &'a str,
        /// The file's bytes.
        content: &'a [u8],
    },
    /// A zip archive that holds one XML file.
    Zip(&'a [u8]),
    /// A URL or a path. Only its file name counts: that file is read from the reader's folder, and nothing is fetched.
    Url(&'a str),
}

/// Reads one list of modules, and keeps the list within the [`limits`].
#[derive(Debug)]
pub struct Reader {
    folder: Option<PathBuf>,
    modules: usize,
    bytes: usize,
    /// The URL that each file of the folder has stood for.
    urls: BTreeMap<String, String>,
}

impl Reader {
    /// A reader that looks in `folder` for the modules that are given by URL.
    pub fn new(folder: Option<&Path>) -> Self {
        Self { folder: folder.map(Path::to_owned), modules: 0, bytes: 0, urls: BTreeMap::new() }
    }

    /// Reads the next module of the list.
    pub fn read(&mut self, source: Source) -> Result<Module, Error> {
        match source {
            Source::File { name, content } => self.parse(name, content),
            Source::Zip(archive) => {
                let (name, content) = unzip(archive)?;
                self.parse(&name, &content)
            }
            Source::Url(url) => {
                let content = self.load(url)?;
                self.parse(url, &content)
            }
        }
    }

    fn parse(&mut self, name: &str, content: &[u8]) -> Result<Module, Error> {
        let place = place_of(name)?;
        self.modules += 1;
        self.bytes += content.len();
        check_size(place, content.len())?;
        if self.modules > limits::MODULES || self.bytes > limits::LIST_BYTES {
            let (modules, mebibytes) = (limits::MODULES, limits::LIST_BYTES >> 20);
            let cause = format!("the list has more than {modules} modules or {mebibytes} MiB");
            return Err(place.error(ErrorKind::BadXml, cause));
        }
        omt::read(name, &document::decode(name, content)?)
    }

    fn load(&mut self, url: &str) -> Result<Vec<u8>, Error> {
        let place = place_of(url)?;
        let not_found = |cause: String| place.error(ErrorKind::NotFound, cause);
        let name = file_name(url).ok_or_else(|| not_found("this names no file".to_owned()))?;
        let Some(folder) = &self.folder else {
            return Err(not_found(format!(
                "the federate sent only this name, and the RTI fetches nothing. \
                 Copy {name} into a folder on the RTI's host, and give that folder as --fom-dir"
            )));
        };
        let first = self.urls.entry(name.clone()).or_insert_with(|| url.to_owned());
        if first != url {
            return Err(not_found(format!("{first} has the same file name, and --fom-dir holds only one {name}")));
        }
        read_file(&folder.join(&name)).map_err(|error| {
            not_found(format!(
                "the federate sent only this name, and the RTI fetches nothing. \
                 Copy {name} into {} on the RTI's host: {error}",
                folder.display()
            ))
        })
    }
}

/// The whole of the module with this name.
fn place_of(name: &str) -> Result<Place<'_>, Error> {
    if name.len() > limits::NAME_BYTES {
        let start: String = name.chars().take(80).collect();
        let cause = format!("its name is longer than {} bytes", limits::NAME_BYTES);
        return Err(Place { module: &start, line: 0 }.error(ErrorKind::NotFound, cause));
    }
    Ok(Place { module: name, line: 0 })
}

fn check_size(place: Place, bytes: usize) -> Result<(), Error> {
    if bytes > limits::MODULE_BYTES {
        return Err(place.error(ErrorKind::BadXml, format!("it is larger than {} MiB", limits::MODULE_BYTES >> 20)));
    }
    Ok(())
}

/// The last part of a URL or a path, if that is the name of a file. It cannot lead out of a folder.
fn file_name(url: &str) -> Option<String> {
    let has_scheme = url.split_once(':').is_some_and(|(scheme, _)| scheme.len() > 1 && !scheme.contains(['/', '\\']));
    let path =
        if has_scheme { percent_decode_str(url.split(['?', '#']).next()?).decode_utf8().ok()? } else { url.into() };
    let name = path.rsplit(['/', '\\', ':']).next()?;
    if matches!(name, "" | "." | "..") { None } else { Some(name.to_owned()) }
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would block.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    read_limited(File::open(path)?)
}

/// Reads to the end, or to the first byte past the limit.
fn read_limited(input: impl Read) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    input.take(limits::MODULE_BYTES as u64 + 1).read_to_end(&mut content)?;
    Ok(content)
}

/// The name and the content of the one file in an archive.
fn unzip(archive: &[u8]) -> Result<(String, Vec<u8>), Error> {
    let unnamed = Place { module: "in a zip archive", line: 0 };
    let damaged = |error| unnamed.error(ErrorKind::BadXml, error);
    check_size(unnamed, archive.len())?;
    let mut archive = ZipArchive::new(Cursor::new(archive)).map_err(damaged)?;
    if archive.len() != 1 {
        return Err(unnamed.error(ErrorKind::BadXml, format!("the archive has {} entries, not one", archive.len())));
    }
    let entry = archive.by_index(0).map_err(damaged)?;
    let name = entry.name().map_err(damaged)?.into_owned();
    let place = place_of(&name)?;
    check_size(place, usize::try_from(entry.size()).unwrap_or(usize::MAX))?;
    let content = read_limited(entry)
        .map_err(|error| place.error(ErrorKind::BadXml, format!("its archive is damaged: {error}")))?;
    Ok((name, content))
}
