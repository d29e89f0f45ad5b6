use std::fs;
use std::time::Duration;

use tagline_protocol::hla::TimeType;

use super::*;
use crate::{
    ClockSettings, ClockSyncMode, FailurePolicy, HlaSettings, LfVersion, Limits, LogLevel, Pacing, SchedulerKind,
    Secret, Suppression, Tls,
};

const EXAMPLE: &str = include_str!("../../examples/every-setting.toml");
const REFERENCE: &str = include_str!("../../../docs/settings.md");

/// Loads the three layers. The file's folder is cut from errors, and is `/plant` in paths.
fn load(file: impl AsRef<[u8]>, variables: &[(&str, &str)], flags: &[(&str, &str)]) -> Result<Settings, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rti.toml");
    fs::write(&path, file).unwrap();
    let flag =
        |&(key, value): &(&str, &str)| Flag { spelling: format!("--{key}"), key: key.into(), value: value.into() };
    let sources = Sources {
        file: Some(path),
        environment: Some(variables.iter().map(|&(name, value)| (name.into(), value.into())).collect()),
        flags: flags.iter().map(flag).collect(),
    };
    let mut settings = Settings::load(&sources)
        .map_err(|error| error.to_string().replace(&format!("{}/", folder.path().display()), ""))?;
    let tls_paths = settings.tls.iter_mut().flat_map(|tls| [&mut tls.certificate, &mut tls.key]);
    for path in tls_paths
        .chain(&mut settings.trace)
        .chain(&mut settings.record)
        .chain(&mut settings.results)
        .chain(&mut settings.hla.fom_dir)
        .chain(&mut settings.hla.modules)
    {
        if let Ok(relative) = path.strip_prefix(folder.path()) {
            *path = Path::new("/plant").join(relative);
        }
    }
    Ok(settings)
}

fn error_in(file: &str) -> String {
    load(file, &[], &[("federates", "2")]).unwrap_err()
}

#[test]
fn every_field_can_be_set_from_a_file() {
    // No `..`, so that a new field fails here until it has a key, and then below until it has a row.
    let expected = Settings {
        shared_memory: false,
        float_time: false,
        federation: "plant".into(),
        id: Some(Secret::new("replace this with a secret")),
        federates: 3,
        transients: 1,
        names: ["sensor", "planner", "display"].map(String::from).into(),
        // Only a deployment file has these.
        native_transients: Default::default(),
        natives: Default::default(),
        connections: Vec::new(),
        stop_after: Some(Duration::from_secs(60)),
        pacing: Pacing::FlatOut,
        address: Some([127, 0, 0, 1].into()),
        port: 15100,
        scheduler: SchedulerKind::Matrix,
        suppression: Suppression::None,
        on_failure: FailurePolicy::Stop,
        lf_version: Some(LfVersion::V0_13),
        auth: true,
        tls: Some(Tls { certificate: "/plant/tls/rti.crt".into(), key: "/plant/tls/rti.key".into() }),
        trace: Some("/plant/plant.lft".into()),
        record: Some("/plant/plant.tagline".into()),
        results: Some("/plant/plant.csv".into()),
        results_ports: vec!["sensor.reading".into(), "command".into()],
        status: Some(([127, 0, 0, 1], 8080).into()),
        stall_warning: Duration::from_secs(30),
        clock: ClockSettings { sync: ClockSyncMode::On, period: Duration::from_millis(5), exchanges: 4 },
        start_delay: Duration::from_millis(250),
        start_multiple: Some(Duration::from_secs(1)),
        start_timeout: Some(Duration::from_secs(120)),
        limits: Limits {
            payload: 64 << 20,
            backlog: 4 << 20,
            neighbours: 100,
            extra_federates: 8,
            pending_handshakes: 16,
            handshake_timeout: Duration::from_secs(5),
            dead_host_timeout: Duration::from_secs(10),
            resume_window: Duration::from_secs(60),
            executions: 4,
        },
        hla: HlaSettings {
            fom_dir: Some("/plant/foms".into()),
            tls_port: 15101,
            remote_plain: true,
            retraction_handles: false,
            modules: vec!["/plant/foms/plant.xml".into()],
            time: TimeType::Integer,
        },
        log_level: LogLevel::Warn,
    };
    assert_eq!(load(EXAMPLE, &[], &[]), Ok(expected));
}

