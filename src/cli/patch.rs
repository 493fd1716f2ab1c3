//! `vplanck diff` on a unified diff of lit tests.
//!
//! A hunk shows a few lines of a plan, so both versions of each file are made whole from the checkout.

use std::process::{Command, Stdio};
use std::time::Duration;

use bstr::ByteSlice;
use similar::{Algorithm, DiffTag};

use super::args::Planning;
use super::output::{Fatal, Output, Status, count};
use crate::build::Binder;
use crate::ir::Module;
use crate::render::colour_diff;
use crate::text::{Diff, Dump, Outcome, find_plans};
use crate::{Plan, Verifier, child};

/// Without colours and carriage returns, which git may or may not have kept.
fn plain(text: &str) -> String {
    let text = anstream::adapter::strip_str(text.trim_start_matches('\u{feff}')).to_string();
    text.replace("\r\n", "\n")
}

pub(super) fn is_patch(text: &str) -> bool {
    let starts_file =
        |lines: &[&str]| ["--- ", "+++ ", "@@ -"].iter().zip(lines).all(|(start, line)| plain(line).starts_with(start));
    let head: Vec<_> = text.lines().take(4096).collect();
    head.windows(3).any(starts_file) || head.first().is_some_and(|line| plain(line).starts_with("diff --git "))
}

/// One file's part of a diff.
struct Part {
    /// The two blobs' names, from git's `index` line.
    blobs: Option<(String, String)>,
    text: String,
}

fn parts(text: &str) -> Vec<Part> {
    let (lines, mut parts, mut blobs, mut is_open) = (Vec::from_iter(text.lines()), Vec::<Part>::new(), None, false);
    for (index, line) in lines.iter().enumerate() {
        let starts = |ahead: usize, start: &str| lines.get(index + ahead).is_some_and(|line| line.starts_with(start));
        if starts(0, "--- ") && starts(1, "+++ ") && starts(2, "@@ -") {
            parts.push(Part { blobs: blobs.take(), text: String::new() });
            is_open = true;
        } else if let Some(range) =
            line.strip_prefix("index ").and_then(|rest| rest.split(' ').next()?.split_once(".."))
        {
            blobs = Some((range.0.to_owned(), range.1.to_owned()));
        }
        // A mail's signature follows its last hunk.
        is_open &= line.starts_with([' ', '+', '-', '@', '\\']) && *line != "-- "
            || (line.is_empty() && !starts(1, "commit "));
        if let Some(part) = parts.last_mut().filter(|_| is_open) {
            part.text.extend([line, "\n"]);
        }
    }
    parts
}

fn blob(name: &str) -> Option<String> {
    let mut git = Command::new("git");
    git.args(["cat-file", "blob", name]).stdin(Stdio::null());
    let is_name = name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let ran = is_name.then(|| child::output(&mut git, Duration::from_secs(30)).ok()).flatten()?;
    ran.status.success().then(|| plain(&ran.output))
}

/// Paths start at the checkout's root, which may be above this folder.
fn working_copy(path: &str) -> Option<String> {
    let here = std::env::current_dir().ok()?;
    let file = here.ancestors().map(|folder| folder.join(path)).find(|file| file.is_file())?;
    Some(plain(&std::fs::read(file).ok()?.to_str_lossy()))
}

/// The file's name, and its text before and after.
fn versions(part: &Part) -> Result<(String, [String; 2]), String> {
    let header = part.text.lines().nth(1).unwrap_or_default();
    let patch = diffy::Patch::from_str(&part.text)
        .map_err(|error| format!("the diff under `{header}` cannot be read: {error}"))?;
    let names = [patch.original(), patch.modified()].map(|name| name.filter(|name| *name != "/dev/null"));
    let name = names[1].or(names[0]).unwrap_or_default();
    let name = if name.as_bytes().get(1) == Some(&b'/') && working_copy(name).is_none() { &name[2..] } else { name };
    let from_old = |old: String| diffy::apply(&old, &patch).ok().map(|new| [old, new]);
    let from_new = |new: String| diffy::apply(&new, &patch.reverse()).ok().map(|old| [old, new]);
    let both = match names {
        [None, _] => from_old(String::new()),
        [_, None] => from_new(String::new()),
        _ => (part.blobs.as_ref().and_then(|(old, _)| from_old(blob(old)?)))
            .or_else(|| from_new(working_copy(name)?))
            .or_else(|| from_old(working_copy(name)?)),
    };
    let why = || format!("{name} is not here as the diff has it; run this inside the checkout");
    both.map(|both| (name.to_owned(), both)).ok_or_else(why)
}

/// A plan as far as it can be read, or why it cannot; and what is missing of it.
fn read(dump: &Dump) -> Result<(Plan, Option<String>), String> {
    match dump.read() {
        Outcome::Plan(plan) => Ok((plan, None)),
        Outcome::Partial(plan, missing) => Ok((plan, Some(missing))),
        Outcome::Skipped(why) => Err(why),
        Outcome::Unreadable(error) => Err(error.to_string()),
    }
}

