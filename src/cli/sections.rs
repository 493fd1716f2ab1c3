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
    if memchr::memmem::find(text.as_bytes(), b"*** IR Dump ").is_none()
        || !text.lines().any(|line| banner(line).is_some())
    {
        return Vec::new();
    }
    let starts_module = |line: &str| line.trim_start().starts_with("; ModuleID");
    let section = |lines: &[(&str, usize)]| {
        // A module without a banner, such as `opt`'s own output, is checked but not compared.
        let heading = banner(lines[0].0);
        let lines = &lines[usize::from(heading.is_some())..];
        let body: String = lines.iter().flat_map(|(line, _)| [*line, "\n"]).collect();
        let is_excerpt = heading.is_some() && !starts_module(&body);
        let (mut module, errors) = Module::is_in(&body).then(|| Module::read_from_line(body, lines[0].1))?;
        module.is_excerpt = is_excerpt;
        let subject = heading
            .and_then(|it| it.split_once(" on "))
            .map(|(_, rest)| rest.trim_end().trim_end_matches('*').trim_end());
        let function = subject.filter(|name| module.function(name).is_some()).map(String::from);
        Some(Section { is_before: heading.is_none_or(|it| it.starts_with("Before")), function, module, errors })
    };
    let lines: Vec<(&str, usize)> = text.lines().zip(1..).collect();
    let goes_on = |last: &(&str, usize), next: &(&str, usize)| {
        banner(next.0).is_none() && (banner(last.0).is_some() || !starts_module(next.0))
    };
    lines.chunk_by(goes_on).filter_map(section).collect()
}
