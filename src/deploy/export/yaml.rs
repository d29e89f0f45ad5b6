//! Writes block YAML in which every string is quoted.
//!
//! YAML libraries leave a string bare by the rules of one YAML version. Kubernetes and Compose read
//! different ones, and take a bare `no`, `1_000` or `12:30` for something else than text.

use serde_json::Value;

pub fn document(value: &Value) -> String {
    let mut text = String::new();
    write_block(value, 0, &mut text);
    text
}

/// Writes a collection. The first line's indentation is already there.
fn write_block(value: &Value, indent: usize, text: &mut String) {
    let entries: Vec<(Option<&String>, &Value)> = match value {
        Value::Object(map) => map.iter().filter(|(_, value)| !value.is_null()).map(|(k, v)| (Some(k), v)).collect(),
        _ => value.as_array().into_iter().flatten().map(|value| (None, value)).collect(),
    };
    for (index, (key, value)) in entries.into_iter().enumerate() {
        *text += &" ".repeat(if index == 0 { 0 } else { indent });
        *text += &key.map_or("-".into(), |key| format!("{}:", self::key(key)));
        match value {
            Value::String(string) => *text += &string_entry(string, indent + 2),
            Value::Object(map) if map.values().all(Value::is_null) => *text += " {}\n",
            Value::Array(values) if values.is_empty() => *text += " []\n",
            Value::Object(_) | Value::Array(_) => {
                *text += &if key.is_some() { format!("\n{}", " ".repeat(indent + 2)) } else { " ".into() };
                write_block(value, indent + 2, text);
            }
            _ => *text += &format!(" {value}\n"),
        }
    }
}

fn key(key: &str) -> String {
    let is_word = key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
    let reserved = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    if is_word && !reserved.contains(&key.to_lowercase().as_str()) { key.into() } else { quoted(key) }
}

/// A whole file is easier to read as a literal block, where one can hold it exactly.
fn string_entry(string: &str, indent: usize) -> String {
    let fits_a_block = string.starts_with(|c: char| c.is_ascii_graphic())
        && string.strip_suffix('\n').is_some_and(|rest| !rest.ends_with('\n'))
        && string.chars().all(|c| c == '\n' || is_printable(c));
    if !fits_a_block {
        return format!(" {}\n", quoted(string));
    }
    let indented = |line: &str| format!("{}{line}\n", " ".repeat(if line.is_empty() { 0 } else { indent }));
    format!(" |\n{}", String::from_iter(string.lines().map(indented)))
}

fn quoted(string: &str) -> String {
    let escape = |c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if is_printable(c) => c.into(),
        _ => format!("\\u{:04x}", u32::from(c)),
    };
    format!("\"{}\"", String::from_iter(string.chars().map(escape)))
}

/// Whether every YAML version reads this character as itself.
fn is_printable(c: char) -> bool {
    !c.is_control() && !"\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(c)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_stays_text() {
        let value = json!({
            "a": [{"b": "no", "c": [1, true], "d": null}, "x\"\n- y\u{85}\\"],
            "file": "one\n\n  two\n",
            "indented": " one\n",
            "on": {},
            "x: y": [],
        });
        let expected = r#"a:
  - b: "no"
    c:
      - 1
      - true
  - "x\"\u000a- y\u0085\\"
file: |
  one

    two
indented: " one\u000a"
"on": {}
"x: y": []
"#;
        assert_eq!(document(&value), expected);
    }
}
