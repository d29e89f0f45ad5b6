//! What it costs to start and end a federation, and to join one that runs.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use tagline_model::driver::{self, Session};
use tagline_model::{Kind, MILLISECOND, Member, Plan, Shape, Timer, Triggers};
use tagline_protocol::Delay;
use tagline_protocol::lf::FromFederate;

use crate::Result;
use crate::load::in_a_word;
use crate::peer::Peer;
use crate::rti::{Contenders, FEDERATION, Process, driver_options, median};

/// How long a run may take to start and end before it is given up.
const TIME_LIMIT: Duration = Duration::from_secs(20);
const CROWD: usize = 100;

#[derive(clap::Args)]
pub struct TransientArguments {
    /// Tagline's binary
    #[arg(long, value_name = "FILE")]
    rti: PathBuf,
    /// Runs of each size, of which the median is shown
    #[arg(long, default_value = "3")]
    runs: NonZero<usize>,
}

/// From starting the RTI's process to its exit, for a chain that runs one tag.
pub fn start_and_end(contenders: &Contenders) -> Result<()> {
    println!("| Federates | Start to exit | Peer's |\n|---|---|---|");
    for federates in [2, 100, 1000, 10_000] {
        let plan = Shape::Chain.program(federates, 0).compile();
        let outcomes = contenders.take_turns(|_, rti| {
            let (began, mut process) = (Instant::now(), Process::rti(rti, federates)?);
            driver::run(&plan, process.address, &driver_options(FEDERATION, false, TIME_LIMIT))?;
            process.await_success().map(|()| began.elapsed())
        });
        let mut cells = outcomes.into_iter().map(|runs| runs.map(|runs| median(runs, Duration::as_secs_f64)));
        let ours = cells.next().expect("there is an RTI")?;
        let peers = cells
            .next()
            .map(|time| time.map_or_else(|error| in_a_word(error.as_ref()).into(), |time| format!("{time:.1?}")));
        println!("| {federates} | {ours:.1?} | {} |", peers.unwrap_or_default());
    }
    Ok(())
}

/// From a transient's first byte to its start time, in a ring that ticks once a second.
pub fn transients(TransientArguments { rti, runs }: &TransientArguments) -> Result<()> {
    println!("| Ring | One transient joins | {CROWD} join in a row |\n|---|---|---|");
    for ring in [10, 1000, 10_000] {
        let times = (0..runs.get()).map(|_| join_ring(rti, ring)).collect::<Result<Vec<_>>>()?;
        let [one, crowd] = [0, 1].map(|place| median(times.clone(), |times| times[place].as_secs_f64())[place]);
        println!("| {ring} | {one:.1?} | {crowd:.1?} |");
    }
    Ok(())
}

fn join_ring(rti: &Path, ring: usize) -> Result<[Duration; 2]> {
    let mut program = Shape::Lockstep.program(ring, 4000);
    program.members.iter_mut().for_each(|member| member.timer = Some(Timer::every(1000 * MILLISECOND)));
    for transient in ring..=ring + CROWD {
        program.members.push(Member { transient: true, ..Member::default() });
        program.connect(transient, transient % ring, Delay::NONE, Triggers::TIMER.always());
    }
    program.members.iter_mut().for_each(|member| member.kind = Kind::Lf013);
    let mut roles = program.compile().roles;
    let (transients, flags) = (roles.split_off(ring), ["-c", "off", "-nt", &(CROWD + 1).to_string()]);
    let mut process = Process::start(Command::new(rti).args(["-i", FEDERATION]), program.members.len(), &flags)?;
    let options = driver_options(FEDERATION, true, TIME_LIMIT);
    let session = Session::join(&Plan { roles }, process.address, &options)?;
    let join = |roles: &[_]| -> Result<Duration> {
        let began = Instant::now();
        let mut peers = roles.iter().map(|role| Peer::join(process.address, role)).collect::<Result<Vec<_>>>()?;
        peers.iter_mut().try_for_each(|peer| peer.await_start().map(drop))?;
        let time = began.elapsed();
        peers.iter_mut().try_for_each(|peer| peer.say(&FromFederate::Resign)).map(|()| time)
    };
    let times = thread::scope(|scope| -> Result<_> {
        let run = scope.spawn(|| session.run());
        // Half-way between the first two ticks.
        thread::sleep(Duration::from_millis(1500));
        let times = [join(&transients[..1])?, join(&transients[1..])?];
        run.join().expect("the driver does not panic")?;
        Ok(times)
    })?;
    process.await_success().map(|()| times)
}
