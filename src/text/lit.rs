//! Finds plans in the CHECK lines of a lit test. Each `RUN` line's prefixes together spell one output.

use rustc_hash::{FxHashMap, FxHashSet};

use super::find::is_heading;
use super::read::without_comment;
use super::{Banner, Dump};
use crate::diagnostic::{Source, Span};

/// More runs than this would take time out of proportion to the file.
const MOST_RUNS: usize = 64;

struct Directive<'a> {
    prefix: &'a str,
    suffix: &'a str,
    content: Span,
}

fn directive<'a>(text: &'a str, line: &'a str) -> Option<Directive<'a>> {
    let line = super::content_of(line);
    let (name, rest) =
        line.strip_prefix(';').or(line.strip_prefix("//"))?.trim_start_matches([';', ' ', '\t']).split_once(':')?;
    let name = name.strip_suffix("{LITERAL}").unwrap_or(name);
    // What is matched several times may have other lines between, as a plain CHECK may have before it.
    let name = name.split_once("-COUNT-").map_or(name, |(prefix, _)| prefix);
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')) {
        return None;
    }
    let suffixes = ["NEXT", "LABEL", "EMPTY", "SAME", "NOT", "DAG"];
    let (prefix, suffix) = name.rsplit_once('-').filter(|(_, suffix)| suffixes.contains(suffix)).unwrap_or((name, ""));
    let content = rest.trim_ascii_start();
    let start = content.as_ptr() as usize - text.as_ptr() as usize;
    Some(Directive { prefix, suffix, content: Span::new(start, start + content.len()) })
}

