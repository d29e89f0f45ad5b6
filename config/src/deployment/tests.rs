use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

use super::*;
use crate::{Connection, Flag, Pacing, Port, SchedulerKind, Secret, Suppression, Tls};

const FULL: &str = include_str!("../../fixtures/format-1.toml");
const PLAIN: &str = include_str!("../../fixtures/format-1-defaults.toml");
const REFERENCE: &str = include_str!("../../../docs/deployment-file.md");

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn load_with(&self, text: &str, flags: Vec<Flag>) -> Result<Deployment, String> {
        fs::write(self.path("plant.toml"), text).unwrap();
        let overrides = Sources { environment: Some(HashMap::new()), flags, file: None };
        Deployment::load(&self.path("plant.toml"), &overrides, 0).map_err(|error| self.shorten(error))
    }

    fn load(&self, text: &str) -> Result<Deployment, String> {
        self.load_with(text, Vec::new())
    }

    fn shorten(&self, error: LoadError) -> String {
        error.to_string().replace(&format!("{}/", self.0.path().display()), "")
    }
}

/// Each as "sender.port receiver.port", with its delay and LF port.
fn connections(Settings { names, connections, .. }: &Settings) -> Vec<String> {
    let port = |Port { federate, name }: &Port| format!("{}.{name}", names[usize::from(*federate)]);
    let describe = |c: &Connection| format!("{} {} {:?} {:?}", port(&c.from), port(&c.to), c.after, c.lf_port);
    connections.iter().map(describe).collect()
}

#[test]
fn a_file_of_format_1_keeps_its_defaults() {
    let folder = Folder::new();
    let Deployment { settings, federates, .. } = folder.load(PLAIN).unwrap();
    assert_eq!(connections(&settings), ["sensor.reading planner.input Some(10ms) None"]);
    assert_eq!((settings.address, settings.port, settings.id), (Some([127, 0, 0, 1].into()), 0, None));
    assert_eq!((settings.on_failure, settings.pacing), (FailurePolicy::Stop, Pacing::RealTime));
    assert_eq!((settings.stop_after, settings.start_delay), (None, Duration::from_millis(10)));
    assert_eq!((federates[1].kind, federates[1].count, &*federates[1].folder), (Kind::Native, None, folder.0.path()));
}

