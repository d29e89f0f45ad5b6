//! Prints each number that it gets.

use tagline_client::{Event, Federate, Options, Result};

pub fn main() -> Result<()> {
    let mut logger = Federate::join(Options::from_env()?)?;
    while let Some(event) = logger.next_event()? {
        if let Event::Input(message) = event {
            println!("{:?}: {} = {:.3}", logger.time(), message.name, message.value::<f64>()?);
        }
    }
    Ok(())
}
