//! Reads a launch script of LF 0.9 to 0.13, and rewrites the lines that start processes.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::processes::quote;

/// A script takes under 1 KiB per federate. A larger file is more likely a compiled program.
const LARGEST_BYTES: u64 = 64 << 20;

/// Follows the RTI's path in every version.
const RTI_ID: &str = " -i ${FEDERATION_ID}";
const FEDERATE_ID: &str = " -i $FEDERATION_ID";
const FEDERATE_BANNER: &str = "#### Launching the federate ";
const REMOTE_RTI_BANNER: &str = "(RTI) on remote host ";
const TMUX_RTI: &str = "tmux send-keys -t \"$RTI_PANE\" \"";

/// The shell shows a job's command to the user, so functions keep those short. The first also satisfies
/// LF 0.9's search of the PATH. tmux types its commands into another shell, which needs folders quoted.
const PREAMBLE: &str = r#"set -m
RTI() { exec "$BASH" "$launch_folder/watch.sh" rti "$BASH" "$launch_folder/rti.sh" "$@"; }
federate() { exec "$BASH" "$launch_folder/watch.sh" "$@"; }
pause() { "$BASH" "$launch_folder/watch.sh" pause "$@" || exit; }
launch_folder_typed=$(printf %q "$launch_folder")
program_folder_typed=$(printf %q "$program_folder")
"#;

/// Why a script cannot be run.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScriptError {
    /// It starts no RTI or no federate.
    #[error(
        "this is not the launch script of a federation; give the file that lfc wrote to bin/ for a federated reactor"
    )]
    NotALauncher,
    /// It starts its RTI on this other host.
    #[error(
        "the program runs its RTI on the host {0}; replace the RTI there with tagline, \
         or remove `at {0}` from the federated reactor"
    )]
    RemoteRti(String),
    /// Its federates use SST.
    #[error("SST is not supported; compile the program with `comm-type: TLS` or `TCP`")]
    Sst,
}

/// Why a file gives no script.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// It cannot be read.
    #[error("{}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
    /// What it holds cannot be run.
    #[error("{}: {}", .0.display(), .1)]
    Script(PathBuf, ScriptError),
}

/// A launch script that lfc wrote.
#[derive(Debug)]
pub struct Script {
    pub(super) path: PathBuf,
    /// The words of the `#!` line.
    pub(super) interpreter: Vec<String>,
    /// `fed-gen/Program`, which lfc writes without quotes.
    program_folder: String,
    body: String,
    names: Vec<String>,
    lf_version: &'static str,
}

impl Script {
    /// Reads and parses the file at `path`.
    pub fn read(path: &Path) -> Result<Self, ReadError> {
        let mut text = String::new();
        let parsed = match File::open(path).and_then(|file| file.take(LARGEST_BYTES).read_to_string(&mut text)) {
            Ok(length) if (length as u64) < LARGEST_BYTES => Self::parse(path, &text),
            Err(error) if error.kind() != io::ErrorKind::InvalidData => return Err(ReadError::Io(path.into(), error)),
            _ => Err(ScriptError::NotALauncher),
        };
        parsed.map_err(|error| ReadError::Script(path.into(), error))
    }

    /// Parses `text`, which is to run as if it were at `path`.
    pub fn parse(path: &Path, text: &str) -> Result<Self, ScriptError> {
        let text = text.trim_start_matches('\u{feff}');
        if let Some((_, rest)) = text.split_once(REMOTE_RTI_BANNER) {
            return Err(ScriptError::RemoteRti(banner_word(rest).into()));
        }
        if text.lines().any(|line| line.trim_start().starts_with("-sst ")) {
            return Err(ScriptError::Sst);
        }
        let interpreter = text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default();
        let mut script = Self {
            path: path.into(),
            interpreter: interpreter.split_whitespace().map(String::from).collect(),
            program_folder: text.lines().find_map(program_folder).unwrap_or_default().into(),
            body: String::new(),
            names: Vec::new(),
            lf_version: lf_version(text),
        };
        for line in text.lines() {
            script.rewrite(line.trim_start());
        }
        let starts_rti = text.lines().any(|line| line.contains(RTI_ID) && !line.contains(TMUX_RTI));
        if script.interpreter.is_empty() || script.names.is_empty() || !starts_rti {
            return Err(ScriptError::NotALauncher);
        }
        Ok(script)
    }

