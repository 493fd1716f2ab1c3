//! Follows a loop's plans through a log, and says which pass a change is due to.

use compact_str::CompactString;

use super::{Banner, Dump};
use crate::plan::Plan;

impl Plan {
    /// The name of the loop's header in the IR, where the plan shows it.
    pub(crate) fn loop_name(&self) -> Option<CompactString> {
        Some(self[self.skeleton().scalar_header?].name.strip_prefix("ir-bb<")?.strip_suffix('>')?.into())
    }
}

/// Tells where one loop's plans end and the next one's begin.
#[derive(Default)]
pub(crate) struct History {
    last: Option<Banner>,
    first_pass: Option<String>,
    loop_name: Option<CompactString>,
}

impl History {
    /// Takes the next plan, and gives the banner of the one before if both are of the same loop.
    ///
    /// LLVM makes several plans for a loop, each from the first pass on, so each of those starts afresh too.
    pub fn follow(&mut self, dump: &Dump, loop_name: Option<CompactString>) -> Option<Banner> {
        let banner = dump.banner();
        let is_other_loop = loop_name.is_some() && self.loop_name.is_some() && loop_name != self.loop_name;
        let is_anonymous = banner.function.is_none() && banner.pass.is_none();
        let starts_over = banner.pass.is_some() && banner.pass == self.first_pass;
        let continues = !(dump.starts_loop() || is_other_loop || is_anonymous || starts_over);
        let before = self.last.replace(banner.clone()).filter(|last| continues && last.function == banner.function);
        if before.is_none() {
            (self.first_pass, self.loop_name) = (banner.pass.clone(), None);
        }
        self.loop_name = loop_name.or(self.loop_name.take());
        before
    }
}

/// The pass whose work shows first in the plan under `banner`, if the banners tell, and the same in words.
///
/// Unless the plan before `was_right`, the fault may be older, and no pass is named for certain.
pub(crate) fn blame(banner: &Banner, before: Option<&Banner>, was_right: bool) -> (Option<String>, String) {
    match suspect(banner, before) {
        (Some(_), words) if !was_right => {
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
