//! Reads a file, and tells from its content whether it holds IR, plans, or both. A log streams through.

use std::io::Read;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use bstr::ByteSlice;
use indicatif::{ProgressBar, ProgressStyle};

use super::output::{Fatal, Output};
use super::sections::{self, Section};
use crate::audit::log::{self, Unit};
use crate::diagnostic::Source;
use crate::ir::{Module, Unreadable};
use crate::text::{Dump, Finder, MAX_LINE_BYTES, content_of, find_plans, is_heading, plan_start};

/// Starts a colour code.
const ESCAPE: u8 = 0x1b;
const CHUNK_BYTES: usize = 1 << 19;
/// Text with no sign of IR is kept only up to this size, in case it is a lit test.
const MOST_UNDECIDED_BYTES: usize = 16 << 20;

pub(super) enum Piece {
    /// Some of the file's plans, in order.
    Plans(Vec<Dump>),
    /// The whole file: its IR, what could not be read of that, and the plans in its CHECK lines.
    Ir(Box<Module>, Vec<Unreadable>, Vec<Dump>),
    /// The whole of a dump of IR, pass by pass.
    Sections(Vec<Section>),
    /// The whole of a log that `audit` has saved.
    Audit(Vec<Unit>),
}

pub(super) fn name(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".into() } else { path.display().to_string() }
}

/// Shows `take` each piece as it is read. The inner error says why the file could not be read, or holds nothing.
pub(super) fn stream(
    path: &Path,
    out: &mut Output,
    take: impl FnMut(Piece, &mut Output) -> Result<(), Fatal>,
) -> Result<Result<(), String>, Fatal> {
    let (reader, len): (Box<dyn Read + Send>, _) = match (path == Path::new("-"), std::fs::File::open(path)) {
        (true, _) => (Box::new(std::io::stdin()), None),
        (_, Ok(file)) => {
            let len = file.metadata().ok().map(|metadata| metadata.len());
            (Box::new(file), len)
        }
        (_, Err(error)) => return Ok(Err(format!("cannot read {}: {error}", name(path)))),
    };
    stream_from(reader, len, path, out, take)
}

fn stream_from(
    reader: Box<dyn Read + Send>,
    len: Option<u64>,
    path: &Path,
    out: &mut Output,
    mut take: impl FnMut(Piece, &mut Output) -> Result<(), Fatal>,
) -> Result<Result<(), String>, Fatal> {
    let template = if len.is_some() {
        "{wide_bar} {bytes}/{total_bytes} {eta}"
    } else {
        "{spinner} {bytes} read, {bytes_per_sec}"
    };
    let progress = ProgressBar::with_draw_target(len, indicatif::ProgressDrawTarget::stderr());
    out.progress =
        progress.with_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
    let ((sender, pieces), progress) = (mpsc::sync_channel(2), out.progress.clone());
    // Not scoped: a closed pipe must end the command even while this thread waits for input.
    let scanner = std::thread::spawn(move || scan(reader, len, &progress, |piece| sender.send(piece).is_ok()));
    let mut is_empty = true;
    for piece in pieces {
        is_empty = false;
        take(piece, out)?;
        out.flush()?;
    }
    out.progress.finish_and_clear();
    Ok(match scanner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
        Err(error) => Err(format!("cannot read {}: {error}", name(path))),
        Ok(()) if is_empty => Err(format!("{}: nothing to check: {}", name(path), advice(path))),
        Ok(()) => Ok(()),
    })
}

