//! How the launcher speaks to a Tagline RTI that its script starts: through two files in its private folder.
//!
//! `flags` holds the RTI's settings, which may be too long for a command line. `endings` is a named pipe with a line
//! `FEDERATE STATUS` for each federate's process that has ended.

use std::collections::VecDeque;
use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use tagline_config::Flag;

use super::Ending;

const FLAGS: &str = "flags";
const ENDINGS: &str = "endings";

/// The launcher's end. It never waits for the RTI.
pub struct LauncherChannel {
    endings: File,
    /// Lines for which the pipe has had no room.
    unsent: VecDeque<String>,
}

/// The RTI's end.
pub struct RtiChannel {
    folder: PathBuf,
}

impl LauncherChannel {
    pub fn create(folder: &Path, flags: &[Flag]) -> io::Result<Self> {
        let flags = Vec::from_iter(flags.iter().map(|Flag { spelling, key, value }| [spelling, key, value]));
        fs::write(folder.join(FLAGS), serde_json::to_vec(&flags)?)?;

        let path = folder.join(ENDINGS);
        let c_path = CString::new(path.as_os_str().as_encoded_bytes())?;
        // SAFETY: the path is a C string that outlives the call.
        if unsafe { libc::mkfifo(c_path.as_ptr(), 0o600) } != 0 {
            return Err(io::Error::last_os_error());
        }
        // Open for reading too, so that the pipe keeps what is written before the RTI has opened it.
        let endings = File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        Ok(Self { endings, unsent: VecDeque::new() })
    }

    /// Tells the RTI of `ended` federates and their statuses, and of earlier ones for which there was no room.
    pub fn report(&mut self, ended: impl IntoIterator<Item = (usize, i32)>) -> io::Result<()> {
        self.unsent.extend(ended.into_iter().map(|(federate, status)| format!("{federate} {status}\n")));
        while let Some(line) = self.unsent.front() {
            // A pipe takes so short a line whole or not at all.
            match self.endings.write_all(line.as_bytes()) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                written => written?,
            }
            self.unsent.pop_front();
        }
        Ok(())
    }
}

impl RtiChannel {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into() }
    }

    pub fn flags(&self) -> io::Result<Vec<Flag>> {
        let flags: Vec<[String; 3]> = serde_json::from_slice(&fs::read(self.folder.join(FLAGS))?)?;
        Ok(flags.into_iter().map(|[spelling, key, value]| Flag { spelling, key, value }).collect())
    }

    /// Calls `on_ending` with each federate whose process ends. Returns when the launcher has gone.
    pub fn follow_endings(&self, mut on_ending: impl FnMut(u16, Ending)) -> io::Result<()> {
        for line in BufReader::new(File::open(self.folder.join(ENDINGS))?).lines() {
            let line = line?;
            let (federate, status) = parse(&line).ok_or_else(|| io::Error::other(format!("it wrote {line:?}")))?;
            on_ending(federate, Ending::Exited(status));
        }
        Ok(())
    }
}

fn parse(line: &str) -> Option<(u16, i32)> {
    let (federate, status) = line.split_once(' ')?;
    Some((federate.parse().ok()?, status.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn more_endings_than_the_pipe_holds_arrive_in_order_at_an_rti_that_comes_late() {
        let folder = tempfile::tempdir().unwrap();
        let mut launcher = LauncherChannel::create(folder.path(), &[]).unwrap();
        launcher.report((0..20_000).map(|federate| (federate, 137))).unwrap();
        assert!(!launcher.unsent.is_empty());

        let rti = RtiChannel::new(folder.path());
        let follower = thread::spawn(move || {
            let mut heard = Vec::new();
            rti.follow_endings(|federate, ending| heard.push((federate, ending))).unwrap();
            heard
        });
        while !launcher.unsent.is_empty() {
            launcher.report([]).unwrap();
            thread::yield_now();
        }
        drop(launcher);
        assert!(follower.join().unwrap().into_iter().eq((0..20_000).map(|federate| (federate, Ending::Exited(137)))));
    }
}
