//! Child processes that end with a time limit or with Ctrl-C, together with their own children.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use wait_timeout::ChildExt;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// The most that a child may write, unless its caller sets less.
#[cfg(feature = "cli")]
const MOST_OUTPUT_BYTES: u64 = 4 << 30;

/// From now on Ctrl-C sets a flag, so that children and temporary files can be cleared away.
/// With `grace`, the process ends that much later, whatever it is computing.
#[cfg(feature = "cli")]
pub(crate) fn catch_interrupts(grace: Option<Duration>) -> Result<(), String> {
    let handler = move || {
        INTERRUPTED.store(true, Ordering::Relaxed);
        if let Some(grace) = grace {
            std::thread::sleep(grace);
            _ = std::io::Write::write_all(&mut std::io::stderr(), b"error: interrupted\n");
            std::process::exit(2);
        }
    };
    ctrlc::set_handler(handler).map_err(|error| error.to_string())
}

pub(crate) fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Why a child gave no exit status.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("cannot run `{0}`: {1}")]
    CannotRun(String, std::io::Error),
    #[error("`{0}` was stopped after {1} s; raise `--timeout`")]
    TimedOut(String, u64),
    #[error("`{0}` was stopped after it wrote more than {1} MiB")]
    TooMuchOutput(String, u64),
    #[error("`{0}` ended, or wrote too much, before it had answered")]
    Ended(String),
    #[error("interrupted")]
    Interrupted,
}

pub(crate) struct Ran {
    pub status: ExitStatus,
    pub output: String,
    pub errors: String,
}

#[cfg(feature = "cli")]
pub(crate) fn output(command: &mut Command, limit: Duration) -> Result<Ran, Failure> {
    output_up_to(command, limit, MOST_OUTPUT_BYTES)
}

pub(crate) fn output_up_to(command: &mut Command, limit: Duration, most_bytes: u64) -> Result<Ran, Failure> {
    run(command, limit, most_bytes, &mut |_| false)
}

/// `takes` sees each line of the child's errors. One that it takes is not kept.
#[cfg(feature = "cli")]
pub(crate) fn output_sifted(command: &mut Command, limit: Duration, takes: Sieve) -> Result<Ran, Failure> {
    run(command, limit, MOST_OUTPUT_BYTES, takes)
}

pub(crate) type Sieve<'s> = &'s mut (dyn FnMut(&str) -> bool + Send);

/// The child writes to files: LLVM prints a few bytes at a time, and a pipe would wake us for each.
fn run(command: &mut Command, limit: Duration, most_bytes: u64, takes: Sieve) -> Result<Ran, Failure> {
    let program = command.get_program().to_string_lossy().into_owned();
    let cannot_run = |error| Failure::CannotRun(program.clone(), error);
    let output = tempfile::tempfile().map_err(cannot_run)?;
    let errors = tempfile::tempfile().map_err(cannot_run)?;
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    command.stdout(output.try_clone().map_err(cannot_run)?).stderr(errors.try_clone().map_err(cannot_run)?);
    let mut child = Running(command.spawn().map_err(cannot_run)?);
    let start = Instant::now();
    loop {
        let status = child.0.wait_timeout(Duration::from_millis(50)).map_err(cannot_run)?;
        if length(&output) + length(&errors) > most_bytes {
            return Err(Failure::TooMuchOutput(program, most_bytes >> 20));
        }
        if let Some(status) = status {
            drop(child);
            let output = text_of(output, &mut |_| false).map_err(cannot_run)?;
            return Ok(Ran { status, output, errors: text_of(errors, takes).map_err(cannot_run)? });
        }
        if is_interrupted() {
            return Err(Failure::Interrupted);
        }
        if start.elapsed() >= limit {
            return Err(Failure::TimedOut(program, limit.as_secs()));
        }
    }
}

fn length(file: &File) -> u64 {
    file.metadata().map_or(0, |metadata| metadata.len())
}

fn text_of(mut file: File, takes: Sieve) -> std::io::Result<String> {
    file.rewind()?;
    let (mut reader, mut bytes, mut text) = (BufReader::new(file), Vec::new(), String::new());
    while reader.read_until(b'\n', &mut bytes)? > 0 {
        let line = String::from_utf8_lossy(&bytes);
        if !takes(&line) {
            text += &line;
        }
        bytes.clear();
    }
    Ok(text)
}

/// A child that stays, and answers what it is told on standard input.
pub(crate) struct Dialogue {
    program: String,
    requests: Sender<String>,
    answers: Receiver<String>,
    _child: Running,
}

impl Dialogue {
    /// The line `end` ends each answer.
    pub fn start(command: &mut Command, end: &'static str) -> Result<Dialogue, Failure> {
        const LONGEST_ANSWER: u64 = 64 << 20;
        let program = command.get_program().to_string_lossy().into_owned();
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut child = Running(spawned.map_err(|error| Failure::CannotRun(program.clone(), error))?);
        let (mut input, output) =
            child.0.stdin.take().zip(child.0.stdout.take()).ok_or(Failure::Ended(program.clone()))?;
        let ((requests, asked), (answered, answers)) = (channel::<String>(), channel());
        // A pipe has no time limit, so another thread waits on it. That ends with the child.
        std::thread::spawn(move || {
            let mut output = BufReader::new(output);
            asked.iter().try_for_each(|request| {
                input.write_all(request.as_bytes()).ok()?;
                let mut answer = String::new();
                for line in output.by_ref().take(LONGEST_ANSWER).lines() {
                    match line.ok()? {
                        line if line.trim_matches('"') == end => return answered.send(answer).ok(),
                        line => answer.extend([&line, "\n"]),
                    }
                }
                None
            })
        });
        Ok(Dialogue { program, requests, answers, _child: child })
    }

    pub fn say(&mut self, request: String, limit: Duration) -> Result<String, Failure> {
        let start = Instant::now();
        self.requests.send(request).map_err(|_| Failure::Ended(self.program.clone()))?;
        loop {
            return match self.answers.recv_timeout(Duration::from_millis(50)) {
                Ok(answer) => Ok(answer),
                Err(RecvTimeoutError::Disconnected) => Err(Failure::Ended(self.program.clone())),
                Err(_) if is_interrupted() => Err(Failure::Interrupted),
                Err(_) if start.elapsed() >= limit => Err(Failure::TimedOut(self.program.clone(), limit.as_secs())),
                Err(RecvTimeoutError::Timeout) => continue,
            };
        }
    }
}

/// A child, which ends with its own children when this is dropped.
struct Running(Child);

impl Drop for Running {
    /// Each step fails harmlessly if all have ended already.
    fn drop(&mut self) {
        #[cfg(unix)]
        let _ = rustix::process::kill_process_group(
            rustix::process::Pid::from_child(&self.0),
            rustix::process::Signal::KILL,
        );
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