fn scan(
    mut reader: impl Read,
    len: Option<u64>,
    progress: &ProgressBar,
    mut send: impl FnMut(Piece) -> bool,
) -> std::io::Result<()> {
    let (mut chunk, mut partial) = (vec![0; CHUNK_BYTES], Vec::new());
    // The text so far, until a plan shows that this is a log.
    let mut kept = Some(String::with_capacity(len.unwrap_or(0).min(MOST_UNDECIDED_BYTES as u64) as usize));
    let (mut finder, mut has_ir, mut lines, mut total) = (Finder::default(), false, 0, 0);
    let mut is_audit = false;
    loop {
        let count = reader.read(&mut chunk)?;
        total += count as u64;
        if progress.elapsed() > Duration::from_millis(300) {
            progress.set_position(total);
        }
        let whole = if count == 0 { Some(0) } else { memchr::memrchr(b'\n', &chunk[..count]).map(|at| at + 1) };
        partial.extend_from_slice(&chunk[..whole.unwrap_or(count)]);
        if partial.len() > MAX_LINE_BYTES + CHUNK_BYTES
            || kept.as_ref().is_some_and(|kept| kept.len() > Source::MAX_BYTES)
        {
            return Err(std::io::Error::other(format!(
                "line {}: a line may have at most 64 MiB, and IR 1 GiB",
                lines + 1
            )));
        }
        let Some(whole) = whole else { continue };
        let mut text = partial.to_str_lossy();
        if memchr::memchr(ESCAPE, &partial).is_some() {
            text = anstream::adapter::strip_str(&text).to_string().into();
        }
        let text = if lines == 0 { text.trim_start_matches('\u{feff}') } else { &text };
        if lines == 0 {
            is_audit = log::is_log(text);
        }
        lines += memchr::memchr_iter(b'\n', text.as_bytes()).count();
        let mut earlier = String::new();
        if let Some(so_far) = &mut kept {
            has_ir = has_ir || Module::is_in(text) || text.starts_with("; ModuleID");
            if !is_audit && (starts_plan(text) || (!has_ir && so_far.len() > MOST_UNDECIDED_BYTES)) {
                earlier = kept.take().unwrap_or_default();
            } else {
                so_far.push_str(text);
            }
        }
        if kept.is_none() {
            let mut dumps: Vec<_> =
                [&earlier, text].into_iter().flat_map(lines_of).filter_map(|line| finder.push(line)).collect();
            dumps.extend((count == 0).then(|| finder.finish()).flatten());
            if !dumps.is_empty() && !send(Piece::Plans(dumps)) {
                return Ok(());
            }
        }
        if count == 0 {
            let piece = match kept {
                Some(text) if is_audit => Some(Piece::Audit(log::read(&text).map_err(std::io::Error::other)?)),
                kept => kept.and_then(whole_file),
            };
            piece.map(send);
            return Ok(());
        }
        partial.clear();
        partial.extend_from_slice(&chunk[whole..count]);
    }
}

/// As `split_inclusive`, which takes several times as long.
fn lines_of(text: &str) -> impl Iterator<Item = &str> {
    let (ends, mut start) = (memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1).chain([text.len()]), 0);
    ends.map(move |end| &text[std::mem::replace(&mut start, end)..end]).filter(|line| !line.is_empty())
}

fn starts_plan(text: &str) -> bool {
    memchr::memmem::find(text.as_bytes(), b"VPlan ").is_some()
        && lines_of(text).map(content_of).any(|line| plan_start(line).is_some_and(|at| is_heading(&line[at..])))
}

fn whole_file(mut text: String) -> Option<Piece> {
    let dumps = if memchr::memmem::find(text.as_bytes(), b"VPlan ").is_some() { find_plans(&text) } else { Vec::new() };
    if !Module::is_in(&text) {
        // IR may be quoted, or have a time before each line.
        text = text.lines().flat_map(|line| [content_of(line), "\n"]).collect();
    }
    if !Module::is_in(&text) {
        return (!dumps.is_empty()).then_some(Piece::Plans(dumps));
    }
    let sections = sections::read(&text);
    if !sections.is_empty() && dumps.is_empty() {
        return Some(Piece::Sections(sections));
    }
    let (module, errors) = Module::read(only_fenced_ir(text));
    Some(Piece::Ir(Box::new(module), errors, dumps))
}

/// In Markdown, blanks every line but those of the fenced blocks that hold IR, so that line numbers stay.
fn only_fenced_ir(text: String) -> String {
    let is_fence = |line: &str| line.trim_start().starts_with("```");
    if memchr::memmem::find(text.as_bytes(), b"```").is_none() || !text.lines().any(is_fence) {
        return text;
    }
    let lines: Vec<_> = text.lines().collect();
    let parts = lines.split(|line| is_fence(line)).enumerate().map(|(index, part)| match part.join("\n") {
        code if index % 2 == 1 && Module::is_in(&code) => code + "\n",
        _ => "\n".repeat(part.len()),
    });
    parts.collect::<Vec<_>>().join("\n")
}

/// All of a file, for commands that need it at once.
pub(super) struct Whole {
    pub name: String,
    pub module: Option<Module>,
    pub dumps: Vec<Dump>,
    /// Of an audit log.
    pub units: Vec<Unit>,
    /// Of a dump of IR with several. `module` is then its first.
    pub sections: Vec<Section>,
}

