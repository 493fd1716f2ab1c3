//! The `IR Dump Before` and `After` sections that `-print-before` and `-print-after` write, each a module of its own.

use crate::audit::passes::{Heading, Pass};
use crate::ir::{Module, Unreadable};

pub(super) struct Section {
    pub is_before: bool,
    /// By `opt`'s name if it is a pass on a function or a loop, and else as the dump names it.
    pub pass: Option<String>,
    pub reach: Reach,
    /// `None` if it shows only a loop.
    pub module: Option<Module>,
    pub errors: Vec<Unreadable>,
}

/// What a pass has run on.
#[derive(Clone, PartialEq)]
pub(super) enum Reach {
    /// This function, or one of its loops.
    Function(String),
    /// Functions together. It may then change one by what it knows of another.
    Several,
    Unknown,
}

/// Nothing, if the text has no banner. Those of machine code are left out.
pub(super) fn read(text: &str) -> Vec<Section> {
    if memchr::memmem::find(text.as_bytes(), b"*** IR Dump ").is_none()
        || !text.lines().any(|line| Heading::of(line).is_some())
    {
        return Vec::new();
    }
    let starts_module = |line: &str| line.trim_start().starts_with("; ModuleID");
    let section = |lines: &[(&str, usize)]| {
        // A module without a banner, such as `opt`'s own output, is checked but not compared.
        let (heading, is_machine_code) = (Heading::of(lines[0].0), lines[0].0.trim_start().starts_with('#'));
        let lines = &lines[usize::from(heading.is_some())..];
        let body: String = lines.iter().flat_map(|(line, _)| [*line, "\n"]).collect();
        let is_excerpt = heading.is_some() && !starts_module(&body);
        let reach = match heading.and_then(|it| it.subject) {
            Some(subject) if subject.starts_with(['[', '(']) => Reach::Several,
            Some(function) => Reach::Function(function.into()),
            None => Reach::Unknown,
        };
        let (mut module, errors) = match Module::is_in(&body) && !is_machine_code {
            true => {
                let (module, errors) = Module::read_from_line(body, lines[0].1);
                (Some(module), errors)
            }
            false if matches!(reach, Reach::Function(_)) => (None, Vec::new()),
            false => return None,
        };
        module.iter_mut().for_each(|it: &mut Module| it.is_excerpt = is_excerpt);
        let pass = heading.map(|it| Pass::of_class(it.class).map_or(it.class, |pass| pass.name).to_owned());
        Some(Section { is_before: heading.is_none_or(|it| it.is_before), pass, reach, module, errors })
    };
    let lines: Vec<(&str, usize)> = text.lines().zip(1..).collect();
    let goes_on = |last: &(&str, usize), next: &(&str, usize)| {
        Heading::of(next.0).is_none() && (Heading::of(last.0).is_some() || !starts_module(next.0))
    };
    lines.chunk_by(goes_on).filter_map(section).collect()
}
