//! Adds up what a bank sends.

use tagline_client::{Event, Federate, Options, Result};

pub fn main() -> Result<()> {
    let mut collector = Federate::join(Options::from_env()?)?;
    let (mut results, mut sum) = (0, 0);
    while let Some(event) = collector.next_event()? {
        if let Event::Input(message) = event {
            results += 1;
            sum += message.value::<u64>()?;
        }
    }
    println!("{results} results, with a sum of {sum}");
    Ok(())
}
