//! A member of a bank. It answers each round with the round's number times its own index.

use tagline_client::{Event, Federate, Options, Result};

pub fn main() -> Result<()> {
    let options = Options::from_env()?;
    let index = u64::from(options.index.unwrap_or(0));
    let mut worker = Federate::join(options)?;
    while let Some(event) = worker.next_event()? {
        if let Event::Input(message) = event {
            worker.send("result", &(message.value::<u64>()? * index))?;
        }
    }
    Ok(())
}
