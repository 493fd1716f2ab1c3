//! Finds plans in logs and pasted text, a line at a time, so that a log of any length can stream through.

use std::str::FromStr;
use std::sync::Arc;

use super::read::{self, Failure, Line, without_comment};
use crate::diagnostic::{ReadError, Source, Span, excerpt};
use crate::plan::Plan;

/// The longest line of a plan.
pub(crate) const MAX_LINE_BYTES: usize = 64 << 20;
/// The most text of one plan.
const MAX_PLAN_BYTES: usize = 512 << 20;

/// What a log says about the plan that follows: `VPlan for loop in 'f' after PASS`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Banner {
    /// The function that holds the loop.
    pub function: Option<String>,
    /// The pass, with any `@2` that marks a repeat.
    pub pass: Option<String>,
    /// Whether the plan was printed before that pass, and so shows the work of whatever ran earlier.
    pub before: bool,
}

impl Banner {
    /// Reads a banner, or the line of a debug log that names the next loop's function.
    pub(crate) fn read(text: &str) -> Option<Banner> {
        if let Some(rest) = text.strip_prefix("LV: Checking a loop in ") {
            let name = rest.rsplit_once(" from").map_or(rest, |parts| parts.0).trim_matches(['\'', '"']);
            return Some(Banner { function: Some(name.into()), ..Banner::default() });
        }
        let (function, rest) = match text.strip_prefix("VPlan for loop in '") {
            Some(rest) => rest.rsplit_once('\'').map(|(function, rest)| (Some(function.into()), rest))?,
            None => (
                None,
                text.strip_prefix("VPlan")
                    .filter(|rest| rest.starts_with(" after ") || rest.starts_with(" before "))?,
            ),
        };
        let (when, pass) = without_comment(rest).trim().split_once(' ').unzip();
        Some(Banner { function, pass: pass.map(|pass| pass.trim().into()), before: when == Some("before") })
    }

    /// LLVM prints a plan at some places as if after a pass whose name starts with `print`.
    #[cfg(feature = "cli")]
    pub(crate) fn real_pass(&self) -> Option<&str> {
        self.pass.as_deref().filter(|pass| !pass.starts_with("print"))
    }

    /// `after PASS` or `before PASS`, or nothing.
    pub(crate) fn when(&self) -> String {
        self.pass
            .as_ref()
            .map_or_else(String::new, |pass| format!("{} {pass}", if self.before { "before" } else { "after" }))
    }
}

impl std::fmt::Display for Banner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let function = self.function.as_ref().map_or_else(String::new, |name| format!(" for loop in '{name}'"));
        f.write_str(format!("VPlan{function} {}", self.when()).trim_end())
    }
}

/// The text of one plan, as it was found in a file.
#[derive(Clone, Debug)]
pub struct Dump {
    pub(super) banner: Banner,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub(super) starts_loop: bool,
    pub(super) line: usize,
    pub(super) source: Arc<Source>,
    /// The content of each line from `VPlan '` on, and whether a lit test allows a gap before it.
    pub(super) lines: Vec<(Span, bool)>,
    pub(super) is_lit: bool,
    /// Whether the closing brace was found.
    pub(super) is_closed: bool,
    pub(super) refusal: Option<ReadError>,
}

/// What came of reading a [`Dump`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// The whole plan.
    Plan(Plan),
    /// What a lit test or a log shows of a plan, and what is missing. Its faults are real, but having none does not make it valid.
    Partial(Plan, String),
    /// The plan is incomplete or ambiguous, for this reason.
    Skipped(String),
    /// The text is not a plan.
    Unreadable(ReadError),
}

impl Dump {
    /// What the log says about the plan.
    pub fn banner(&self) -> &Banner {
        &self.banner
    }

    /// The line of its `VPlan '`, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// Its lines, without what stands before each in the file.
    #[cfg(feature = "cli")]
    pub(crate) fn text(&self) -> String {
        self.lines().flat_map(|line| [line, "\n"]).collect()
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().map(|&(span, _)| self.source.slice(span))
    }

    pub(crate) fn has_unknown_heading(&self) -> bool {
        self.lines().next().is_some_and(is_unknown_heading)
    }

    /// Its lines as the file has them.
    #[cfg(feature = "cli")]
    pub(crate) fn raw_text(&self) -> &str {
        &self.source.text
    }

    /// From now on a fault's line is counted from the plan's first.
    #[cfg(feature = "cli")]
    pub(crate) fn count_lines_from_its_start(&mut self) {
        self.source = Source::new(self.source.text.clone(), 1);
    }

    /// Whether a debug log announced a new loop since the plan before.
    #[cfg(feature = "cli")]
    pub(crate) fn starts_loop(&self) -> bool {
        self.starts_loop
    }

