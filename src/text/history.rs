//! Follows a loop's plans through a log, and says which pass a change is due to.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use compact_str::CompactString;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Banner, Dump};
use crate::plan::{Plan, Vf};

/// How far back a plan's parent is looked for. LLVM prints about a hundred plans for each range of VFs.
const MOST_REMEMBERED: usize = 1024;

/// What tells a plan's place among those of its loop.
#[derive(Clone, Default)]
pub(crate) struct Outline {
    /// The name of the loop's header in the IR, where the plan shows it.
    pub loop_name: Option<CompactString>,
    vfs: Vec<Vf>,
    uf: Option<u32>,
}

impl Outline {
    pub fn of(plan: &Plan) -> Outline {
        let header = plan.skeleton().scalar_header.map(|header| &plan[header].name);
        let loop_name = header.and_then(|name| name.strip_prefix("ir-bb<")?.strip_suffix('>')).map(Into::into);
        Outline { loop_name, vfs: plan.vfs().to_vec(), uf: plan.uf() }
    }
}

/// How a plan stands to those before it. `T` is what the caller has noted of one.
#[derive(Clone, Copy)]
pub(crate) enum Link<T> {
    /// It is of another loop, or starts again from the first pass.
    Starts,
    /// A pass has made it of this one, or of a copy of it.
    Follows(T),
    /// It is for other VFs than any before it.
    Sibling,
    /// It is for the epilogue of the plan before.
    Epilogue,
    /// It is no plan of a loop.
    Aside,
}

impl<T> Link<T> {
    pub fn parent(&self) -> Option<&T> {
        if let Link::Follows(parent) = self { Some(parent) } else { None }
    }
}

struct Seen<T> {
    /// Among all plans.
    number: usize,
    parent: Option<usize>,
    banner: Banner,
    outline: Outline,
    /// Hashes, if it has no VF yet.
    lines: FxHashSet<u64>,
    note: T,
}

/// Tells which plan each has come from.
///
/// LLVM makes a plan for each range of VFs, each from a copy of the same one. It goes on with the best, and then
/// with another for the epilogue.
#[derive(Default)]
pub(crate) struct History<T> {
    /// Of the present loop.
    seen: VecDeque<Seen<T>>,
    count: usize,
    first_pass: Option<String>,
    loop_name: Option<CompactString>,
    is_at_aside: bool,
}

impl<T: Clone + Default> History<T> {
    /// Takes the next plan. One that cannot be read has no outline.
    pub fn follow(&mut self, dump: &Dump, outline: Option<Outline>) -> Link<T> {
        self.is_at_aside = dump.has_unknown_heading();
        if self.is_at_aside {
            return Link::Aside;
        }
        let (banner, loop_name) = (dump.banner(), outline.as_ref().and_then(|it| it.loop_name.clone()));
        let is_other_loop = loop_name.is_some() && self.loop_name.is_some() && loop_name != self.loop_name;
        let is_other_function = self.seen.back().is_none_or(|last| last.banner.function != banner.function);
        let is_anonymous = banner.function.is_none() && banner.pass.is_none();
        let starts_over = banner.pass.is_some() && banner.pass == self.first_pass;
        if dump.starts_loop() || is_other_loop || is_other_function || is_anonymous || starts_over {
            self.seen.clear();
            (self.first_pass, self.loop_name) = (banner.pass.clone(), None);
        }
        self.loop_name = loop_name.or(self.loop_name.take());
        let outline = outline.or_else(|| Some(self.seen.back()?.outline.clone())).unwrap_or_default();
        let lines = dump.lines().filter(|_| outline.vfs.is_empty()).map(|line| FxBuildHasher.hash_one(line)).collect();
        let mut own =
            Seen { number: self.count, parent: None, banner: banner.clone(), outline, lines, note: T::default() };
        let link = match self.link_of(&own) {
            Link::Follows(parent) => {
                own.parent = Some(parent.number);
                Link::Follows(parent.note.clone())
            }
            Link::Sibling => Link::Sibling,
            Link::Epilogue => Link::Epilogue,
            Link::Starts | Link::Aside => Link::Starts,
        };
        if self.seen.len() == MOST_REMEMBERED {
            self.seen.pop_front();
        }
        self.seen.push_back(own);
        self.count += 1;
        link
    }

    /// Of the plan that was just taken.
    pub fn note(&mut self, note: T) {
        if let Some(last) = self.seen.back_mut().filter(|_| !self.is_at_aside) {
            last.note = note;
        }
    }

    fn link_of(&self, own: &Seen<T>) -> Link<&Seen<T>> {
        let Some(last) = self.seen.back() else { return Link::Starts };
        let has_own_vfs = |earlier: &Seen<T>| own.outline.vfs.iter().all(|vf| earlier.outline.vfs.contains(vf));
        let parent = if last.outline.vfs.is_empty() {
            Some(last)
        } else if own.outline.vfs.is_empty() {
            self.original_of_copy(own)
        } else if last.outline.uf.is_some() && (own.outline.uf != last.outline.uf || !has_own_vfs(last)) {
            return Link::Epilogue;
        } else {
            // No plan starts out unrolled.
            self.seen.iter().rfind(|earlier| has_own_vfs(earlier)).or(own.outline.uf.map(|_| last))
        };
        parent.map_or(Link::Sibling, Link::Follows)
    }

    /// A log may leave out the plans that did not change. Then only their lines show which one was copied.
    fn original_of_copy(&self, own: &Seen<T>) -> Option<&Seen<T>> {
        let early = || self.seen.iter().filter(|earlier| earlier.outline.vfs.is_empty());
        match early().find(|earlier| earlier.banner == own.banner) {
            Some(alike) => self.seen.iter().find(|earlier| Some(earlier.number) == alike.parent),
            None => early().min_by_key(|earlier| earlier.lines.symmetric_difference(&own.lines).count()),
        }
    }
}

/// The pass whose work shows first in the plan under `banner`, if the banners tell, and the same in words.
///
/// Unless the plan before `was_right`, the fault may be older, and no pass is named for certain.
pub(crate) fn blame(banner: &Banner, before: Option<&Banner>, was_right: bool) -> (Option<String>, String) {
    match suspect(banner, before) {
        (pass, words) if !was_right && (pass.is_some() || before.is_some()) => {
            (None, format!("{words}, or an earlier one: no plan just before is known to be right"))
        }
        named => named,
    }
}

fn suspect(banner: &Banner, before: Option<&Banner>) -> (Option<String>, String) {
    let earlier = before.and_then(|earlier| Some((earlier.pass.clone()?, earlier.before)));
    match (banner.pass.clone(), banner.before, earlier) {
        (Some(place), false, _) if banner.real_pass().is_none() => {
            (None, format!("a pass that the log does not name, which ran before `{place}`"))
        }
        (Some(pass), false, _) => (Some(pass.clone()), format!("`{pass}`")),
        (Some(next), true, Some((pass, true))) => {
            (Some(pass.clone()), format!("`{pass}`, or a pass that ran after it and before `{next}`"))
        }
        (Some(next), true, Some((pass, false))) => {
            (None, format!("a pass that ran after `{pass}` and before `{next}`"))
        }
        (Some(next), true, None) => (None, format!("whatever ran before `{next}`")),
        (None, ..) => (None, "a pass that the log does not name".into()),
    }
}