    /// The federates' names in the program, in the order of their ids.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The version of LF that wrote the script. 0.10 gives "0.11": to an RTI they are the same.
    pub fn lf_version(&self) -> &'static str {
        self.lf_version
    }

    /// The script to run in place of the original. It expects `watch.sh` and `rti.sh` in `launch_folder`.
    pub fn rewritten(&self, launch_folder: &Path) -> Vec<u8> {
        let assign = |name: &str, value: &[u8]| [name.as_bytes(), b"=", &quote(value), b"\n"].concat();
        let launch_folder = assign("launch_folder", launch_folder.as_os_str().as_encoded_bytes());
        let program_folder = assign("program_folder", self.program_folder.as_bytes());
        [&launch_folder, &program_folder, PREAMBLE.as_bytes(), self.body.as_bytes()].concat()
    }

    fn rewrite(&mut self, line: &str) {
        let is_typed = line.starts_with("tmux send-keys ");
        let folder = if is_typed { "${program_folder_typed}" } else { "\"$program_folder\"" };
        let line =
            if self.program_folder.is_empty() { line.into() } else { line.replace(&self.program_folder, folder) };
        let rti_arguments = line.find(RTI_ID).map(|at| &line[at..]);
        let federate = self.names.len().checked_sub(1);

        self.body += &if let Some((_, rest)) = line.split_once(FEDERATE_BANNER) {
            self.names.push(banner_word(rest).trim_start_matches("federate__").into());
            line
        } else if let Some(arguments) = rti_arguments.filter(|_| line.starts_with(TMUX_RTI)) {
            format!("{TMUX_RTI}bash ${{launch_folder_typed}}/rti.sh{arguments}")
        } else if let Some(arguments) = rti_arguments {
            format!("RTI{arguments}")
        } else if let Some(id) = federate.filter(|_| line.starts_with("ssh ") || line.contains(FEDERATE_ID)) {
            format!("federate {id} {line}")
        } else if line.starts_with("sleep ") {
            format!("pause {line}")
        } else {
            line
        };
        self.body.push('\n');
    }
}

/// The name or host that opens `text`, which a banner follows with a full stop, a colour or more words.
fn banner_word(text: &str) -> &str {
    let end = text.find(|c: char| c.is_whitespace() || c.is_control() || c == '"').unwrap_or(text.len());
    text[..end].trim_end_matches('.')
}

/// The `/…/fed-gen/Program` in a line that starts the RTI or a local federate.
fn program_folder(line: &str) -> Option<&str> {
    let (command, _) = line.split_once(RTI_ID).or_else(|| line.split_once(FEDERATE_ID))?;
    let path = &command[command.find('/')?..];
    let program = path.rfind("/fed-gen/")? + "/fed-gen/".len();
    Some(&path[..program + path[program..].find('/')?])
}

fn lf_version(text: &str) -> &'static str {
    let marks = [("-nt ", "0.13"), ("USE_TMUX=", "0.12"), ("if ! command -v RTI ", "0.9")];
    let has = |mark| text.lines().any(|line| line.trim_start().starts_with(mark));
    marks.into_iter().find(|&(mark, _)| has(mark)).map_or("0.11", |(_, version)| version)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FEDERATES: &str = "\
        echo \"\x1b[36m#### Launching the federate federate__sensor.\x1b[0m\"\n\
        node /my work/fed-gen/Plant/src-gen/sensor.js -i $FEDERATION_ID &\n\
        echo \"#### Launching the federate federate__bank__0 on host me@10.0.0.2\"\n\
        ssh me@10.0.0.2 '\n\
        bin/federate__bank__0 -i '$FEDERATION_ID'' &\n";

    fn parse(rti: &str) -> Result<Script, ScriptError> {
        Script::parse(Path::new("bin/Plant"), &format!("#!/bin/bash -l\n{rti}\n{FEDERATES}"))
    }

    #[test]
    fn each_version_is_known_by_its_marks() {
        for (rti, version) in [
            ("if ! command -v RTI &> /dev/null\nthen exit 1; fi\nRTI -i ${FEDERATION_ID} -n 2 &", "0.9"),
            ("/my work/fed-gen/Plant/bin/RTI -i ${FEDERATION_ID} -n 2 &", "0.11"),
            ("USE_TMUX=false\n/my work/fed-gen/Plant/bin/RTI -i ${FEDERATION_ID} -n 2 &", "0.12"),
            ("USE_TMUX=false\n/my work/fed-gen/Plant/bin/RTI -i ${FEDERATION_ID} -n 2 \\\n  -nt 0 &", "0.13"),
        ] {
            let script = parse(rti).unwrap();
            assert_eq!(script.lf_version(), version);
            assert_eq!(script.names(), ["sensor", "bank__0"]);
            assert_eq!(script.program_folder, "/my work/fed-gen/Plant");
            assert!(!script.body.contains("/RTI"), "{}", script.body);
        }
    }

    #[test]
    fn local_and_remote_federates_are_watched_under_their_ids() {
        let body = parse("RTI -i ${FEDERATION_ID} &").unwrap().body;
        let watched: Vec<_> = body.lines().filter_map(|line| line.strip_prefix("federate")).collect();
        assert_eq!(
            watched,
            [" 0 node \"$program_folder\"/src-gen/sensor.js -i $FEDERATION_ID &", " 1 ssh me@10.0.0.2 '"]
        );
    }

    #[test]
    fn what_cannot_be_run_is_named() {
        let remote = "echo \"#### Launching the runtime infrastructure (RTI) on remote host 10.0.0.1.\"";
        assert_eq!(parse(remote).unwrap_err(), ScriptError::RemoteRti("10.0.0.1".into()));
        assert_eq!(parse("RTI -i ${FEDERATION_ID} \\\n  -sst rti.config &").unwrap_err(), ScriptError::Sst);
        assert_eq!(parse("echo no RTI").unwrap_err(), ScriptError::NotALauncher);
    }
}
