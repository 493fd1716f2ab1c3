//! `vplanck diff`.

use std::collections::VecDeque;

use indexmap::IndexMap;

use super::args;
use super::input::{self, name};
use super::output::{Fatal, Output, Status};
use super::patch;
use super::plans::{require_plans, review_of};
use crate::render::{Entry, colour_diff};
use crate::text::{Diff, blame};

pub(super) fn run(args: &args::Diff, out: &mut Output) -> Result<(), Fatal> {
    let old_name = name(&args.a);
    let text = input::text(&args.a)?;
    if args.b.is_none() && (patch::is_patch(&text) || (text.is_empty() && args.a.as_os_str() == "-")) {
        return patch::run(&text, &args.planning, out);
    }
    let old_whole = input::whole_of(&args.a, text, out)?;
    let old = load(&old_whole, &args.planning, out)?;
    let Some(other) = &args.b else {
        if old.len() < 2 {
            return Err(format!("{old_name} has only one plan; name a second file to compare it with").into());
        }
        // Plans without banners have no loops to tell apart.
        let is_bare = old.iter().all(|entry| entry.banner == Default::default());
        let parent = |position: usize| if is_bare { position.checked_sub(1) } else { old[position].parent };
        let mut steps = (0..old.len()).filter_map(|it| Some((&old[parent(it)?], &old[it]))).peekable();
        steps.peek().ok_or_else(|| {
            format!("{old_name} has only one plan for each loop; name a second file to compare it with")
        })?;
        return steps.try_for_each(|(before, after)| {
            let (_, words) = blame(&after.banner, Some(&before.banner), !after.is_after_gap);
            let cause = after.banner.pass.as_ref().map(|_| format!("changed by {words}\n"));
            compare((&old_name, before), (&old_name, after), &cause.unwrap_or_default(), out)
        });
    };
    let (new_whole, new_name) = (input::whole(other, out)?, name(other));
    let new = load(&new_whole, &args.planning, out)?;
    let are_single = old.len() == 1 && new.len() == 1;
    let [old, new] = if old_whole.units.is_empty() || new_whole.units.is_empty() {
        let key = |entry: &Entry| if are_single { String::new() } else { entry.banner.to_string() };
        [&old, &new].map(|entries| Vec::from_iter(entries.iter().map(|entry| (key(entry), entry))))
    } else {
        [final_plans(&old_whole, &old), final_plans(&new_whole, &new)]
    };
    let mut waiting = IndexMap::<String, VecDeque<&Entry>>::new();
    new.into_iter().for_each(|(key, entry)| waiting.entry(key).or_default().push_back(entry));
    let only_in = |file: &str, entry: &Entry, out: &mut Output| {
        out.raise(Status::Wrong);
        out.write(&format!("Only in {file}:{}: {}\n", entry.line, entry.banner))
    };
    for (key, entry) in old {
        match waiting.get_mut(&key).and_then(VecDeque::pop_front) {
            Some(counterpart) => compare((&old_name, entry), (&new_name, counterpart), "", out)?,
            None => only_in(&old_name, entry, out)?,
        }
    }
    waiting.into_values().flatten().try_for_each(|entry| only_in(&new_name, entry, out))
}

/// Of a saved audit: the last plan of each loop, with what tells the loop. Two compilers share no other.
fn final_plans<'e>(whole: &input::Whole, entries: &'e [Entry]) -> Vec<(String, &'e Entry)> {
    let by_line: IndexMap<_, _> = entries.iter().map(|entry| (entry.line, entry)).collect();
    let loops = whole.units.iter().flat_map(crate::audit::final_plan_lines);
    loops.filter_map(|(name, line)| Some((name, *by_line.get(&line)?))).collect()
}

/// A plan that cannot be read whole might differ, so the result is then not "the same".
fn load(whole: &input::Whole, planning: &args::Planning, out: &mut Output) -> Result<Vec<Entry>, Fatal> {
    let review = review_of(whole, planning, true, out)?;
    require_plans(&review, &whole.name)?;
    if !review.gaps.is_empty() && !whole.dumps.is_empty() {
        out.complain(format!("{}: {} of its plans could not be compared", whole.name, review.gaps.len()));
    }
    Ok(review.entries)
}

fn compare(old: (&str, &Entry), new: (&str, &Entry), cause: &str, out: &mut Output) -> Result<(), Fatal> {
    let diff = Diff::new(&old.1.plan, &new.1.plan);
    if diff.is_empty() {
        return Ok(());
    }
    out.raise(Status::Wrong);
    let heading = |(file, entry): (&str, &Entry)| format!("{file}:{} {}", entry.line, entry.banner);
    let text = format!("--- {}\n+++ {}\n{cause}{diff}\n", heading(old), heading(new));
    out.write(&if out.colour { colour_diff(&text) } else { text })
}
