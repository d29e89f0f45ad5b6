//! Announces a new round of work every 100 ms.

use std::time::Duration;

use tagline_client::{Event, Federate, Options, Result};

pub fn main() -> Result<()> {
    let mut dispatcher = Federate::join(Options::from_env()?)?;
    dispatcher.every(Duration::from_millis(100), "round")?;

    let mut round = 0u64;
    while let Some(event) = dispatcher.next_event()? {
        if let Event::Timer(_) = event {
            round += 1;
            dispatcher.send("round", &round)?;
        }
    }
    Ok(())
}
