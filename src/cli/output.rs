//! Standard output, standard error, output files, and the exit status.

use std::io::{self, BufWriter, ErrorKind, Stdout, Write};
use std::path::Path;
use std::process::ExitCode;

use anstream::{AutoStream, ColorChoice};

use crate::testing::write_whole;

/// In rising order of precedence.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    Fine,
    /// No fault was found, but a loop was not checked.
    Unchecked,
    Trouble,
    Wrong,
}

/// Why a command cannot go on.
pub(super) enum Fatal {
    Message(String),
    ClosedPipe,
}

impl<T: Into<String>> From<T> for Fatal {
    fn from(message: T) -> Self {
        Fatal::Message(message.into())
    }
}

fn failed_write(error: io::Error) -> Fatal {
    if error.kind() == ErrorKind::BrokenPipe {
        Fatal::ClosedPipe
    } else {
        format!("cannot write to standard output: {error}").into()
    }
}

pub(super) struct Output {
    stdout: BufWriter<Stdout>,
    /// Whether standard output takes colours: it is a terminal, and `NO_COLOR` is not set.
    pub colour: bool,
    status: Status,
    /// What is drawn on standard error while input is read. It is cleared around each write.
    pub progress: indicatif::ProgressBar,
}

impl Output {
    pub fn new() -> Self {
        let colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        Output {
            stdout: BufWriter::with_capacity(1 << 16, io::stdout()),
            colour,
            status: Status::Fine,
            progress: indicatif::ProgressBar::hidden(),
        }
    }

    pub fn write(&mut self, text: &str) -> Result<(), Fatal> {
        self.stdout.write_all(text.as_bytes()).map_err(failed_write)
    }

    pub fn flush(&mut self) -> Result<(), Fatal> {
        if self.stdout.buffer().is_empty() {
            return Ok(());
        }
        self.progress.suspend(|| self.stdout.flush()).map_err(failed_write)
    }

    /// Refuses an output that would replace one of the inputs.
    pub fn protect(
        &self,
        output: Option<&Path>,
        inputs: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<(), Fatal> {
        let Some(output) = output.and_then(|output| output.canonicalize().ok()).filter(|output| output.is_file())
        else {
            return Ok(());
        };
        if inputs.into_iter().any(|input| input.as_ref().canonicalize().is_ok_and(|input| input == output)) {
            return Err("the output would replace the input; name another with `-o`".into());
        }
        Ok(())
    }

    /// Writes all of `text` to the file, or to standard output if there is none or it is `-`.
    pub fn deliver(&mut self, path: Option<&Path>, text: &str) -> Result<(), Fatal> {
        match path.filter(|path| *path != Path::new("-")) {
            Some(path) => write_whole(path, text.as_bytes())
                .map_err(|error| format!("cannot write {}: {}", path.display(), error.kind()).into()),
            None => self.write(text),
        }
    }

    /// Writes a line to standard error. There is nowhere to report it if that fails.
    pub fn log(&mut self, text: impl AsRef<str>) {
        _ = self.flush();
        _ = self.progress.suspend(|| writeln!(anstream::stderr(), "{}", text.as_ref().trim_end()));
    }

    /// Reports trouble that does not stop the rest.
    pub fn complain(&mut self, message: impl AsRef<str>) {
        self.log(format!("error: {}", message.as_ref()));
        self.raise(Status::Trouble);
    }

    pub fn raise(&mut self, status: Status) {
        self.status = self.status.max(status);
    }

    pub fn finish(mut self, result: Result<(), Fatal>) -> ExitCode {
        /// What a shell reports of a process that `SIGPIPE` ended: neither "fine" nor "wrong" is known.
        const CLOSED_PIPE: u8 = 141;
        self.progress.finish_and_clear();
        match result.and_then(|()| self.flush()) {
            Ok(()) => {}
            Err(Fatal::Message(message)) => self.complain(message),
            Err(Fatal::ClosedPipe) => return CLOSED_PIPE.into(),
        }
        match self.status {
            Status::Fine => 0,
            Status::Wrong => 1,
            Status::Trouble => 2,
            Status::Unchecked => 3,
        }
        .into()
    }
}

/// `1 plan`, `2 plans`.
pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
