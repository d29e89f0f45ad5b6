//! Samples often, and reports seldom.

use std::time::Duration;

use tagline_client::{Event, Federate, Options, Result};

pub fn main() -> Result<()> {
    let options = Options::from_env()?;
    let period = Duration::from_millis(options.parameter("period_ms")?);
    let report_every: u64 = options.parameter("report_every")?;
    let mut sensor = Federate::join(options)?;
    sensor.every(period, "sample")?;

    let mut samples = 0;
    while let Some(event) = sensor.next_event()? {
        if let Event::Timer(_) = event {
            if samples == 0 {
                let temperature = 20.0 + sensor.time().as_secs_f64().sin();
                sensor.send("reading", &temperature)?;
            }
            samples = if samples + 1 < report_every { samples + 1 } else { 0 };
        }
    }
    Ok(())
}