impl Whole {
    pub fn of_audit(name: String, units: Vec<Unit>) -> Whole {
        Whole {
            name,
            module: None,
            dumps: units.iter().flat_map(|unit| unit.dumps.clone()).collect(),
            units,
            sections: Vec::new(),
        }
    }

    fn empty(path: &Path) -> Whole {
        Whole { name: name(path), module: None, dumps: Vec::new(), units: Vec::new(), sections: Vec::new() }
    }

    /// IR that cannot be read ends the command.
    fn take(&mut self, piece: Piece) -> Result<(), Fatal> {
        match piece {
            Piece::Plans(dumps) => self.dumps.extend(dumps),
            Piece::Audit(units) => *self = Whole::of_audit(self.name.clone(), units),
            Piece::Sections(sections) => {
                if let Some(first) = sections.iter().find_map(|section| section.errors.first()) {
                    return Err(located(&self.name, &first.error).into());
                }
                self.module = sections.iter().find_map(|section| section.module.clone());
                self.sections = if sections.len() > 1 { sections } else { Vec::new() };
            }
            Piece::Ir(_, errors, _) if !errors.is_empty() => return Err(located(&self.name, &errors[0].error).into()),
            Piece::Ir(module, _, dumps) => (self.module, self.dumps) = (Some(*module), dumps),
        }
        Ok(())
    }
}

pub(super) fn whole(path: &Path, out: &mut Output) -> Result<Whole, Fatal> {
    let mut whole = Whole::empty(path);
    stream(path, out, |piece, _| whole.take(piece))??;
    Ok(whole)
}

/// `text` is what `path` holds.
pub(super) fn whole_of(path: &Path, text: String, out: &mut Output) -> Result<Whole, Fatal> {
    let (mut whole, len) = (Whole::empty(path), Some(text.len() as u64));
    stream_from(Box::new(std::io::Cursor::new(text)), len, path, out, |piece, _| whole.take(piece))??;
    Ok(whole)
}

pub(super) fn text(path: &Path) -> Result<String, String> {
    let (mut bytes, limit) = (Vec::new(), Source::MAX_BYTES as u64 + 1);
    let read = match path == Path::new("-") {
        true if std::io::IsTerminal::is_terminal(&std::io::stdin()) => return Err("name a file, or pipe one in".into()),
        true => std::io::stdin().take(limit).read_to_end(&mut bytes),
        false => std::fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)),
    };
    match read {
        Ok(len) if len > Source::MAX_BYTES => Err(format!("{} has more than 1 GiB", name(path))),
        Ok(_) => Ok(bytes.to_str_lossy().into_owned()),
        Err(error) => Err(format!("cannot read {}: {error}", name(path))),
    }
}

pub(super) fn module(path: &Path, out: &mut Output) -> Result<Module, Fatal> {
    whole(path, out)?.module.ok_or_else(|| format!("{} holds plans, and LLVM IR is needed here", name(path)).into())
}

pub(super) fn located(file: &str, error: &crate::ReadError) -> String {
    format!("{file}:{}:{}: {}", error.line, error.column, error.message)
}

/// What to do with a file that holds neither IR nor plans.
fn advice(path: &Path) -> String {
    let (mut start, file) = ([0; 4], name(path));
    _ = path.is_file().then(|| std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)));
    match path.extension().and_then(|it| it.to_str()) {
        _ if start == *b"BC\xC0\xDE" => format!("it is bitcode; `llvm-dis {file}` makes text of it"),
        Some("c") => format!("it is C; run `vplanck audit -- clang -O2 -c {file}`"),
        Some("cc" | "cpp" | "cxx") => format!("it is C++; run `vplanck audit -- clang++ -O2 -c {file}`"),
        Some("rs") => format!("it is Rust; run `vplanck audit -- rustc -O --crate-type lib {file}`"),
        _ => "no `define` and no `VPlan '` starts a line (text must be UTF-8, with LF or CRLF line ends)".into(),
    }
}

/// Says so where a lit test has no plans, since it is then ours that are judged.
pub(super) fn note_lit_test(module: &Module, file: &str, out: &mut Output) {
    if crate::text::has_run_of_vectorizer(&module.source.text) {
        out.log(format!("note: {file} has no plans, so these are vplanck's own; `vplanck audit --lit {file}` checks what LLVM makes of it"));
    }
}
