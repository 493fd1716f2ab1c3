//! The `IR Dump Before` and `After` sections that `-print-before` and `-print-after` write, each a module of its own.

use crate::ir::{Module, Unreadable};

pub(super) struct Section {
    pub is_before: bool,
    /// The function that the pass ran on, if it ran on one.
    pub function: Option<String>,
    pub module: Module,
    pub errors: Vec<Unreadable>,
}

/// What follows `*** IR Dump `.
fn banner(line: &str) -> Option<&str> {
    line.trim_start_matches([';', ' ', '\t']).strip_prefix("*** IR Dump ")
}

/// Nothing, if the text has no banner. Sections without a function, such as those of one loop, are left out.
pub(super) fn read(text: &str) -> Vec<Section> {
    if memchr::memmem::find(text.as_bytes(), b"*** IR Dump ").is_none() {
        return Vec::new();
    }
    let lines: Vec<(&str, usize)> = text.lines().zip(1..).collect();
    let section = |lines: &[(&str, usize)]| {
        let (heading, number) = (banner(lines[0].0)?, lines[0].1);
        let body: String = lines[1..].iter().flat_map(|(line, _)| [*line, "\n"]).collect();
        let is_whole = body.trim_start().starts_with("; ModuleID");
        let (mut module, errors) = Module::is_in(&body).then(|| Module::read_from_line(body, number + 1))?;
        module.is_excerpt = !is_whole;
        let subject = heading.split_once(" on ").map(|(_, rest)| rest.trim_end().trim_end_matches('*').trim_end());
        let function = subject.filter(|name| module.function(name).is_some()).map(String::from);
        Some(Section { is_before: heading.starts_with("Before"), function, module, errors })
    };
    lines.chunk_by(|_, next| banner(next.0).is_none()).filter_map(section).collect()
}
