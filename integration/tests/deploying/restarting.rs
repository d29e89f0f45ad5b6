//! Transient federates under `tagline run`, and in manifests.

use rustix::process::{Pid, Signal, kill_process};

use super::Project;

/// A sensor that sends to a display every 5 ms. The display's `script` finds the command `tagline` in `$0`.
fn with_display(settings: &str, keys: &str, script: &str) -> Project {
    let tagline = env!("CARGO_BIN_EXE_tagline");
    Project::new(&format!(
        "[federation]\nname = 'plant'\n{settings}\n\
         [[federate]]\nname = 'sensor'\ncommand = ['tagline', 'example', 'sensor']\n\
         parameters = {{ period_ms = 5, report_every = 1 }}\n\
         [[federate]]\nname = 'display'\ntransient = true\n{keys}\n\
         command = ['sh', '-c', '{script}', '{tagline}']\n\
         [[connection]]\nfrom = 'sensor.reading'\nto = 'display.input'\n"
    ))
}

#[test]
fn a_federate_that_is_killed_comes_back_until_its_limit_is_used_up() {
    let script = r#"echo >>lives; life=$(($(wc -l <lives))); echo "life $life is $$"; mkfifo out$life; \
        (read line; echo "life $life has an input"; cat >/dev/null) <out$life & exec "$0" example logger >out$life"#
        .replace("\\\n", "");
    let project = with_display("", "restart = 'on-failure'", &script);
    let mut run = project.start("run plant.toml");
    for life in 1..=11 {
        let pid = Pid::from_raw(run.await_log(&format!("life {life} is ")).parse().unwrap()).unwrap();
        run.await_log(&format!("life {life} has an input"));
        kill_process(pid, Signal::KILL).unwrap();
    }
    let exit = run.exit();
    exit.assert_reports(1, &["error: lost", "display", "killed by SIGKILL, and restart_limit (10) is used up"]);
    exit.assert_reports(1, &["warning: display failed 11 times"]);
    exit.assert_reports(1, &["plant failed after", "display joined 11 times and missed"]);
}

#[test]
fn the_others_complete_without_a_transient_that_fails_or_never_comes() {
    for (script, warning) in [("exit 3", "display exited with status 3"), ("exec sleep 1000", "")] {
        let project = with_display("stop_after = '50 ms'", "", script);
        let exit = project.run("run plant.toml");
        exit.assert_reports(0, &["plant completed", "display never joined, and missed 11 messages"]);
        assert!(exit.log.contains(warning), "{}", exit.log);
    }
}

#[test]
fn manifests_restart_a_transient_as_often_as_the_file_says() {
    let project = with_display("", "restart = 'on-failure'\nrestart_limit = 7", "true");
    for (format, expected) in [("compose", r#"restart: "on-failure:7""#), ("kubernetes", "backoffLimit: 7")] {
        let manifest = project.output(&format!("export {format} plant.toml"));
        assert!(manifest.matches(expected).count() == 1 && manifest.contains("transient = true"), "{manifest}");
    }
}
