//! An event-driven HLA federate: it switches a heater when a temperature leaves its band.

use tagline_client::hla::{Federate, Time};
use tagline_client::{Options, Result};

/// Seconds from a reading to the switch.
const LOOKAHEAD: Time = 5;

pub fn main() -> Result<()> {
    let options = Options::from_env()?;
    let (low, high): (f64, f64) = (options.parameter("low")?, options.parameter("high")?);
    let until: Time = options.parameter("until")?;
    let mut thermostat = Federate::join(options)?;
    thermostat.publish("heater")?;
    thermostat.subscribe("temperature")?;
    thermostat.enable_regulation(LOOKAHEAD)?;
    thermostat.enable_constraint()?;
    thermostat.synchronize("ready")?;

    let mut is_on = false;
    while thermostat.time() < until {
        let step = thermostat.next_messages(until)?;
        for message in step.messages {
            let temperature: f64 = message.value()?;
            if is_on && temperature > high || !is_on && temperature < low {
                is_on = !is_on;
                println!("{} s: heater {}", step.time, if is_on { "on" } else { "off" });
                thermostat.send("heater", step.time + LOOKAHEAD, &is_on)?;
            }
        }
    }
    thermostat.resign()
}
