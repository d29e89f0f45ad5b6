//! Native federates, alone and beside model LF federates, must have the events of a one-thread run.

use std::error::Error;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use tagline_client::{Federate, Options};
use tagline_config::{Pacing, Settings, Suppression};
use tagline_model::{Kind, Life, MILLISECOND, Member, Plan, Program, Script, Timer, Triggers, Variety, driver, verify};
use tagline_protocol::Delay;
use tagline_rti::{Rti, Verdict};

use crate::harness::{PATIENCE, default_settings};

fn play(program: &Program, suppression: Suppression) -> Result<Vec<Life>, Box<dyn Error>> {
    let rti = start(program, Settings { suppression, ..default_settings() });
    let address = rti.address();
    play_against(rti, program, |script| script.options(address))
}

pub fn start(program: &Program, settings: Settings) -> Rti {
    Rti::start(program.wire(Settings { port: 0, pacing: Pacing::FlatOut, start_delay: Duration::ZERO, ..settings }))
        .unwrap()
}

/// Checks the events of all federates, and the verdict. The native ones join with `options`.
pub fn play_against(
    rti: Rti,
    program: &Program,
    options: impl Fn(&Script) -> Options,
) -> Result<Vec<Life>, Box<dyn Error>> {
    let (plan, address) = (program.compile(), rti.address());
    let (natives, stock): (Vec<_>, _) = plan.roles.iter().cloned().partition(|role| role.member.kind == Kind::Native);
    let (sender, native_lives) = mpsc::channel();
    for script in natives.iter().map(Script::new) {
        let (sender, options) = (sender.clone(), options(&script));
        let run = move |script: Script| {
            let federate = Federate::join(options)?;
            script.play(federate)
        };
        thread::spawn(move || _ = sender.send(run(script)));
    }
    let options = driver::Options { stall_limit: PATIENCE, ..driver::Options::default() };
    let mut lives = driver::run(&Plan { roles: stock }, address, &options)?.lives;
    for _ in natives {
        lives.push(native_lives.recv_timeout(PATIENCE).map_err(|_| "a native federate hangs")??);
    }
    verify(&plan, &lives)?;
    assert_eq!(rti.wait().verdict, Verdict::Completed);
    Ok(lives)
}

#[test]
fn a_native_and_a_stock_federate_answer_each_other() {
    let members = vec![Member::with_timer(Timer::once(0)), Member::default()];
    let mut program = Program { members, timeout_ns: Some(100 * MILLISECOND), ..Program::default() };
    program.connect(0, 1, Delay::NONE, (Triggers::TIMER | Triggers::INPUT).always());
    program.connect(1, 0, Delay::from_after_ns(MILLISECOND), Triggers::INPUT.always());
    for native in 0..2 {
        let mut program = program.clone();
        program.make_native(native);
        assert!(play(&program, Suppression::Dnet).unwrap().iter().all(|life| life.history.tags == 101));
    }
}

/// The RTI cannot see that the second reply depends on the native member's output, which depends on the first.
#[test]
fn a_cycle_through_a_stock_federate_waits_first_for_what_its_outputs_need() {
    let members = vec![Member::with_timer(Timer::every(MILLISECOND)), Member::default()];
    let mut program = Program { members, timeout_ns: Some(9 * MILLISECOND), ..Program::default() };
    for from in [0, 1, 0, 1, 0] {
        program.connect(from, 1 - from, Delay::NONE, (Triggers::TIMER | Triggers::INPUT).always());
    }
    program.make_native(1);
    assert!(play(&program, Suppression::Dnet).unwrap().iter().all(|life| life.history.tags == 10));
}

#[test]
fn random_mixed_federations_have_the_events_of_a_one_thread_run() {
    let variety = Variety { federates: 2..=6, duration_ms: 1..=40, longest_payload: 100_000 };
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut program = Program::random(&mut rng, &variety);
        program.mix_in_natives(&mut rng);
        let suppression = [Suppression::Dnet, Suppression::Ndt, Suppression::None][seed as usize % 3];
        play(&program, suppression).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}
