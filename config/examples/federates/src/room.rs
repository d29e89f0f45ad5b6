//! A time-stepped HLA federate: a room that loses heat to the outside.

use tagline_client::hla::{Federate, Time};
use tagline_client::{Options, Result};

const OUTSIDE: f64 = 5.0;
/// Of the difference to the outside, each second.
const LOSS: f64 = 1e-4;
/// Degrees a second.
const HEATING: f64 = 3e-3;

pub fn main() -> Result<()> {
    let options = Options::from_env()?;
    let (step, until): (Time, Time) = (options.parameter("step")?, options.parameter("until")?);
    let mut room = Federate::join(options)?;
    room.publish("temperature")?;
    room.subscribe("heater")?;
    room.enable_regulation(step)?;
    room.enable_constraint()?;
    room.synchronize("ready")?;

    let (mut temperature, mut heater_is_on) = (15.0, false);
    while room.time() < until {
        let next = room.time() + step;
        temperature += (if heater_is_on { HEATING } else { 0.0 } - LOSS * (temperature - OUTSIDE)) * step as f64;
        room.send("temperature", next, &temperature)?;
        for message in room.advance_to(next)?.messages {
            heater_is_on = message.value()?;
        }
    }
    println!("{temperature:.2} degrees after {} s", room.time());
    room.resign()
}