#[test]
fn the_reference_lists_every_key_with_its_true_default() {
    let rows = REFERENCE.split("## Keys").nth(1).unwrap().lines().filter_map(|line| line.strip_prefix("| `"));
    let rows: Vec<_> = rows.map(|row| row.split_once("` | ").unwrap()).collect();
    let documented: Vec<_> = rows.iter().map(|&(key, _)| key).collect();
    assert_eq!(documented, keys::KEYS.iter().map(|key| key.name).collect::<Vec<_>>());

    let defaults = Settings { federates: 2, ..Settings::default() };
    for (key, rest) in rows {
        if let Some((default, _)) = rest.strip_prefix('`').and_then(|rest| rest.split_once('`')) {
            assert_eq!(load("federates = 2", &[], &[(key, default)]).as_ref(), Ok(&defaults), "{key}");
        }
    }
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let file = "federates = 2\nport = 1\ntransients = 1\nclock.exchanges = 1\nid = 'file'";
    let variables =
        [("TAGLINE_PORT", "2"), ("TAGLINE_CLOCK_EXCHANGES", "2"), ("TAGLINE_ID", "007"), ("TAGLINE_AUTH", "")];
    let settings = load(file, &variables, &[("port", "3")]).unwrap();
    assert_eq!((settings.transients, settings.clock.exchanges, settings.port), (1, 2, 3));
    assert_eq!(settings.id.unwrap().expose(), "007");
}

#[test]
fn only_the_files_own_paths_start_from_its_folder() {
    let settings =
        load("federates = 1\ntls.key = 'k'\ntrace = '/t'", &[("TAGLINE_TLS__CERTIFICATE", "c")], &[]).unwrap();
    assert_eq!(settings.tls, Some(Tls { certificate: "c".into(), key: "/plant/k".into() }));
    assert_eq!(settings.trace, Some("/t".into()));
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let typed =
        EXAMPLE.replace("\"matrix\"", "\" Matrix\"").replace("on_failure", "On-Failure").replace("[clock]", "[CLOCK]");
    let saved = format!("\u{feff}{}", typed.replace("0.13", "v0.13.0").replace('\n', "\r\n"));
    assert_eq!(load(saved, &[], &[]).unwrap(), load(EXAMPLE, &[], &[]).unwrap());
    assert_eq!(load(b"id = 'caf\xe9'", &[], &[]).unwrap_err(), "rti.toml: stream did not contain valid UTF-8");
}

#[test]
fn an_unknown_key_is_answered_with_the_nearest() {
    assert_eq!(error_in("shceduler = 'matrix'"), "rti.toml:1, key shceduler: no such key; did you mean scheduler?");
    assert_eq!(error_in("payload = 1"), "rti.toml:1, key payload: no such key; did you mean limits.payload?");
    assert_eq!(error_in("[clock]\nport = 1"), "rti.toml:2, key clock.port: no such key; did you mean port?");
    assert!(error_in("xyzzy = 1").starts_with("rti.toml:1, key xyzzy: no such key; the keys here are federation, id,"));
    let error = load("", &[("TAGLINE_CLOCK_SYNK", "on")], &[]).unwrap_err();
    assert_eq!(error, "TAGLINE_CLOCK_SYNK: no such key; did you mean TAGLINE_CLOCK_SYNC?");
}

#[test]
fn variables_meant_for_a_federate_are_left_alone() {
    let settings = load("", &[("TAGLINE_FEDERATE_NAME", "sensor"), ("TAGLINE_FEDERATES", "4"), ("PORT", "x")], &[]);
    assert_eq!(settings, Ok(Settings { federates: 4, ..Settings::default() }));
}