/// The prefixes of each FileCheck run, and then each prefix that has a plan and is in no run, alone.
fn runs<'a>(text: &'a str, directives: &[Directive<'a>]) -> Vec<Vec<&'a str>> {
    let commands = directives.iter().filter(|it| it.prefix == "RUN").map(|it| &text[it.content.range()]);
    let mut runs: Vec<Vec<&str>> = Vec::new();
    let mut wants_prefixes = false;
    for word in commands.flat_map(|command| command.split([' ', '\t', '='])).filter(|word| !matches!(*word, "" | "\\"))
    {
        if word == "FileCheck" {
            runs.push(Vec::new());
        } else if let Some(run) = runs.last_mut().filter(|_| wants_prefixes) {
            run.extend(word.trim_matches(['"', '\'']).split(','));
        }
        wants_prefixes = word.trim_start_matches('-').starts_with("check-prefix");
    }
    runs.iter_mut().filter(|run| run.is_empty()).for_each(|run| run.push("CHECK"));
    let mut known: FxHashSet<&str> = runs.iter().flatten().copied().collect();
    let with_plans = directives.iter().filter(|it| text[it.content.range()].starts_with("VPlan "));
    runs.extend(with_plans.filter(|it| known.insert(it.prefix)).map(|it| vec![it.prefix]));
    runs.truncate(MOST_RUNS);
    runs
}

/// The function of the file that a `CHECK-LABEL` names: `@f(`, `'f'`, or just `f`.
fn labelled_function(functions: &FxHashSet<&str>, label: &str) -> Option<Banner> {
    let name = match label.split_once(['@', '\'']) {
        _ if label.starts_with("VPlan '") => return None,
        Some((_, rest)) => rest.split(['(', '\'']).next()?,
        None => label,
    };
    functions.contains(name).then(|| Banner { function: Some(name.into()), ..Banner::default() })
}

pub(super) fn find_plans(text: &str) -> Vec<Dump> {
    if text.len() > Source::MAX_BYTES || memchr::memmem::find(text.as_bytes(), b"VPlan ").is_none() {
        return Vec::new();
    }
    let directives: Vec<_> = text.lines().filter_map(|line| directive(text, line)).collect();
    let runs = runs(text, &directives);
    if runs.is_empty() {
        return Vec::new();
    }
    let source = Source::new(text.to_owned(), 1);
    let definitions = text.lines().filter(|line| line.trim_start().starts_with("define "));
    let functions: FxHashSet<_> = definitions.filter_map(|line| line.split_once('@')?.1.split('(').next()).collect();
    let mut dumps = Vec::new();
    for run in runs {
        let mut banner = Banner::default();
        // The plan whose lines are being taken, and how many of its regions are open.
        let mut open: Option<(Dump, usize)> = None;
        let (mut gap, mut has_banner) = (false, false);
        for Directive { suffix, content, .. } in
            directives.iter().filter(|it| run.contains(&it.prefix) && it.suffix != "NOT")
        {
            let line = source.slice(*content);
            let labelled = || (*suffix == "LABEL").then(|| labelled_function(&functions, line)).flatten();
            let is_region = line.starts_with("<x1>") && open.is_none() && std::mem::take(&mut has_banner);
            if let Some(new) = Banner::read(line).or_else(labelled) {
                has_banner = line.starts_with("VPlan");
                banner = Banner { function: new.function.or(banner.function), ..new };
                dumps.extend(open.take().map(|(dump, _)| dump));
            } else if is_heading(line) || is_region {
                has_banner = false;
                let function = banner.function.clone();
                dumps.extend(open.take().map(|(dump, _)| dump));
                let (banner, line, lines) = (
                    std::mem::replace(&mut banner, Banner { function, ..Banner::default() }),
                    source.line(*content),
                    vec![(*content, false)],
                );
                open = Some((
                    Dump {
                        banner,
                        starts_loop: true,
                        line,
                        source: source.clone(),
                        lines,
                        is_lit: true,
                        is_closed: false,
                        refusal: None,
                    },
                    0,
                ));
                gap = false;
            } else if let Some((dump, depth)) = &mut open {
                gap |= !matches!(*suffix, "NEXT" | "EMPTY");
                if line.is_empty() {
                    continue;
                }
                dump.lines.push((*content, std::mem::take(&mut gap)));
                *depth += usize::from(line.starts_with("<x"));
                match (without_comment(line), *depth) {
                    ("}", 0) => dumps.extend(open.take().map(|(dump, _)| dump)),
                    ("}", _) => *depth -= 1,
                    _ => {}
                }
            }
        }
        dumps.extend(open.map(|(dump, _)| dump));
    }
    // Runs that share a prefix spell the same plan.
    let mut seen = FxHashMap::default();
    dumps.retain(|dump| seen.insert(dump.lines.iter().map(|line| line.0.start).collect::<Vec<_>>(), ()).is_none());
    dumps
}

/// Whether the last `-force-vector-width` among LLVM's `flags` asks for vectors, which lets it reorder float reductions.
#[cfg(feature = "cli")]
pub(crate) fn forces_width<'f>(flags: impl IntoIterator<Item = &'f str>) -> bool {
    let (mut flags, mut width) = (flags.into_iter(), None);
    while let Some(flag) = flags.next() {
        match flag.trim_start_matches('-').strip_prefix("force-vector-width") {
            Some("") => width = flags.next(),
            Some(joined) => width = joined.strip_prefix('=').or(width),
            None => {}
        }
    }
    width.is_some_and(|width| !matches!(width, "0" | "1"))
}

#[cfg(feature = "cli")]
pub(crate) fn has_run_of_vectorizer(text: &str) -> bool {
    memchr::memmem::find(text.as_bytes(), b"RUN:").is_some()
        && text.lines().any(|line| line.contains("RUN:") && line.contains("loop-vectorize"))
}

/// Whether one of a lit test's `RUN` lines [forces a width](forces_width).
#[cfg(feature = "cli")]
pub(crate) fn has_run_that_forces_width(text: &str) -> bool {
    memchr::memmem::find(text.as_bytes(), b"RUN:").is_some()
        && text.lines().filter(|line| line.contains("RUN:")).any(|line| forces_width(line.split_whitespace()))
}
