//! Runs one rank as a process, which `tests/comm` steers.
//!
//! Arguments are `name=value`. It prints its address, then obeys one command per line of input and
//! answers each with a line that starts with `ok` or `error`.

use std::collections::HashMap;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, io, thread};

use firesteel_collective::{
    Error, Group, Member, Options, Reach, Session, Source, Ucx, UcxOptions,
};
use firesteel_rounds::Cancel;

fn main() {
    if let Err(error) = run() {
        println!("error {error}");
    }
}

fn run() -> Result<(), Error> {
    let member = open()?;
    let address: String = member.address().iter().map(|byte| format!("{byte:02x}")).collect();
    println!("ok {address} {} {}", member.resources().join(","), member.warnings().join("\t"));

    let cancel = Cancel::default();
    let commands = read_commands(cancel.clone());
    // The first line is this rank's number, and all addresses.
    let Ok(words) = commands.recv() else { return Ok(()) };
    let addresses: Vec<_> = words[1..].iter().map(|word| from_hex(word)).collect();
    let mut group = member.connect(words[0].parse().unwrap(), &addresses, cancel)?;
    println!("ok {}", group.transport());

    while let Some(words) = group.wait_for(&commands)? {
        let number = || words[1].parse().unwrap();
        match words[0].as_str() {
            "reduce" => reduce(&mut group, number())?,
            "gather" => gather(&mut group, number())?,
            "loop" => loop {
                reduce(&mut group, number())?;
            },
            "finish" => {
                group.finish();
                println!("ok");
                break;
            }
            unknown => panic!("unknown command {unknown}"),
        }
        println!("ok");
    }
    Ok(())
}

fn open() -> Result<Member, Error> {
    let arguments: Vec<_> = env::args().collect();
    let arguments: HashMap<_, _> = arguments.iter().filter_map(|it| it.split_once('=')).collect();
    let number = |name, default| arguments.get(name).map_or(default, |it| it.parse().unwrap());
    let source = match arguments["ucx"] {
        "system" => Source::System,
        directory => Source::Bundled(directory.into()),
    };
    let options = Options {
        host: arguments.get("host").unwrap_or(&"127.0.0.1").parse().unwrap(),
        session: Session {
            token: [number("token", 7) as u8; 16],
            attempt: number("attempt", 0) as u32,
        },
        timeout: Duration::from_secs(number("timeout", 60) as u64),
    };
    // `transports=tls` stands for the other transport, so that one test can take both.
    if arguments.get("transports") == Some(&"tls") {
        let ports = number("first_port", 0) as u16..=number("last_port", 0) as u16;
        return Member::over_tls(ports, options);
    }
    let choice = UcxOptions {
        transports: arguments.get("transports").map(|it| it.to_string()),
        devices: arguments.get("devices").map(|it| it.to_string()),
        reach: match arguments.get("reach") {
            Some(&"host") => Reach::Host,
            Some(&"rdma") => Reach::Rdma,
            _ => Reach::Tcp,
        },
    };
    let memory = vec![0_u8; number("memory", 260 << 10)];
    Member::over_ucx(Ucx::load(&source)?, &choice, Box::new(memory), options)
}

/// `cancel` takes effect at once, whatever the rank is doing.
fn read_commands(cancel: Cancel) -> mpsc::Receiver<Vec<String>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            if line == "cancel" {
                cancel.cancel();
            } else if sender.send(line.split(' ').map(str::to_owned).collect()).is_err() {
                break;
            }
        }
    });
    receiver
}

fn from_hex(text: &str) -> Vec<u8> {
    (0..text.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap())
        .collect()
}

/// Returns a value that differs at each index, and is large enough for sums to wrap.
fn noise(index: usize) -> i64 {
    (index as i64 + 1).wrapping_mul(0x5851_f42d_4c95_7f2d)
}

fn reduce(group: &mut Group, bytes: usize) -> Result<(), Error> {
    let share = 1 << group.rank();
    let mut values: Vec<_> = (0..bytes / 8).map(|at| noise(at).wrapping_mul(share)).collect();
    group.all_reduce(&mut values)?;
    let shares = (1 << group.size()) - 1;
    assert!(values.iter().enumerate().all(|(at, sum)| *sum == noise(at).wrapping_mul(shares)));
    Ok(())
}

/// Gathers `bytes` in all, in unequal parts of which rank 1's is empty.
fn gather(group: &mut Group, bytes: usize) -> Result<(), Error> {
    let size = group.size();
    let start = |rank: usize| match rank {
        1 if size > 2 => bytes * 4 / (size * size),
        _ => bytes * rank * rank / (size * size),
    };
    let byte = |at| (noise(at) >> 56) as u8;
    let own: Vec<_> = (start(group.rank())..start(group.rank() + 1)).map(byte).collect();
    let gathered = group.all_gather(&own)?;
    assert!(gathered.into_iter().eq((0..bytes).map(byte)));
    Ok(())
}