    /// Reads the plan.
    pub fn read(&self) -> Outcome {
        if let Some(refusal) = &self.refusal {
            return Outcome::Unreadable(refusal.clone());
        }
        if self.has_unknown_heading() {
            let heading = excerpt(self.lines().next().unwrap_or_default());
            return Outcome::Skipped(format!(
                "`{heading}` heads a kind of plan that is not known, and may use another plan's values"
            ));
        }
        let source = &self.source;
        let line = |&(span, after_gap): &(Span, bool)| Line {
            text: without_comment(source.slice(span)),
            offset: span.start as usize,
            after_gap,
        };
        if self.lines.first().is_some_and(|first| source.slice(first.0).starts_with("<x1>")) {
            return self.outcome(read::read_region(source, &Vec::from_iter(self.lines.iter().map(line)), self.is_lit));
        }
        // The name may hold a line break.
        let ends_heading = |&(span, _): &(Span, bool)| heading_end(source.slice(span)).is_some();
        let Some(last) = self.lines.iter().take(3).position(ends_heading) else {
            return match self.is_lit || self.lines.len() < 3 {
                true => Outcome::Skipped(
                    "the plan is incomplete: its first line does not end in `' {` and LF or CRLF".into(),
                ),
                false => Outcome::Unreadable(source.error(self.lines[0].0, "expected `' {` after the plan's name")),
            };
        };
        let heading: Vec<_> = self.lines[..=last].iter().map(|line| source.slice(line.0)).collect();
        let heading = heading.join("\n ");
        let name = heading_end(&heading).and_then(|end| heading.get("VPlan '".len()..end)).unwrap_or_default();
        let lines: Vec<_> = self.lines[last + 1..].iter().map(line).collect();
        self.outcome(read::read(source, name, self.lines[0].0, &lines, self.is_lit))
    }

    fn outcome(&self, read: Result<read::Read, Failure>) -> Outcome {
        match read {
            Ok(read::Read { plan, doubt: None }) => Outcome::Plan(plan),
            Ok(read::Read { plan, doubt: Some(doubt) }) => Outcome::Partial(plan, doubt),
            Err(Failure::Skipped(reason)) => Outcome::Skipped(reason),
            // A log that stops in the middle of a plan may go on with anything, such as a crash report.
            Err(Failure::Unreadable(error)) if !self.is_closed && !error.message.contains("at most") => {
                Outcome::Skipped(format!(
                    "the plan is incomplete: it breaks off at line {}, and has no closing `}}`",
                    error.line
                ))
            }
            Err(Failure::Unreadable(error)) => Outcome::Unreadable(error),
        }
    }

    /// The whole plan, or why there is none.
    pub fn plan(&self) -> Result<Plan, ReadError> {
        match self.read() {
            Outcome::Plan(plan) => Ok(plan),
            Outcome::Partial(_, reason) | Outcome::Skipped(reason) => Err(ReadError::at_line(self.line, reason)),
            Outcome::Unreadable(error) => Err(error),
        }
    }
}

/// Whether a plan starts here under other words than `VPlan 'name' {`.
pub(super) fn is_unknown_heading(content: &str) -> bool {
    content.starts_with("VPlan ")
        && !content.starts_with("VPlan '")
        && without_comment(content).trim_ascii_end().ends_with(" {")
}

/// Whether a plan starts here, under any heading.
pub(crate) fn is_heading(content: &str) -> bool {
    content.starts_with("VPlan '") || is_unknown_heading(content)
}

/// Where the `'` of a heading's closing `' {` is.
fn heading_end(text: &str) -> Option<usize> {
    let (before, after) = text.rsplit_once('\'')?;
    (without_comment(after).trim_ascii() == "{").then_some(before.len())
}

/// A line without the time that a CI log has before it: `2026-03-04T05:06:07.123Z`, or `[05:06:07]`.
fn without_time(line: &str) -> &str {
    if !matches!(line.as_bytes(), [b'0'..=b'9', ..] | [b'[', b'0'..=b'9', ..]) {
        return line;
    }
    let end = if line.starts_with('[') { line.find(']').map(|at| at + 1) } else { line.find([' ', '\t', '\r', '\n']) };
    let (stamp, rest) = line.split_at(end.unwrap_or(line.len()));
    let is_time = stamp.matches(':').count() >= 2
        && stamp.bytes().all(|byte| byte.is_ascii_digit() || b"[]-+:.,TZ ".contains(&byte));
    if is_time { rest } else { line }
}

/// Where a plan's heading or banner starts in a line's content. A parallel build may have put other text before it.
pub(crate) fn plan_start(content: &str) -> Option<usize> {
    let at = memchr::memmem::find(content.as_bytes(), b"VPlan ")?;
    let is_whole_heading = content[at..].starts_with("VPlan '") && content.ends_with("' {");
    let is_quoted =
        content.starts_with([';', '|', '#']) || content.starts_with("//") || content[..at].ends_with(['`', '"']);
    (at == 0 || (!is_quoted && (is_whole_heading || content[at..].starts_with("VPlan for loop in '")))).then_some(at)
}

/// A line without the time, the indentation and the `>` quoting before it, and the blanks after it.
pub(crate) fn content_of(line: &str) -> &str {
    let line = without_time(line);
    let start = line.bytes().position(|byte| !matches!(byte, b' ' | b'\t' | b'>')).unwrap_or(line.len());
    // Pasting from a web page turns indentation into no-break spaces.
    line[start..].trim_start_matches(['\u{a0}', '\u{feff}', ' ']).trim_ascii_end()
}