#[test]
fn a_wrong_value_is_refused_with_its_file_and_key() {
    for (file, problem) in [
        ("federates = 2.6", "federates: must be a whole number from 1 to 65535, not \"2.6\""),
        ("port = 'yes'", "port: must be a whole number from 0 to 65535, not \"yes\""),
        ("port = 70000", "port: must be a whole number from 0 to 65535, not \"70000\""),
        ("port = [1]", "port: must be a single value"),
        ("auth = 7", "auth: must be true or false, not \"7\""),
        ("scheduler = 'fast'", "scheduler: must be one of incremental, matrix, lbts, not \"fast\""),
        ("lf_version = 0.10", "lf_version: must be text in quotes"),
        ("start_timeout = 5", "start_timeout: \"5\" has no unit; write, for example, \"5 ms\" or \"5 s\""),
        ("clock.period = '0 s'", "clock.period: must be at least 1ns"),
        ("limits.payload = '5 GiB'", "limits.payload: must be from 0 B to 4294967295 bytes, not \"5 GiB\""),
        ("names = [\"a\\nb\"]", "names: \"a\\nb\" holds a control character"),
        ("names = 'a,'", "names: a name must be 1 to 240 bytes long, not 0"),
        ("names = 'a, a'", "names: two federates are called \"a\""),
        ("PORT = 1\nport = 2", "port: is set twice, in different spellings"),
    ] {
        assert_eq!(error_in(file), format!("rti.toml:{}, key {problem}", file.lines().count()));
    }
}

#[test]
fn settings_that_contradict_each_other_are_refused() {
    assert_eq!(load("", &[], &[]), Err(LoadError::NoFederates.to_string()));
    assert_eq!(error_in("transients = 2"), LoadError::NoPersistentFederate { transients: 2, federates: 2 }.to_string());
    assert_eq!(error_in("names = 'a, b, c'"), LoadError::TooManyNames { names: 3, federates: 2 }.to_string());
    assert_eq!(error_in("tls.key = 'k'"), LoadError::HalfOfTls.to_string());
    assert_eq!(error_in("scheduler = 'lbts'\nstop_after = '1s'"), LoadError::StopUnderLbts.to_string());
}

#[test]
fn an_id_may_fill_its_frame_and_is_never_shown() {
    let longest = "s".repeat(255);
    assert_eq!(load("federates = 1", &[], &[("id", &longest)]).unwrap().id, Some(Secret::new(&longest)));
    assert_eq!(error_in(&format!("id = '{longest}s'")), "rti.toml:1, key id: must be 1 to 255 bytes long, not 256");
    assert_eq!(error_in("id = 4711"), "rti.toml:1, key id: must be text in quotes");
    for file in ["\nid = hunter2", "\nid = \"hunter2", "id = 'x'\nid = 'hunter2'"] {
        let error = error_in(file);
        assert!(error.starts_with("rti.toml: TOML parse error at line 2") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_missing_file_is_not_looked_for_under_other_names() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rti.toml"), "federates = 1").unwrap();
    let error = Settings::load(&Sources { file: Some(folder.path().join("rti")), ..Sources::default() }).unwrap_err();
    assert!(error.to_string().contains("rti: No such file"), "{error}");
}

#[test]
fn a_character_that_only_looks_like_syntax_is_named() {
    for (line, character) in [
        ("port\u{a0}= 1", "a no-break space (U+00A0)"),
        ("port =\u{a0}1", "a no-break space (U+00A0)"),
        ("\u{2003}port = 1", "a typographic space (U+2003)"),
        ("port\u{200b} = 1", "an invisible character (U+200B)"),
        ("id = \u{201c}hunter2\u{201d}", "a typographic quotation mark (U+201C)"),
    ] {
        let error = error_in(&format!("# Café\u{2019}s\n{line}\n"));
        assert!(error.contains("line 2") && error.contains(character) && !error.contains("hunter2"), "{error}");
    }
    assert!(!error_in("\u{feff}port = = 1\n# \u{a0}").contains("U+"));
}

#[test]
fn logical_time_may_be_far_longer_than_a_wait() {
    let stop_after = load("federates = 1\nstop_after = '3650 days'", &[], &[]).unwrap().stop_after;
    assert_eq!(stop_after, Some(Duration::from_secs(3650 * 86_400)));
    assert!(error_in("start_timeout = '3650 days'").contains("at most 1 year"));
}

#[test]
fn a_start_multiple_of_zero_is_none() {
    let settings = load("federates = 1\nstart_multiple = '1 s'", &[], &[("start_multiple", "0 s")]);
    assert_eq!(settings.unwrap().start_multiple, None);
}
