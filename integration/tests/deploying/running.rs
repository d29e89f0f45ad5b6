//! `tagline run`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rustix::process::Signal;
use tagline_client::{Options, hla};

use super::{CONTROL, CONTROLLER_PARAMETERS, Project, SENSORS, motor_line};
use crate::harness::{ID, Process, write_credentials};

const TAGLINE: &str = env!("CARGO_BIN_EXE_tagline");

/// The control loop with no end, where a shell script stands in for the controller. `$0` is tagline.
fn control_with(script: &str) -> Project {
    let command = format!("['sh', '-c', '''{script}''', '{TAGLINE}']");
    Project::new(&CONTROL.replace(r#"["tagline", "example", "controller"]"#, &command).replace("stop_after", "#"))
}

/// Processes that ignore SIGTERM and hold the FIFO `alive` open, among them a group of their own.
const STUBBORN: &str =
    r#"trap "" TERM; exec 3>alive; sleep 600 & exec perl -e 'setpgrp; fork or warn "ready\n"; sleep 600' "#;

/// Does `end` to a run of [`STUBBORN`], and returns once none of its processes is left.
fn outlive(end: impl FnOnce(&mut Process)) {
    let project = control_with(STUBBORN);
    project.make_fifo("alive");
    let mut reader = Command::new("cat");
    reader.arg(project.folder().join("alive"));
    let (mut reader, mut run) = (Process::spawn(reader), project.start("run plant.toml"));
    run.await_log("controller | ready");
    end(&mut run);
    reader.exit().assert_calm();
}

#[test]
fn an_interrupt_leaves_no_process() {
    outlive(|run| {
        run.signal(Signal::INT);
        run.exit().assert_reports(2, &["control was interrupted"]);
    });
}

#[test]
fn sigkill_leaves_no_process() {
    outlive(|run| run.signal(Signal::KILL));
}

#[test]
fn a_federate_that_never_joins_is_named() {
    for status in [0, 3] {
        let exit = control_with(&format!("printf 'last words' >&2; exit {status}")).run("run plant.toml");
        exit.assert_reports(1, &[&format!("error: controller exited with status {status} before it joined")]);
        assert!(exit.log.contains("controller | last words\n") && !exit.log.contains("error: motor"), "{}", exit.log);
    }
}

#[test]
fn an_hla_federate_that_never_joins_ends_the_run_that_others_have_joined() {
    let project = Project::new(&format!(
        "federation = {{ name = 'default', scheduler = 'lbts', secret = '{ID}' }}
        federate = [{{ name = 'early' }}, {{ name = 'quitter', command = ['cat', 'cue'] }}]"
    ));
    project.make_fifo("cue");
    let mut run = project.start("run plant.toml");
    let mut options = Options::new(super::address_of(&mut run), "early");
    options.secret = ID.into();
    let _early = hla::Federate::join(options).unwrap();
    project.write("cue", "");
    run.exit().assert_reports(1, &["error: quitter exited with status 0 before it joined"]);
}

#[test]
fn the_start_waits_for_native_federates_whatever_transients_says() {
    let text = CONTROL.replace(r#"command = ["tagline", "example", "controller"]"#, "");
    let project = Project::new(&format!("{text}\n[[federate]]\nname = 'visitor'\nkind = 'lf'"));
    let run = format!("run plant.toml --set transients=2 --set stop_after=5ms --set start_delay=0 --set secret={ID}");
    let exit = project.run(&format!("{run} --set start_timeout=300ms"));
    exit.assert_reports(1, &["still missing", "(controller), federate 2 (visitor), of which 1 may be transient"]);

    let mut run = project.start(&run);
    let variables = [("RTI", &*super::address_of(&mut run)), ("FEDERATION", "control"), ("SECRET", ID)];
    Process::spawn(super::federate("controller", &variables)).exit().assert_calm();
    assert!(run.exit().log.contains(&motor_line(5)));
}

#[cfg(target_os = "linux")]
#[test]
fn parameters_may_fill_a_variable_and_no_more() {
    let longest = (128 << 10) - r#"TAGLINE_FEDERATE_PARAMETERS={"a":""}"#.len() - 1;
    let with = |length| {
        let federate = format!("name = 'f', command = ['true'], parameters.a = '{}'", "x".repeat(length));
        Project::new(&format!("federation.name = 'plant'\nfederate = [{{ {federate} }}]"))
    };
    with(longest).run("run plant.toml").assert_reports(1, &["f exited with status 0"]);
    for command in ["check", "export compose", "export kubernetes"] {
        with(longest + 1).run(&format!("{command} plant.toml")).assert_reports(255, &["key parameters", "128 KiB"]);
    }
}

#[test]
fn no_output_overwrites_a_file_that_the_run_reads() {
    let project = Project::new("federation.name = 'plant'\nfederate = [{ name = 'f', command = ['true'] }]");
    project.write("secret", "0123456789abcdef");
    project.write("settings.toml", "federates = 1");
    for (command, cause) in [
        ("run plant.toml --record ./plant.toml", "`record`: would overwrite plant.toml"),
        ("run plant.toml --set secret_file=secret --set results=secret", "`results`: would overwrite secret"),
        ("--config settings.toml --trace settings.toml", "`trace`: would overwrite settings.toml"),
    ] {
        project.run(command).assert_reports(255, &[cause]);
    }
}

#[test]
fn one_failure_stops_the_run_unless_the_file_says_otherwise() {
    // The collector takes only whole numbers, so it fails at the first reading.
    let text = SENSORS.replace(r#""example", "logger""#, r#""example", "collector""#).replace("flat-out", "real-time");
    let project = Project::new(&text.replace("report_every = 1000", "report_every = 10"));
    project.run("run plant.toml --set stop_after=1h").assert_reports(1, &["error: logger exited with status 1"]);

    let exit = project.run("run plant.toml --set on_failure=continue --set pacing=flat-out --set stop_after=10s");
    exit.assert_reports(1, &["error: logger exited with status 1"]);
    assert!(!exit.log.contains("stopping at") && !exit.log.contains("stopped by"), "{}", exit.log);
}

#[test]
fn a_failure_after_the_federates_part_still_fails_the_run() {
    let exit = control_with(r#""$0" example controller; exit 4"#).run("run plant.toml --set stop_after=5ms");
    exit.assert_reports(1, &["error: controller exited with status 4"]);
}

#[test]
fn a_federate_gets_its_own_words_folder_and_variables() {
    let project = Project::new(
        r#"federation = { name = "plant", secret = "s" }
        [[federate]]
        name = "a; b"
        kind = "lf"
        command = ["./show", "$HOME *"]
        folder = "work"
        environment = { COLOUR = "$red" }"#,
    );
    fs::create_dir(project.folder().join("work")).unwrap();
    std::os::unix::fs::symlink("/bin/echo", project.folder().join("show")).unwrap();
    let mut run = project.start("run plant.toml");
    let address = super::address_of(&mut run);
    assert_eq!(run.await_log("a; b | "), format!("$HOME * --rti {address} -i s"));

    let text = fs::read_to_string(project.folder().join("plant.toml")).unwrap();
    project.write("plant.toml", &text.replace(r#""./show", "$HOME *""#, r#""sh", "-c", "echo ${PWD##*/} $COLOUR""#));
    assert_eq!(project.start("run plant.toml").await_log("a; b | "), "work $red");
}

#[test]
fn a_federate_with_no_command_joins_from_outside_over_tls() {
    let text = CONTROL.replace(r#"command = ["tagline", "example", "controller"]"#, "");
    let project = Project::new(&format!("{text}\n[tls]\ncertificate = 'rti.crt'\nkey = 'rti.key'"));
    write_credentials(project.folder(), "rti");
    let mut run = project.start("run plant.toml --set stop_after=20ms");
    let file = run.await_log("awaiting controller; start each with its TAGLINE_FEDERATE_NAME and the variables in ");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let variables = fs::read_to_string(&file).unwrap();
    let secret = variables.split_once("SECRET='").unwrap().1.split('\'').next().unwrap();

    let mut outsider = Command::new("sh");
    outsider.args(["-c", r#". "$1"; exec "$0" example controller"#, TAGLINE, &file]);
    outsider.env("TAGLINE_FEDERATE_NAME", "controller").env("TAGLINE_FEDERATE_PARAMETERS", CONTROLLER_PARAMETERS);
    Process::spawn(outsider).exit().assert_calm();
    let exit = run.exit();
    exit.assert_calm();
    assert!(exit.log.contains(&motor_line(20)) && secret.len() == 32 && !exit.log.contains(secret), "{}", exit.log);
    assert!(!fs::exists(file).unwrap());
}

#[test]
fn a_wrong_file_starts_nothing() {
    let project = control_with("touch started");
    let text = fs::read_to_string(project.folder().join("plant.toml")).unwrap();
    for (ending, place) in [
        ("[[federate]]\nname = 'late'\ncommand = ['./missing']", ", federate \"late\", key command"),
        ("[tls]\ncertificate = 'missing'\nkey = 'missing'", ", key tls.certificate"),
    ] {
        project.write("plant.toml", &format!("{text}\n{ending}"));
        for command in ["check", "run"] {
            project.run(&format!("{command} plant.toml")).assert_reports(255, &[place, "missing"]);
        }
    }
    assert!(!project.folder().join("started").exists());
}

/// As near to containers as a test can come: the exported RTI's file, and a network for each federate.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs `ip` and the right to make network namespaces"]
fn an_exported_federation_runs_with_each_federate_in_a_network_of_its_own() {
    use super::federate;
    use crate::hosts::{NEAR, on_hosts};

    let project = Project::new(&CONTROL.replace("1 s", "50 ms"));
    let manifest = project.output("export kubernetes plant.toml");
    let lines = manifest.split_once("federation.toml: |\n").unwrap().1.lines();
    let file = Vec::from_iter(lines.take_while(|line| line.is_empty() || line.starts_with("    "))).join("\n");
    project.write("rti.toml", &file.replace("/run/secrets/tagline/", ""));
    let secret = project.write("secret", &format!("{ID}\n"));
    on_hosts(|hosts: &[_; 2]| {
        let mut rti = project.start("run rti.toml");
        rti.await_log("awaiting motor, controller");
        assert!(project.output("why 127.0.0.1:15046").contains("motor"), "the readiness probe");
        let address = format!("{NEAR}:15045");
        let variables = [("RTI", &*address), ("FEDERATION", "control"), ("SECRET_FILE", secret.to_str().unwrap())];
        let start = |index: usize, name| {
            let command = federate(name, &variables);
            hosts[index].run(|| Process::spawn(command))
        };
        let (mut motor, mut controller) = (start(0, "motor"), start(1, "controller"));
        assert_eq!(motor.exit().log, motor_line(50) + "\n");
        controller.exit().assert_calm();
        rti.exit().assert_calm();
    });
}

#[test]
fn lf_federates_get_a_host_that_they_can_read_or_the_file_is_refused() {
    let with = |keys| {
        let federate = "name = 'a', kind = 'lf', command = ['echo']";
        Project::new(&format!("federation = {{ name = 'plant', {keys} }}\nfederate = [{{ {federate} }}]"))
    };
    with("host = 'Localhost'").start("run plant.toml").await_log("a | --rti localhost:");
    for (keys, key) in [("address = '::1'", "federation.address"), ("host = '::1'", "federation.host")] {
        with(keys).run("check plant.toml").assert_reports(255, &[key, "IPv4"]);
    }
}

#[test]
fn a_run_and_a_delay_may_span_years_of_logical_time() {
    const DAYS_400_MS: u64 = 400 * 86_400_000;
    let text = SENSORS.replace("1, report_every = 1000", &format!("{DAYS_400_MS}, report_every = 1"));
    let log = Project::new(&text.replace("10 ms", "800 days").replace("10 s", "200 years")).output("run plant.toml");
    // The sensor reports at 0 to 182 periods, and the last two would arrive beyond the stop.
    assert_eq!(log.matches("temperature = ").count(), 181, "{log}");
}

#[test]
fn a_killed_federate_is_lost_though_its_child_keeps_the_connection() {
    let project = control_with(r#""$0" example controller & cat cue; kill -s KILL $$"#);
    project.make_fifo("cue");
    let mut run = project.start("run plant.toml");
    run.await_log("starting 2 federates");
    project.write("cue", "");
    run.exit().assert_reports(1, &["error: lost federate 1 (controller)", "its process was killed by SIGKILL"]);
}
