//! `tagline serve`.

use std::fs;
use std::net::{TcpListener, TcpStream};

use rustix::process::Signal;
use tagline_client::{Event, Federate, Options};
use tagline_protocol::FederateId;
use tagline_protocol::lf::{FromFederate, Neighbours, Rejection, ToFederate};

use super::{CONTROL, Project, address_of, federate, motor_line};
use crate::harness::{self, ID, Process, write_credentials};

const STEPS: u32 = 20;

fn control(name: &str, more: &str) -> String {
    let settings = format!("name = '{name}'\npacing = 'flat-out'\n{more}");
    CONTROL.replace("name = \"control\"", &settings).replace("1 s", &format!("{STEPS} ms"))
}

fn lf(name: &str, more: &str) -> String {
    format!("[federation]\nname = '{name}'\nstart_delay = '0'\n{more}\n[[federate]]\nname = 'a'\nkind = 'lf'")
}

/// The controller of the control loop, which goes on only when the test says so.
struct Controller(Federate, f64);

impl Controller {
    /// Answers one speed, unless the run is over.
    fn step(&mut self) -> bool {
        let Self(federate, accumulated) = self;
        while let Ok(Some(event)) = federate.next_event() {
            if let Event::Input(speed) = event {
                let error = 100.0 - speed.value::<f64>().unwrap();
                *accumulated += if federate.time().is_zero() { 0.0 } else { error * 0.001 };
                federate.send("torque", &(20.0 * error + 40.0 * *accumulated)).unwrap();
                return true;
            }
        }
        false
    }
}

#[test]
fn of_a_hundred_federations_ten_fail_alone_and_then_run_again() {
    let project = Project::new("");
    let names = Vec::from_iter((0..100).map(|number| format!("c{number}")));
    names.iter().for_each(|name| _ = project.write(name, &control(name, "")));
    let mut server = project.start(&format!("serve --port 0 {}", names.join(" ")));
    let address = address_of(&mut server);
    let begin = |name: &String| {
        let motor = Process::spawn(federate("motor", &[("RTI", &address), ("FEDERATION", name)]));
        let mut options = Options::new(&address, "controller");
        options.federation = name.clone();
        let mut controller = Controller(Federate::join(options).unwrap(), 0.0);
        assert!((0..5).all(|_| controller.step()));
        (motor, controller)
    };
    let finish = |(mut motor, mut controller): (Process, Controller)| {
        while controller.step() {}
        assert_eq!(motor.exit().log, motor_line(STEPS) + "\n");
    };
    let mut running = Vec::from_iter(names.iter().map(begin));
    if let Some(threads) = server.status_field("Threads") {
        assert!(threads as usize <= std::thread::available_parallelism().unwrap().get() + 5, "{threads} threads");
    }

    for (motor, mut controller) in running.split_off(90) {
        motor.signal(Signal::KILL);
        while controller.step() {}
    }
    running.into_iter().for_each(finish);
    for (index, name) in names.iter().enumerate() {
        server.await_log(&format!(
            "{name:?}}}: run 1 {}",
            if index < 90 { "completed" } else { "failed: lost federate 0 (motor)" }
        ));
    }
    for name in &names[89..] {
        finish(begin(name));
        server.await_log(&format!("{name:?}}}: run 2 completed"));
    }
}

#[test]
fn lf_federates_are_routed_by_their_id_and_each_run_keeps_its_trace() {
    let project = Project::new(&lf("mine", &format!("secret = '{ID}'\ntrace = 'mine.lft'")));
    project.write("other.toml", &lf("other", "secret = 'other'"));
    let mut server = project.start("serve other.toml plant.toml --port 0");
    let address = address_of(&mut server).parse().unwrap();
    let connect = || harness::Federate::connect(address, FederateId(0), Neighbours::default(), false);

    let mut stranger = connect();
    stranger.hello("neither");
    stranger.expect_rejection(Rejection::WRONG_FEDERATION);
    let mut stranger = connect();
    stranger.write(b"GET / HTTP/1.1\r\n\r\n");
    stranger.expect_rejection(Rejection::UNEXPECTED_MESSAGE);
    let _silent = TcpStream::connect(address).unwrap();
    // The first run's socket is still open when the second's federate comes.
    let _resigned = [1, 2].map(|_| {
        let mut federate = connect();
        federate.introduce();
        let [mut federate] = harness::Federate::start_together([federate]);
        federate.say(FromFederate::Resign);
        federate.await_close();
        federate
    });
    for run in [1, 2] {
        server.await_log(&format!("\"mine\"}}: run {run} completed"));
        assert!(fs::metadata(project.folder().join(format!("mine-{run}.lft"))).unwrap().len() > 0);
    }

    let mut federate = connect();
    federate.introduce();
    server.signal(Signal::TERM);
    assert_eq!(federate.await_close(), [ToFederate::Failed]);
    server.exit().assert_reports(0, &["refused the connection", "its id (-i) is that of no federation"]);
}

