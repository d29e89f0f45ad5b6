//! A proportional and integral controller.

use std::time::Duration;

use tagline_client::{Event, Federate, Options, Result};

pub fn main() -> Result<()> {
    let options = Options::from_env()?;
    let target: f64 = options.parameter("target")?;
    let (proportional, integral): (f64, f64) = (options.parameter("proportional")?, options.parameter("integral")?);
    let mut controller = Federate::join(options)?;

    let (mut accumulated, mut last) = (0.0, Duration::ZERO);
    while let Some(event) = controller.next_event()? {
        if let Event::Input(message) = event {
            let error = target - message.value::<f64>()?;
            accumulated += error * (controller.time() - last).as_secs_f64();
            last = controller.time();
            controller.send("torque", &(proportional * error + integral * accumulated))?;
        }
    }
    Ok(())
}
