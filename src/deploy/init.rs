//! Writes a first project: the sensor example, under the folder's name.

use std::error::Error;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use tagline_config::Deployment;
use tagline_examples::FIRST_SOURCES;

use super::export::slug;
use crate::processes::quote_if_needed;

const DEPLOYMENT: &str = include_str!("template.toml");

/// Returns what to tell the user. With `rust`, the folder or git URL of Tagline's source, the federates are a Cargo package.
pub fn write(folder: &Path, rust: Option<&Path>) -> Result<String, Box<dyn Error>> {
    // `.` and `..` do not show the folder's name.
    let named = if folder.file_name().is_none() { &folder.canonicalize().unwrap_or_default() } else { folder };
    let name = slug(&named.file_name().unwrap_or_default().to_string_lossy());
    let mut deployment = DEPLOYMENT.replace("NAME", &name);
    let mut files = Vec::new();
    if let Some(source) = rust {
        deployment = deployment.replace(r#""tagline", "example""#, r#""cargo", "run", "--quiet", "--bin""#);
        // The RTI's image has only the built-in federates.
        deployment = deployment.replace("image = \"tagline\"\n", "");
        files.push((folder.join("Cargo.toml"), manifest(&name, source)?));
        files.extend(FIRST_SOURCES.map(|(name, code)| (folder.join(format!("src/bin/{name}.rs")), code.into())));
    }
    let file = folder.join(Deployment::FILE_NAME);
    files.push((file.clone(), deployment));

    if let Some((path, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(format!("{} is already there; choose another folder", path.display()).into());
    }
    let mut report = String::new();
    for (path, text) in &files {
        let created = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| File::create_new(path));
        let written = created.and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        report += &format!("Wrote {}\n", path.display());
    }
    let needs = match rust {
        Some(_) => "It needs cargo, and its first run builds the federates.",
        None => {
            "Its federates are built into tagline. For Rust ones to edit, add --rust with Tagline's folder or git URL."
        }
    };
    Ok(format!("{report}{needs}\nRun it with: tagline run {}\n", quote_if_needed(&file.to_string_lossy())))
}

fn manifest(name: &str, source: &Path) -> Result<String, Box<dyn Error>> {
    let library = library_in(source)?;
    Ok(format!(
        "[package]\nname = \"{name}-federates\"\nedition = \"2024\"\n\n\
         [dependencies]\ntagline-client = {{ {library} }}\n\n[workspace]\n"
    ))
}

/// The key and value by which Cargo finds the client library.
fn library_in(source: &Path) -> Result<String, Box<dyn Error>> {
    if let Some(url) = source.to_str().filter(|source| source.contains("://")) {
        return Ok(format!("git = {}", toml::Value::from(url)));
    }
    let library = source.join("clients/rust").canonicalize();
    let library =
        library.map_err(|_| format!("{} is not Tagline's source: it has no clients/rust", source.display()))?;
    let path = library.to_str().ok_or("Cargo needs a path to the source that is UTF-8")?;
    Ok(format!("path = {}", toml::Value::from(path)))
}