#[test]
fn strangers_cannot_fill_the_log_of_a_server() {
    let project = Project::new(&lf("mine", &format!("secret = '{ID}'")));
    let mut server = project.start("serve plant.toml --port 0");
    let address = address_of(&mut server).parse().unwrap();
    for _ in 0..300 {
        crate::warnings::knock(address);
    }
    server.signal(Signal::TERM);
    let exit = server.exit();
    exit.assert_reports(0, &["left out", "refused the connection"]);
    assert!(exit.log.lines().count() < 150, "{}", exit.log);
}

#[test]
fn a_run_that_cannot_start_leaves_no_file() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let keys = format!("secret = '{ID}'\ntrace = 't'\nrecord = 'r'\nstatus = '{}'", taken.local_addr().unwrap());
    let project = Project::new(&lf("mine", &keys));
    let mut server = project.start("serve plant.toml --port 0");
    let address = address_of(&mut server).parse().unwrap();
    let mut federate = harness::Federate::connect(address, FederateId(0), Neighbours::default(), false);
    federate.hello(ID);
    server.await_log("run 1 could not start");
    assert_eq!(fs::read_dir(project.folder()).unwrap().count(), 1);
}

#[test]
fn native_federates_are_routed_within_tls_and_need_their_own_secret() {
    let project = Project::new(&control("plant", &format!("secret = '{ID}'")));
    project.write("other.toml", &control("other", "secret = 'other'"));
    write_credentials(project.folder(), "rti");
    let mut server =
        project.start("serve other.toml plant.toml -p 0 --set tls.certificate=rti.crt --set tls.key=rti.key");
    let (address, ca) = (address_of(&mut server), project.folder().join("rti.crt"));
    let start = |name, federation, secret| {
        let variables =
            [("RTI", &*address), ("CA", ca.to_str().unwrap()), ("FEDERATION", federation), ("SECRET", secret)];
        Process::spawn(federate(name, &variables))
    };
    start("motor", "plnt", ID).exit().assert_reports(1, &["this RTI has no federation \"plnt\""]);
    start("motor", "plant", "other").exit().assert_reports(1, &["it has another secret"]);
    let _controller = start("controller", "plant", ID);
    assert_eq!(start("motor", "plant", ID).exit().log, motor_line(STEPS) + "\n");
}

#[test]
fn federations_that_cannot_share_a_port_are_refused() {
    let project = Project::new("");
    for (first, second, cause) in [
        (control("a", ""), control("a", ""), "key name: clashes with first.toml"),
        (control("a", ""), control("b", "log_level = 'warn'"), "key log_level: differs from first.toml"),
        (control("a", "status = 9"), control("b", "status = 9"), "key status: clashes with first.toml"),
        (lf("a", ""), lf("b", ""), "key secret: clashes with first.toml"),
        (lf("a", "auth = true"), lf("b", "auth = true\nsecret = 'b'"), "key auth: clashes with first.toml"),
        (lf("a", "address = '0.0.0.0'\nsecret = 'a'"), lf("b", "address = '0.0.0.0'"), "key secret: is needed to"),
    ] {
        project.write("first.toml", &first);
        project.write("second.toml", &second);
        project.run("serve first.toml second.toml --port 0").assert_reports(255, &["second.toml", cause]);
    }
}

#[test]
fn a_file_whose_runs_could_not_be_recorded_is_refused() {
    let project = Project::new(&lf("mine", "record = 'runs/mine.tagline'"));
    project.run("serve plant.toml --port 0").assert_reports(255, &["key record: cannot make a file in", "runs"]);
}

#[test]
fn a_federate_is_told_why_its_run_cannot_start_and_the_next_run_can() {
    let project = Project::new(&control("plant", "record = 'runs/plant.tagline'"));
    let runs = project.folder().join("runs");
    fs::create_dir(&runs).unwrap();
    let mut server = project.start("serve plant.toml --port 0");
    let address = address_of(&mut server);
    let start = |name| Process::spawn(federate(name, &[("RTI", &address), ("FEDERATION", "plant")]));
    fs::remove_dir(&runs).unwrap();
    start("motor").exit().assert_reports(1, &["could not start", "cannot write the recording: No such file"]);

    fs::create_dir(&runs).unwrap();
    let _federates = ["motor", "controller"].map(start);
    server.await_log("run 2 completed");
}