#[test]
fn a_file_of_format_1_keeps_its_meaning() {
    let folder = Folder::new();
    let Deployment { settings, federates, host, tls_ca, image, rti_image, .. } = folder.load(FULL).unwrap();
    assert_eq!(
        connections(&settings),
        [
            "clock.tick sensor[0].tick None Some(0)",
            "clock.tick sensor[1].tick None Some(0)",
            "sensor[0].reading filter[0].own Some(10ms) None",
            "sensor[1].reading filter[1].own Some(10ms) None",
            "sensor[0].reading filter[0].all Some(0ns) None",
            "sensor[0].reading filter[1].all Some(0ns) None",
            "sensor[1].reading filter[0].all Some(0ns) None",
            "sensor[1].reading filter[1].all Some(0ns) None",
            "filter[0].mean display.in None Some(4)",
            "filter[1].mean display.in None Some(5)",
            "filter[1].alarm sensor[0].reset Some(10ms) None",
        ]
    );
    let mut expected = Settings {
        federation: "plant".into(),
        id: Some(Secret::new("hunter2")),
        federates: 6,
        names: ["clock", "sensor[0]", "sensor[1]", "filter[0]", "filter[1]", "display"].map(String::from).into(),
        natives: (1..5).collect(),
        connections: settings.connections.clone(),
        address: Some([0, 0, 0, 0].into()),
        port: 15100,
        scheduler: SchedulerKind::Matrix,
        suppression: Suppression::Ndt,
        stop_after: Some(Duration::from_millis(1500)),
        pacing: Pacing::FlatOut,
        on_failure: FailurePolicy::Continue,
        trace: Some(folder.path("out/plant.lft")),
        tls: Some(Tls { certificate: folder.path("rti.crt"), key: folder.path("rti.key") }),
        ..Settings::default()
    };
    expected.limits.backlog = 4 << 20;
    assert_eq!((settings, tls_ca), (expected, Some(folder.path("ca.crt"))));
    assert_eq!([host, image, rti_image].map(Option::unwrap), ["rti.example", "plant:1", "tagline:1"]);

    let kinds = Vec::from_iter(federates.iter().map(|federate| federate.kind));
    assert_eq!(kinds, [Kind::Lf, Kind::Native, Kind::Native, Kind::LfTypeScript]);
    let sensor = &federates[1];
    assert_eq!((sensor.command.join(" "), &sensor.folder), ("./sensor --channel 3".into(), &folder.path("sensors")));
    assert_eq!(format!("{:?}", sensor.environment), r#"{"RUST_LOG": "debug", "Retries": "2"}"#);
    assert_eq!(sensor.parameters.as_deref(), Some(r#"{"Taps":[1,2],"gain":0.5,"model":{"name":"a.b"}}"#));
    assert_eq!((sensor.image.as_deref(), &sensor.image_command), (Some("sensor:1"), &Some(vec!["/sensor".into()])));
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let folder = Folder::new();
    let changes = [
        ("[federation]", "[Federation]"),
        ("[limits]", "[Federation.Limits]"),
        ("[[federate]]", "[[FEDERATE]]"),
        ("lf_port", "LF-Port"),
        ("\"lf\"", "\"LF\""),
        ("\"broadcast\"", "\" Broadcast\""),
        ("\"10ms\"", "\"0.01 S\""),
        ("count = 2", "count = \"2\""),
        ("\n", "\r\n"),
    ];
    let typed = changes.iter().fold(FULL.to_owned(), |text, (clean, typed)| text.replace(clean, typed));
    let load = |text: &str| Deployment { lines: Lines::default(), ..folder.load(text).unwrap() };
    assert_eq!(load(&format!("\u{feff}{typed}")), load(FULL));
    assert_eq!(folder.load(&FULL.replace("flat-out", "Flat_Out")).unwrap().settings.pacing, Pacing::FlatOut);
}

#[test]
fn a_wrong_file_is_refused_with_the_place_and_the_cause() {
    let folder = Folder::new();
    for (right, wrong, expected) in [
        ("format = 1", "format = 2\nnew = 1", "key format: is 2, and this release reads up to 1"),
        ("format = 1", "pacing = 'flat-out'", "key pacing: belongs under [federation]"),
        ("[[connection]]", "[[connections]]", "key connections: no such key; did you mean connection?"),
        ("name = \"plant\"", "", "key federation.name: is missing"),
        ("scheduler", "shceduler", "key federation.shceduler: no such key; did you mean scheduler?"),
        ("port = 15100", "federates = 6", "key federation.federates: follows from the rest of the file"),
        ("port = 15100", "id = 'hunter2'", "key federation.secret: is a second secret"),
        ("port = 15100", "limits.backlog = 5000", "key limits.backlog: is set twice"),
        ("\"1.5 s\"", "15", "key federation.stop_after: \"15\" has no unit"),
        ("key = \"rti.key\"", "", "key tls: TLS needs both"),
        ("\"matrix\"", "'lbts'", "key federation.stop_after: `stop_after` does not apply under lbts"),
        ("name = \"clock\"", "", "federate 1, key name: is missing"),
        ("\"clock\"", "\"a\\nb\"", "federate 1, key name: \"a\\nb\" holds a control character"),
        ("\"filter\"", "'sensor'", "federate \"sensor\", key name: an earlier federate is also called \"sensor\""),
        ("\"display\"", "'filter[1]'", "federate \"filter[1]\", key name: an earlier federate is also called"),
        ("folder", "foldr", "federate \"sensor\", key foldr: no such key; did you mean folder?"),
        ("folder", "cwd", "federate \"sensor\", key cwd: no such key; the keys here are name, command,"),
        ("count = 2", "count = 2.5", "federate \"sensor\", key count: must be a whole number from 1 to 65535"),
        ("count = 2", "count = 65535", "federate \"sensor\", key count: takes the federation past the limit"),
        ("kind = \"lf\"", "kind = 'lf'\ncount = 2", "federate \"clock\", key count: lfc compiles each member"),
        ("[\"bin/federate__clock\"]", "'a b'", "federate \"clock\", key command: must be a list of words"),
        ("[\"bin/federate__clock\"]", "[]", "federate \"clock\", key command: must begin with a program"),
        ("Retries = 2", "V = 3.10", "federate \"sensor\", key environment: V: each value must be text in quotes"),
        ("Retries", "TAGLINE_FEDERATE_RTI", "federate \"sensor\", key environment: TAGLINE_FEDERATE_RTI is set by"),
        ("gain = 0.5", "gain = inf", "federate \"sensor\", key parameters: JSON cannot carry inf"),
        (
            "sensor.tick",
            "sensr.tick",
            "connection 1, key to: no federate is called \"sensr\"; did you mean \"sensor\"?",
        ),
        ("sensor.tick", "sensor", "connection 1, key to: must be a federate and a port"),
        ("lf_port = 0", "", "connection 1, key lf_port: is missing"),
        ("\"10ms\"", "'10'", "connection 2, key after: \"10\" has no unit"),
        ("after = \"10ms\"", "lf_port = 1", "connection 2, key lf_port: is only for joining an LF and a native"),
        ("count = 2", "count = 3", "connection 2, key to: 3 senders and 2 receivers cannot pair one to one"),
        ("filter.all", "filter.own", "connection 3, key to: an earlier connection joins the same two ports"),
        ("lf_port = 4", "lf_port = 65535", "connection 4, key lf_port: leaves too few numbers for the bank"),
        ("filter[1]", "filter[2]", "connection 5, key from: the members of \"filter\" are 0 to 1, not \"2\""),
        (
            "display.tick\"",
            "filter[0].tick\"\nlf_port = 0\n[[connection]]\nfrom = 'clock.b'\nto = 'filter.b'\nlf_port = 0",
            "connection 7, key lf_port: an earlier connection has taken the receiver's port 0",
        ),
    ] {
        let error = folder.load(&FULL.replacen(right, wrong, 1)).unwrap_err();
        assert!(
            error.contains("plant.toml") && error.contains(&format!(", {expected}")) && !error.contains("hunter2"),
            "{error}"
        );
    }
    let error = folder.load(&FULL.replace("\"matrix\"", "'lbts'").replace("stop_after", "#")).unwrap_err();
    assert!(error.contains(", key federation.scheduler: lbts has no connections"), "{error}");
    let error = folder.load("[federation]\nname = 'a'\n[federate]\nname = 'b'").unwrap_err();
    assert!(error.starts_with("plant.toml:3, key federate: must be written [[federate]]"), "{error}");
}

#[test]
fn a_native_federate_can_be_transient_and_restarted() {
    let load = |keys: &str| {
        let others = "federation.name = 'plant'\n[[federate]]\nname = 'hub'";
        Folder::new().load(&format!("{others}\n[[federate]]\nname = 'display'\n{keys}"))
    };
    let restarted = "transient = true\ncommand = ['display']\nrestart = 'on-failure'";
    let bank = load(&format!("{restarted}\ncount = 2")).unwrap();
    assert_eq!((&bank.settings.native_transients, bank.federates[1].restart_limit()), (&[1, 2].into(), Some(10)));
    let remote = Folder::new().load(&bank.for_remote_rti(&[]).unwrap()).unwrap();
    assert_eq!(remote.settings.native_transients, bank.settings.native_transients);
    assert_eq!(load(&format!("{restarted}\nrestart_limit = 3")).unwrap().federates[1].restart_limit(), Some(3));
    assert_eq!(load("transient = true").unwrap().federates[1].restart_limit(), None);
    for (keys, expected) in [
        ("transient = true\nkind = 'lf'", "key transient: applies only to native tag federates"),
        ("command = ['display']\nrestart = 'on-failure'", "key restart: needs transient = true"),
        ("transient = true\nrestart = 'on-failure'", "key restart: needs a command or an image"),
        ("transient = true\nrestart_limit = 3", "key restart_limit: needs restart = \"on-failure\""),
    ] {
        let error = load(keys).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    let alone = "federation.name = 'plant'\nfederate = [{ name = 'display', transient = true }]";
    assert!(Folder::new().load(alone).unwrap_err().contains("at least one must be persistent"));
}

#[test]
fn all_errors_of_a_file_come_at_once_in_the_order_of_their_lines() {
    let text = "[federation]\nname = 'plant'\npacng = 'flat-out'\n\n\
        [[federate]]\nname = 'a'\ncomand = ['a']\n\n\
        [[connection]]\nfrom = 'b.out'\nStop_After = '1 s'\n";
    let expected = [
        "5 errors:",
        "  plant.toml:3, key federation.pacng: no such key; did you mean pacing?",
        "  plant.toml:7, federate \"a\", key comand: no such key; did you mean command?",
        "  plant.toml:9, connection 1, key to: is missing",
        "  plant.toml:10, connection 1, key from: no federate is called \"b\"",
        "  plant.toml:11, connection 1, key Stop_After: belongs under [federation]",
    ];
    for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        assert_eq!(Vec::from_iter(Folder::new().load(&text).unwrap_err().lines()), expected);
    }
    let many = Folder::new().load(&"[[federate]]\n".repeat(1000)).unwrap_err();
    assert!(many.starts_with("at least 50 errors:") && many.lines().count() == 51, "{many}");
}

#[test]
fn the_names_of_ports_and_federates_may_hold_dots() {
    let text = "federation.name = 'plant'\n\
        federate = [{ name = 'ev' }, { name = 'ev.1' }, { name = 'bank', count = 2 }]\n\
        connection = [{ from = 'ev.2.soc', to = 'ev.1.soc.in' }, { from = 'bank[1].a.b', to = 'ev.1' }]";
    let Deployment { settings, .. } = Folder::new().load(text).unwrap();
    let ends = Vec::from_iter(settings.connections.into_iter().flat_map(|each| [each.from, each.to]));
    assert_eq!(ends, [Port::new(0, "2.soc"), Port::new(1, "soc.in"), Port::new(3, "a.b"), Port::new(0, "1")]);
}

#[test]
fn stopped_by_keeps_all_others_a_microstep_behind() {
    let folder = Folder::new();
    let with = |name: &str| PLAIN.replace("[federation]", &format!("[federation]\nstopped_by = '{name}'"));
    let deployment = folder.load(&with("planner")).unwrap();
    assert_eq!(connections(&deployment.settings)[1..], ["planner. sensor. Some(0ns) None"]);
    assert_eq!(folder.load(&deployment.for_remote_rti(&[]).unwrap()).unwrap().settings, deployment.settings);
    assert!(folder.load(&with("planer")).unwrap_err().contains("did you mean \"planner\"?"));
    let with_lf = FULL.replace("[federation]", "[federation]\nstopped_by = 'clock'");
    assert!(folder.load(&with_lf).unwrap_err().contains("only where all federates are native"));
}

#[test]
fn a_list_reaches_a_remote_rti_as_it_was_written() {
    let folder = Folder::new();
    for (list, ports) in [("[]", &[][..]), ("''", &[]), ("['x,y', 'z']", &["x,y", "z"]), ("'x, z'", &["x", "z"])] {
        let text = PLAIN.replace("[federation]", &format!("[federation]\nresults_ports = {list}"));
        let remote = folder.load(&text).unwrap().for_remote_rti(&[]).unwrap();
        assert_eq!(folder.load(&remote).unwrap().settings.results_ports, ports);
    }
}

#[test]
fn no_file_is_written_that_a_remote_rti_could_not_read() {
    let deployment = Folder::new().load(PLAIN).unwrap();
    let error = deployment.for_remote_rti(&[("host", "x".repeat(8 << 20))]).unwrap_err();
    assert!(error.to_string().contains("would pass the limit of 8 MiB"), "{error}");
}

#[test]
fn flags_override_settings_but_not_the_federates() {
    let flag = |key: &str, value: &str| vec![Flag { spelling: "--set".into(), key: key.into(), value: value.into() }];
    assert_eq!(Folder::new().load_with(FULL, flag("port", "7")).unwrap().settings.port, 7);
    assert!(Folder::new().load_with(FULL, flag("federates", "7")).unwrap_err().contains("lists its federates"));
}

#[test]
fn flags_and_variables_give_a_deployments_own_keys_and_the_last_secret_counts() {
    let folder = Folder::new();
    fs::write(folder.path("plant.toml"), FULL).unwrap();
    fs::write(folder.path("secret"), "filed").unwrap();
    let file = folder.path("secret").display().to_string();
    let load = |(variable, given): (&str, &str), (key, value): (&str, &str)| {
        let flags = vec![Flag { spelling: "--set".into(), key: key.into(), value: value.into() }];
        let overrides = Sources { environment: Some([(variable.into(), given.into())].into()), flags, file: None };
        Deployment::load(&folder.path("plant.toml"), &overrides, 0).map_err(|error| error.to_string())
    };
    let Deployment { host, settings, .. } = load(("TAGLINE_HOST", "lab"), ("secret_file", &file)).unwrap();
    assert_eq!((host.as_deref(), settings.secret()), (Some("lab"), &b"filed"[..]));
    assert_eq!(load(("TAGLINE_SECRET_FILE", "missing"), ("secret", "typed")).unwrap().settings.secret(), b"typed");
    let error = load(("TAGLINE_HOST", "lab"), ("secretfile", "s")).unwrap_err();
    assert_eq!(error, "--set: no such key; did you mean secret_file?");
}

#[test]
fn a_secret_file_is_read_without_its_line_break() {
    let folder = Folder::new();
    fs::write(folder.path("secret"), "\u{feff}hunter2\r\n").unwrap();
    let deployment = folder.load(&FULL.replace("secret = \"hunter2\"", "secret_file = 'secret'")).unwrap();
    assert_eq!(deployment.settings.id, Some(Secret::new("hunter2")));
    let error = folder.load(&FULL.replace("secret = \"hunter2\"", "secret_file = '/dev/zero'")).unwrap_err();
    assert!(error.ends_with("secret_file: cannot read /dev/zero: it is too large to be a secret"), "{error}");
}

#[test]
fn programs_are_found_from_the_files_folder_or_named_as_missing() {
    let folder = Folder::new();
    let find = |text: &str| folder.load(text).unwrap().programs(Path::new("/me")).map_err(|e| folder.shorten(e));
    let text = PLAIN.replace("python", "tagline");
    let place = ", federate \"sensor\", key command";
    assert!(find(&text).unwrap_err().contains(&format!("{place}: there is no program \"./sensor\"")));
    fs::write(folder.path("sensor"), "").unwrap();
    assert!(find(&text).unwrap_err().ends_with(&format!("{place}: \"./sensor\" is not executable")));
    fs::set_permissions(folder.path("sensor"), fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(find(&text).unwrap(), [Some(folder.path("sensor")), Some("/me".into())]);
    let bare = text.replace("[\"./sensor\"]", "['sensor']\nenvironment.PATH = 'bin'");
    assert!(find(&bare).unwrap_err().ends_with("on the PATH; did you mean \"./sensor\"?"));
}

#[test]
fn a_remote_rti_gets_the_same_federation_and_nothing_private() {
    let folder = Folder::new();
    let original = folder.load(FULL).unwrap();
    let text = original.for_remote_rti(&[("port", "7".into())]).unwrap();
    assert!(["hunter2", "RUST_LOG", "gain", "--channel"].iter().all(|private| !text.contains(private)), "{text}");
    assert_eq!(folder.load(&text).unwrap().settings, Settings { id: None, port: 7, ..original.settings });
}

#[test]
fn the_reference_lists_every_key() {
    fn names<T>(keys: &[crate::keys::Key<T>]) -> Vec<&str> {
        crate::keys::names(keys).collect()
    }
    for (heading, keys) in [
        ("`[federation]`", names(federation::KEYS)),
        ("`[[federate]]`", names(federate::KEYS)),
        ("`[[connection]]`", names(connection::KEYS)),
    ] {
        let section = REFERENCE.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
        let documented = section.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
        assert_eq!(Vec::from_iter(documented), keys);
    }
}
