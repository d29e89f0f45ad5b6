//! Durations, sizes and addresses as people write them.

use std::time::Duration;

/// As `humantime` counts it: 365.25 days.
pub(crate) const YEAR: Duration = Duration::from_secs(31_557_600);

/// Logical time starts at the clock's reading and ends in 2262, so this much of it lies ahead of any run.
const LONGEST: Duration = YEAR.saturating_mul(200);

/// Spellings that LF or people use and `humantime` lacks, each with one that it has.
const SPELLINGS: [(&str, &str); 6] = [
    ("secs", "sec"),
    ("seconds", "second"),
    ("nanosecond", "ns"),
    ("microsecond", "us"),
    ("millisecond", "ms"),
    ("μ", "µ"),
];

/// Why a text is no duration or no size. Each variant holds the text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnitError {
    /// It is a bare number.
    #[error("{0:?} has no unit; write, for example, \"{0} ms\" or \"{0} s\"")]
    NoUnit(String),
    /// It cannot be read as a duration.
    #[error("{0:?} is not a duration; write, for example, \"10 ms\" or \"1.5 s\"")]
    NotADuration(String),
    /// It is longer than logical time can be.
    #[error("{0:?} is longer than the limit of 200 years")]
    TooLong(String),
    /// It cannot be read as a size.
    #[error("{0:?} is not a size; write a whole number of bytes or, for example, \"16 MiB\"")]
    NotASize(String),
}

/// Reads `10ms`, `10 msec`, `1.5 s`, `1e-3 s` and the like, in any letter case. Only zero may omit its unit.
pub fn parse_duration(text: &str) -> Result<Duration, UnitError> {
    let text = text.trim();
    let spelled = SPELLINGS.iter().fold(text.to_lowercase(), |text, (theirs, known)| text.replace(theirs, known));
    match humantime::parse_duration(&in_plain_decimals(spelled)) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err(UnitError::TooLong(text.into())),
        Err(_) if is_bare_number(&in_plain_decimals(text.to_lowercase())) => Err(UnitError::NoUnit(text.into())),
        Err(_) => Err(UnitError::NotADuration(text.into())),
    }
}

/// Reads a number of bytes, with or without a unit: `kB` is 1000 and `KiB` 1024.
pub fn parse_size(text: &str) -> Result<u64, UnitError> {
    let text = text.trim();
    let size = text.parse::<bytesize::ByteSize>().ok().filter(|_| !(is_bare_number(text) && text.contains('.')));
    size.map(|size| size.as_u64()).ok_or_else(|| UnitError::NotASize(text.into()))
}

/// `host:port`, from that, from a web address as a browser shows it, or from a port of this host.
pub fn authority(text: &str) -> String {
    let text = text.trim().to_ascii_lowercase();
    let authority = text.trim_start_matches("http://").split(['/', '#']).next().unwrap_or_default();
    match authority.trim_start_matches(':').parse::<u16>() {
        Ok(port) => format!("127.0.0.1:{port}"),
        Err(_) => authority.into(),
    }
}

/// Rewrites a leading `1e-3`, `.5` or `5.`, which `humantime` lacks. Up to 15 digits stay exact.
fn in_plain_decimals(text: String) -> String {
    let length = text.find(|c: char| !c.is_ascii_digit() && !".e+-".contains(c)).unwrap_or(text.len());
    let (number, unit) = text.split_at(length);
    match number.parse::<f64>() {
        Ok(value) if number.contains('e') || number.starts_with('.') || number.ends_with('.') => {
            format!("{value}{unit}")
        }
        _ => text,
    }
}

fn is_bare_number(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_digit() || c == '.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_and_lf_write_them() {
        for text in
            ["10ms", "10 msec", "10 msecs", " 10 MS ", "0.01 s", "10 milliseconds", "10000 μs", "10000000 nsecs"]
        {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(10)), "{text}");
        }
        for text in ["1e-2 s", "1E+1ms", ".01 s", "10. ms", "0.1e8 ns"] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(10)), "{text}");
        }
        assert_eq!(parse_duration("1.23456789e-1 s"), Ok(Duration::from_nanos(123_456_789)));
        for text in ["1.5 min", "90 secs", "90 Seconds", "1m 30s"] {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(90)), "{text}");
        }
        assert_eq!(parse_duration("0"), Ok(Duration::ZERO));
    }

    #[test]
    fn an_unclear_duration_is_refused() {
        assert_eq!(parse_duration("10"), Err(UnitError::NoUnit("10".into())));
        assert_eq!(parse_duration("1e-3"), Err(UnitError::NoUnit("1e-3".into())));
        assert_eq!(parse_duration("1.5"), Err(UnitError::NoUnit("1.5".into())));
        assert_eq!(parse_duration("201 years"), Err(UnitError::TooLong("201 years".into())));
        for text in ["", "ms", "-1 s", "1,5 s", "10 parsecs", "1e-10 s", "-1e3 s", "1e999 s", "e3 s"] {
            assert_eq!(parse_duration(text), Err(UnitError::NotADuration(text.into())));
        }
    }

    #[test]
    fn a_port_alone_means_this_host() {
        for text in ["8080", ":8080", " 127.0.0.1:8080 ", "HTTP://127.0.0.1:8080/", "http://127.0.0.1:8080/#3"] {
            assert_eq!(authority(text), "127.0.0.1:8080", "{text}");
        }
        assert_eq!(authority("[::1]:8080"), "[::1]:8080");
    }

    #[test]
    fn sizes_take_decimal_and_binary_units() {
        for (text, bytes) in [("4096", 4096), ("16 MiB", 16 << 20), ("16mib", 16 << 20), ("1.5 kB", 1500), ("2 B", 2)] {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
        for text in ["", "1.5", "-1", "1,5 MiB", "16 apples"] {
            assert_eq!(parse_size(text), Err(UnitError::NotASize(text.into())));
        }
    }
}
