//! A motor with friction. Each step it reports its speed, and gets a torque back at the same tag.

use std::time::Duration;

use tagline_client::{Event, Federate, Options, Result};

const STEP: Duration = Duration::from_millis(1);
const FRICTION: f64 = 2.0;

pub fn main() -> Result<()> {
    // A torque changes the speed only at the next step. That is what breaks the zero-delay cycle.
    let mut motor = Federate::join(Options::from_env()?.output_depends_on("speed", &[]))?;
    motor.every(STEP, "step")?;

    let (mut speed, mut torque) = (0.0, 0.0);
    while let Some(event) = motor.next_event()? {
        match event {
            Event::Timer(_) => {
                speed += (torque - FRICTION * speed) * STEP.as_secs_f64();
                motor.send("speed", &speed)?;
            }
            Event::Input(message) => torque = message.value()?,
            Event::Shutdown => println!("speed {speed:.3} at {:?}", motor.time()),
            _ => {}
        }
    }
    Ok(())
}
