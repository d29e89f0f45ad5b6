//! Finds the federates' programs on this host.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs};

use tagline_protocol::environment::PARAMETERS;

use super::{Deployment, Federate};
use crate::LoadError;
use crate::load::{Errors, at};

/// Linux starts no program with a longer `NAME=value`.
const LONGEST_VARIABLE: usize = (128 << 10) - 1;

impl Deployment {
    /// Each federate's program, if it has a command. The name `tagline` stands for `this_program`.
    pub fn programs(&self, this_program: &Path) -> Result<Vec<Option<PathBuf>>, LoadError> {
        let file = std::path::absolute(&self.file).map_err(|error| at(self.file.display(), error))?;
        let folder = file.parent().unwrap_or(&file);
        // Thousands of federates usually share a few programs.
        let mut found = HashMap::new();
        let mut programs = Vec::with_capacity(self.federates.len());
        let mut errors = Errors::default();
        for federate in &self.federates {
            let Some(name) = federate.command.first() else {
                programs.push(None);
                continue;
            };
            if !federate.folder.is_dir() {
                errors.add(self.error(federate, "folder", format!("{} is not a folder", federate.folder.display())));
            }
            if cfg!(target_os = "linux")
                && let Err(error) = self.check_variables(federate)
            {
                errors.add(error);
            }
            let search = federate.environment.get("PATH");
            let program = found.entry((name, search)).or_insert_with(|| match name.as_str() {
                "tagline" => Ok(this_program.to_owned()),
                _ => find(name, search.map(OsString::from).or_else(|| env::var_os("PATH")), folder),
            });
            match program {
                Ok(program) => programs.push(Some(program.clone())),
                Err(problem) => errors.add(self.error(federate, "command", problem)),
            }
        }
        errors.into_result()?;
        Ok(programs)
    }

    /// Refuses a variable with which Linux would not start the federate.
    pub fn check_variables(&self, federate: &Federate) -> Result<(), LoadError> {
        let parameters = federate.parameters.iter().map(|json| ("parameters", PARAMETERS, json));
        let own = federate.environment.iter().map(|(name, value)| ("environment", name.as_str(), value));
        for (key, name, value) in parameters.chain(own) {
            if name.len() + "=".len() + value.len() > LONGEST_VARIABLE {
                let problem = format!("{name} would pass the limit of 128 KiB on a variable; give a file's name");
                return Err(self.error(federate, key, problem));
            }
        }
        Ok(())
    }
}

fn find(name: &str, search: Option<OsString>, folder: &Path) -> Result<PathBuf, String> {
    let search = search.and_then(|search| env::join_paths(env::split_paths(&search).map(|dir| folder.join(dir))).ok());
    which::which_in(name, search.as_ref(), folder).map_err(|_| {
        match (name.contains('/'), folder.join(name).is_file()) {
            (true, true) => format!("{name:?} is not executable"),
            (true, false) => format!("there is no program {name:?}, starting from {}", folder.display()),
            (false, true) => format!("there is no program {name:?} on the PATH; did you mean \"./{name}\"?"),
            (false, false) => match similar_program(name, &search.unwrap_or_default()) {
                Some(similar) => format!("there is no program {name:?} on the PATH; did you mean {similar:?}?"),
                None => format!("there is no program {name:?} on the PATH"),
            },
        }
    })
}

/// One on the `search` path whose name differs by one slip of the hand.
fn similar_program(name: &str, search: &OsStr) -> Option<String> {
    let files = env::split_paths(search).flat_map(fs::read_dir).flatten().flatten();
    let names = files.filter_map(|file| file.file_name().into_string().ok());
    names.filter(|other| other.len().abs_diff(name.len()) <= 1 && strsim::osa_distance(name, other) == 1).min()
}