/// A plan whose closing brace has not come yet.
struct Open {
    text: String,
    lines: Vec<(Span, bool)>,
    line: usize,
    depth: usize,
    refusal: Option<ReadError>,
}

/// Takes a file's lines in order, and gives each plan as soon as it ends.
#[derive(Default)]
pub(crate) struct Finder {
    lines_seen: usize,
    banner: Banner,
    starts_loop: bool,
    has_just_seen_banner: bool,
    open: Option<Open>,
}

impl Finder {
    /// `line` has its line ending, if it had one.
    pub fn push(&mut self, line: &str) -> Option<Dump> {
        self.lines_seen += 1;
        let mut content = content_of(line);
        if self.open.is_none() || content.ends_with('{') {
            content = &content[plan_start(content).unwrap_or(0)..];
        }
        let mut ended = None;
        let follows_banner = !content.is_empty() && std::mem::take(&mut self.has_just_seen_banner);
        if follows_banner && content.starts_with("<x1>") {
            // The region's own brace is the last.
            self.open =
                Some(Open { text: String::new(), lines: Vec::new(), line: self.lines_seen, depth: 0, refusal: None });
        }
        if content.starts_with("VPlan ") || content.starts_with("LV: ") {
            if is_heading(content) {
                ended = self.finish();
                let (text, lines) = (String::with_capacity(4096), Vec::with_capacity(128));
                self.open = Some(Open { text, lines, line: self.lines_seen, depth: 0, refusal: None });
            } else if let Some(banner) = Banner::read(content) {
                ended = self.finish();
                self.starts_loop |= content.starts_with("LV");
                self.has_just_seen_banner = true;
                self.banner = Banner { function: banner.function.or(self.banner.function.take()), ..banner };
            } else if content.starts_with("LV") {
                ended = self.finish();
            }
        }
        let Some(open) = &mut self.open else { return ended };
        if line.len() > MAX_LINE_BYTES || open.text.len() > MAX_PLAN_BYTES {
            open.refusal =
                Some(ReadError::at_line(self.lines_seen, "a line may have at most 64 MiB, and a plan 512 MiB"));
            return self.finish().or(ended);
        }
        let start = open.text.len() + (content.as_ptr() as usize - line.as_ptr() as usize);
        open.text.push_str(line);
        if !content.is_empty() {
            open.lines.push((Span::new(start, start + content.len()), false));
        }
        match content.as_bytes() {
            [b'<', b'x', ..] if open.lines.len() > 1 => open.depth += 1,
            [b'}', ..] if without_comment(content) == "}" => match open.depth.checked_sub(1) {
                Some(depth) => open.depth = depth,
                None => return self.finish().map(|dump| Dump { is_closed: true, ..dump }),
            },
            _ => {}
        }
        ended
    }

    /// Ends the plan that is open, whole or not.
    pub fn finish(&mut self) -> Option<Dump> {
        let Open { text, lines, line, depth: _, refusal } = self.open.take()?;
        let banner = Banner {
            function: self.banner.function.clone(),
            pass: self.banner.pass.take(),
            before: std::mem::take(&mut self.banner.before),
        };
        let starts_loop = std::mem::take(&mut self.starts_loop);
        Some(Dump {
            banner,
            starts_loop,
            line,
            source: Source::new(text, line),
            lines,
            is_lit: false,
            is_closed: false,
            refusal,
        })
    }
}

/// Every plan in `text`, in order: a `.vplan` file, a log, a bug report, or the CHECK lines of a lit test.
///
/// ```
/// let log = "VPlan for loop in 'f' after cse\nVPlan 'x' {\nentry:\nNo successors\n}\n";
/// let dumps = vplanck::text::find_plans(log);
/// assert_eq!(dumps[0].banner().pass.as_deref(), Some("cse"));
/// assert!(vplanck::verify(&dumps[0].plan()?).is_valid());
/// # Ok::<(), vplanck::ReadError>(())
/// ```
pub fn find_plans(text: &str) -> Vec<Dump> {
    let mut finder = Finder::default();
    let mut dumps: Vec<_> = text.split_inclusive('\n').filter_map(|line| finder.push(line)).collect();
    dumps.extend(finder.finish());
    dumps.extend(super::lit::find_plans(text));
    dumps.sort_by_key(Dump::line);
    dumps
}

/// Reads text that holds exactly one whole plan. For logs, see [`find_plans`].
impl FromStr for Plan {
    type Err = ReadError;

    fn from_str(text: &str) -> Result<Plan, ReadError> {
        match &find_plans(text)[..] {
            [only] => only.plan(),
            [] => Err(ReadError::at_line(1, "there is no plan here: one starts with `VPlan 'name' {`")),
            [_, second, ..] => {
                Err(ReadError::at_line(second.line, "there is more than one plan here; use `find_plans`"))
            }
        }
    }
}
