//! Times all-reduce between processes on this host: `time_all_reduce UCX_DIR RANKS [TRANSPORTS]`.
//!
//! The transports are UCX's, or `tls`.
//!
//! Prints one line per size: bytes, the median time in microseconds, and the transport.

use std::error::Error;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use firesteel_collective::{
    Group, HeapMemory, MEMORY_BYTES, Member, Options, Source, Ucx, UcxOptions,
};
use firesteel_rounds::Cancel;

const TIMEOUT: Duration = Duration::from_secs(30);
const BATCHES: usize = 15;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [ucx, size, transports @ ..] = &arguments[..] else {
        return Err("usage: time_all_reduce UCX_DIR RANKS [TRANSPORTS]".into());
    };
    let size = size.parse()?;
    let (Ok(rank), Some(meeting)) = (env::var("RANK"), env::var_os("MEETING")) else {
        return launch(size, &arguments);
    };
    let options =
        Options { host: Ipv4Addr::LOCALHOST.into(), token: [1; 16], attempt: 0, timeout: TIMEOUT };
    let member = if transports == ["tls"] {
        Member::over_tls(0..=0, options)?
    } else {
        let ucx = Ucx::load(&Source::Bundled(ucx.into()))?;
        let choice =
            UcxOptions { transports: transports.first().cloned(), devices: None, allows_tcp: true };
        Member::over_ucx(ucx, &choice, Box::new(HeapMemory::new(MEMORY_BYTES)), options)?
    };
    let mut group = meet(member, rank.parse()?, size, &PathBuf::from(meeting))?;
    for (bytes, calls) in [(8 << 10, 2000), (256 << 10, 200), (8 << 20, 8)] {
        let microseconds = time(&mut group, bytes, calls)?.as_secs_f64() * 1e6;
        if group.rank() == 0 {
            println!("{bytes} {microseconds:.2} {}", group.transport());
        }
    }
    group.finish();
    Ok(())
}

fn launch(size: usize, arguments: &[String]) -> Result<(), Box<dyn Error>> {
    let meeting = env::temp_dir().join(format!("time-all-reduce-{}", process::id()));
    fs::create_dir(&meeting)?;
    let mut command = Command::new(env::current_exe()?);
    command.args(arguments).env("MEETING", &meeting);
    let ranks = (0..size).map(|rank| command.env("RANK", rank.to_string()).spawn());
    let mut succeeded = true;
    for mut rank in ranks.collect::<Result<Vec<_>, _>>()? {
        succeeded &= rank.wait()?.success();
    }
    fs::remove_dir_all(meeting)?;
    if succeeded { Ok(()) } else { Err("a rank failed".into()) }
}

/// Swaps addresses through files.
fn meet(member: Member, rank: usize, size: usize, place: &Path) -> Result<Group, Box<dyn Error>> {
    let draft = place.join(format!("{rank}.draft"));
    fs::write(&draft, member.address())?;
    fs::rename(draft, place.join(rank.to_string()))?;
    let start = Instant::now();
    loop {
        match (0..size).map(|rank| fs::read(place.join(rank.to_string()))).collect() {
            Ok::<Vec<_>, _>(all) => return Ok(member.connect(rank, &all, Cancel::default())?),
            Err(error) if start.elapsed() > TIMEOUT => return Err(error.into()),
            Err(_) => thread::sleep(Duration::from_millis(5)),
        }
    }
}

fn time(group: &mut Group, bytes: usize, calls: u32) -> Result<Duration, Box<dyn Error>> {
    let mut values = vec![0; bytes / 8];
    let mut times = Vec::new();
    for _ in 0..BATCHES {
        values.fill(1);
        group.all_reduce(&mut [])?;
        let start = Instant::now();
        for _ in 0..calls {
            group.all_reduce(&mut values)?;
        }
        times.push(start.elapsed() / calls);
        let expected = (group.size() as i64).wrapping_pow(calls);
        assert!(values.iter().all(|&sum| sum == expected));
    }
    times.sort();
    Ok(times[BATCHES / 2])
}