/// The plans whose text has changed, each with the one that it replaces.
fn changed_pairs<'d>(old: &'d [Dump], new: &'d [Dump]) -> Vec<(Option<&'d Dump>, Option<&'d Dump>)> {
    let ranges = |old: &[Dump], new: &[Dump], key: fn(&Dump) -> String| {
        let keys = [old, new].map(|dumps| dumps.iter().map(key).collect::<Vec<_>>());
        similar::capture_diff_slices(Algorithm::Myers, &keys[0], &keys[1]).into_iter().map(|op| op.as_tag_tuple())
    };
    let mut pairs = Vec::new();
    for (_, before, after) in
        ranges(old, new, |dump| format!("{} {}", dump.banner(), dump.text())).filter(|op| op.0 != DiffTag::Equal)
    {
        let (old, new) = (&old[before], &new[after]);
        for (_, before, after) in ranges(old, new, |dump| dump.banner().to_string()) {
            let (old, new) = (&old[before], &new[after]);
            pairs.extend((0..old.len().max(new.len())).map(|index| (old.get(index), new.get(index))));
        }
    }
    pairs
}

#[derive(Default)]
struct Tally {
    changed: usize,
    invalid: usize,
    unchecked: usize,
}

pub(super) fn run(text: &str, planning: &Planning, out: &mut Output) -> Result<(), Fatal> {
    let mut tally = Tally::default();
    for part in parts(&plain(text)) {
        match versions(&part) {
            Ok((name, both)) => file(&name, &both, planning, &mut tally, out)?,
            Err(why) => out.complain(why),
        }
    }
    if tally.changed == 0 {
        return Err("nothing to compare: the diff changes no plan".into());
    }
    let Tally { changed, invalid, unchecked } = tally;
    out.write(&format!(
        "the diff touches {}: {invalid} invalid, {unchecked} not checked in full\n",
        count(changed, "plan")
    ))
}

fn file(name: &str, both: &[String; 2], planning: &Planning, tally: &mut Tally, out: &mut Output) -> Result<(), Fatal> {
    let selected = |text: &String| {
        Vec::from_iter(find_plans(text).into_iter().filter(|it| planning.selects(it.banner().function.as_deref())))
    };
    let ([old, new], module) = (both.each_ref().map(selected), both[1].parse::<Module>().ok());
    let binder = module.as_ref().filter(|module| module.functions().next().is_some()).map(Binder::new);
    for (before, after) in changed_pairs(&old, &new) {
        tally.changed += 1;
        let heading = |dump: Option<&Dump>| {
            dump.map_or("(none)".into(), |dump| format!("{name}:{} {}", dump.line(), dump.banner()))
        };
        let (old_plan, new_plan) = (before.map(read), after.map(read));
        let (body, is_same) = match (&old_plan, &new_plan) {
            (Some(Ok((old, _))), Some(Ok((new, _)))) => match Diff::new(old, new) {
                diff if diff.is_empty() => ("the same plan, apart from its numbering or spelling\n".into(), true),
                diff => (diff.to_string(), false),
            },
            (Some(Err(why)), Some(_)) => (format!("the old plan cannot be compared: {why}\n"), false),
            (None, _) => ("the plan is new\n".into(), false),
            (_, None) => ("the plan is gone\n".into(), false),
            (_, Some(Err(_))) => (String::new(), false),
        };
        let text = format!("--- {}\n+++ {}\n{body}", heading(before), heading(after));
        out.write(&if out.colour { colour_diff(&text) } else { text })?;
        let (mut verdict, mut is_valid) = (String::new(), true);
        match after.zip(new_plan) {
            Some((dump, Ok((mut plan, missing)))) => {
                let report = match &binder {
                    Some(binder) => binder.verify_with(&Verifier::new(), &mut plan, dump.banner().function.as_deref()),
                    None => crate::verify(&plan),
                };
                is_valid = report.is_valid();
                tally.unchecked += usize::from(is_valid && missing.is_some());
                verdict = match missing {
                    _ if !is_valid => format!("the new plan is invalid\n{}", report.render(name, out.colour)),
                    Some(missing) => format!("the new plan has no fault as far as it is shown: {missing}\n"),
                    None => "the new plan is valid\n".into(),
                };
            }
            Some((_, Err(why))) => {
                tally.unchecked += 1;
                verdict = format!("the new plan cannot be checked: {why}\n");
            }
            None => {}
        }
        tally.invalid += usize::from(!is_valid);
        out.raise(if is_same && is_valid { Status::Fine } else { Status::Wrong });
        out.write(&(verdict + "\n"))?;
    }
    Ok(())
}
