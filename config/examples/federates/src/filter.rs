//! Smooths its input.

use tagline_client::{Event, Federate, Options, Result};

pub fn main() -> Result<()> {
    let options = Options::from_env()?;
    let weight: f64 = options.parameter("weight")?;
    let mut filter = Federate::join(options)?;

    let mut mean = None;
    while let Some(event) = filter.next_event()? {
        if let Event::Input(message) = event {
            let value: f64 = message.value()?;
            mean = Some(mean.map_or(value, |mean| mean + weight * (value - mean)));
            filter.send("mean", &mean)?;
        }
    }
    Ok(())
}
