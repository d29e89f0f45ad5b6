//! Modules in zip archives, and modules that are given by URL.

use std::fs;
use std::io::Write;

use tagline_fom::ErrorKind::{BadXml, NotFound};
use tagline_fom::{Reader, Source, limits};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::{HARBOUR, assert_refused, read};

/// An archive as Java writes it: deflated, and with the sizes after the data.
fn zipped(names: &[&str]) -> Vec<u8> {
    let mut archive = ZipWriter::new_stream(Vec::new());
    for name in names {
        archive
            .start_file(*name, SimpleFileOptions::default().compression_method(CompressionMethod::Deflated))
            .unwrap();
        archive.write_all(HARBOUR.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn an_archive_holds_one_module() {
    let unzip = |archive: &[u8]| Reader::new(None).read(Source::Zip(archive));
    let archive = zipped(&["harbour.xml"]);
    assert_eq!(unzip(&archive), read("harbour.xml", HARBOUR));
    assert_refused(unzip(&zipped(&["a.xml", "b.xml"])), BadXml, "2 entries");
    assert_refused(unzip(&archive[..100]), BadXml, "in a zip archive");

    let mut damaged = archive.clone();
    damaged[200] ^= 0xff;
    assert_refused(unzip(&damaged), BadXml, "harbour.xml: its archive is damaged");

    // The uncompressed size is 24 bytes into the entry's header in the central directory.
    let size = archive.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap() + 24;
    let mut large = archive;
    large[size..size + 4].copy_from_slice(&(1_u32 << 30).to_le_bytes());
    assert_refused(unzip(&large), BadXml, "harbour.xml: it is larger than 32 MiB");
}

#[test]
fn a_url_is_read_from_the_folder_by_its_file_name() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("my harbour.xml"), HARBOUR).unwrap();
    for url in [
        "my harbour.xml",
        "C:\\foms\\my harbour.xml",
        "file:/home/pilot/my%20harbour.xml",
        "jar:file:/opt/pilot.jar!/foms/my%20harbour.xml",
        "https://example.invalid/my%20harbour.xml?at=a/b",
    ] {
        assert_eq!(Reader::new(Some(folder.path())).read(Source::Url(url)), read(url, HARBOUR));
    }
}

#[test]
fn a_url_reaches_nothing_outside_the_folder() {
    let outside = tempfile::tempdir().unwrap();
    let (file, folder) = (outside.path().join("harbour.xml"), outside.path().join("foms"));
    fs::write(&file, HARBOUR).unwrap();
    fs::create_dir_all(folder.join("inner")).unwrap();
    let open = |url: &str| Reader::new(Some(&folder)).read(Source::Url(url));
    let path = file.to_str().unwrap();
    for url in [path, &format!("file:{path}"), "../harbour.xml", "file:..%2Fharbour.xml"] {
        assert_refused(open(url), NotFound, &format!("Copy harbour.xml into {}", folder.display()));
    }
    assert_refused(open(".."), NotFound, "names no file");
    assert_refused(open("inner"), NotFound, "not a regular file");
    assert_refused(Reader::new(None).read(Source::Url(path)), NotFound, "Copy harbour.xml into a folder");
}

#[test]
fn two_urls_cannot_share_a_file_name() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("fom.xml"), HARBOUR).unwrap();
    let mut reader = Reader::new(Some(folder.path()));
    assert!(reader.read(Source::Url("a/fom.xml")).is_ok());
    assert!(reader.read(Source::Url("a/fom.xml")).is_ok());
    assert_refused(reader.read(Source::Url("b/fom.xml")), NotFound, "a/fom.xml has the same file name");
}

#[test]
fn a_list_is_limited() {
    let source = Source::File { name: "empty.xml", content: b"<objectModel/>" };
    let mut reader = Reader::new(None);
    assert!((0..limits::MODULES).all(|_| reader.read(source).is_ok()));
    assert_refused(reader.read(source), BadXml, "the list has more than 1000 modules");
}
