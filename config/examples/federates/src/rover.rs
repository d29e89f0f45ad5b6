//! Drives as it is told, and reports where it is.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tagline_client::{Event, Federate, Options, Result};

const STEP: Duration = Duration::from_millis(100);

#[derive(Default, Serialize)]
struct Position {
    x: f64,
    y: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    Drive { speed: f64, heading: f64 },
    Park,
}

pub fn main() -> Result<()> {
    let mut rover = Federate::join(Options::from_env()?)?;
    rover.every(STEP, "step")?;

    let (mut position, mut order) = (Position::default(), Order::Park);
    while let Some(event) = rover.next_event()? {
        match event {
            Event::Timer(_) => {
                if let Order::Drive { speed, heading } = order {
                    position.x += speed * heading.cos() * STEP.as_secs_f64();
                    position.y += speed * heading.sin() * STEP.as_secs_f64();
                }
                rover.send("position", &position)?;
            }
            Event::Input(message) => {
                order = message.value()?;
                if let Order::Park = order {
                    rover.request_stop()?;
                }
            }
            Event::Shutdown => println!("parked at ({:.1}, {:.1}) after {:?}", position.x, position.y, rover.time()),
            _ => {}
        }
    }
    Ok(())
}
