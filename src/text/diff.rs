//! Compares two plans by structure, so that renumbering is no change and a moved recipe shows as moved.
//!
//! Values are paired first, and each pair gets one token. Lines are then compared with tokens in place of names.

use std::collections::VecDeque;
use std::fmt;
use std::hash::{BuildHasher, Hash};
use std::time::{Duration, Instant};

use rustc_hash::{FxBuildHasher, FxHashMap};
use similar::{Algorithm, DiffTag};

use super::{Names, Printed, Site};
use crate::plan::{Plan, ValueId};

/// After this long the line diff settles for a longer script, so that unrelated huge plans cannot hang it.
const PATIENCE: Duration = Duration::from_secs(5);

/// What happened to a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// It is in both plans, though its values may be numbered differently.
    Same,
    /// It is only in the old plan.
    Removed,
    /// It is only in the new plan.
    Added,
    /// The place that a recipe moved away from.
    MovedFrom,
    /// The place that a recipe moved to.
    MovedTo,
}

impl Change {
    /// The mark before the line: a blank, `-`, `+`, `<` or `>`.
    pub fn mark(self) -> char {
        match self {
            Change::Same => ' ',
            Change::Removed => '-',
            Change::Added => '+',
            Change::MovedFrom => '<',
            Change::MovedTo => '>',
        }
    }
}

/// One line of a [`Diff`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DiffLine {
    /// What happened to it.
    pub change: Change,
    /// Its text: in the old plan if it was removed or moved away, and otherwise in the new one.
    pub text: String,
    /// Its line in that printed plan, from 0.
    pub index: usize,
}

/// What changed between two plans. `Display` shows the changes with two lines of context.
///
/// ```
/// use vplanck::{Plan, text::Diff};
///
/// let old: Plan = "VPlan 'a' {\nb:\n  EMIT vp<%0> = not ir<%c>\nNo successors\n}".parse()?;
/// let new: Plan = "VPlan 'a' {\nb:\n  EMIT vp<%7> = not ir<%c>\nNo successors\n}".parse()?;
/// assert!(Diff::new(&old, &new).is_empty());
/// # Ok::<(), vplanck::ReadError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Diff {
    lines: Vec<DiffLine>,
}

struct Line {
    text: String,
    /// The text without its values and indentation.
    shape: u64,
    /// The values in it, each with whether the line defines it.
    values: Vec<(ValueId, bool)>,
    is_recipe: bool,
}

struct Side {
    lines: Vec<Line>,
    /// A value's identity across the two plans. Numbered values get one when they are paired.
    tokens: FxHashMap<ValueId, u64>,
    /// The name without number or suffix, which values must share to be paired.
    stems: FxHashMap<ValueId, u64>,
}

fn hash(value: impl Hash) -> u64 {
    // Fx alone mixes too little for hashes that are hashed again.
    let mixed = FxBuildHasher.hash_one(value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mixed ^ (mixed >> 29)
}

impl Side {
    fn new(plan: &Plan) -> Side {
        let names = Names::new(plan);
        let Printed { text, mut sites } = Printed::new(plan, &names);
        sites.sort_by_key(|(_, span)| span.start);
        let mut sites = sites.into_iter().peekable();
        let mut side = Side { lines: Vec::new(), tokens: FxHashMap::default(), stems: FxHashMap::default() };
        let (mut start, mut recipe_end) = (0, 0);
        for line in text.split_terminator('\n') {
            let (end, mut shape, mut values) = (start + line.len(), Vec::new(), Vec::new());
            while let Some((site, span)) = sites.next_if(|(_, span)| (span.start as usize) < end) {
                let (value, defines) = match site {
                    Site::Operand(recipe, index) => (plan[recipe].operands[index].value, false),
                    Site::Definition(value) => (value, true),
                    Site::Declaration(index) => {
                        (plan.declarations[index].value, plan.defining_node(plan.declarations[index].value).is_none())
                    }
                    Site::Recipe(_) => {
                        recipe_end = span.end as usize;
                        continue;
                    }
                    _ => continue,
                };
                shape.push(text[start.min(span.start as usize)..span.start as usize].trim_start());
                start = (span.end as usize).min(end);
                let name = names.value(value);
                let is_numbered =
                    name.strip_prefix("vp<%").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
                let is_local = plan.defining_node(value).is_some()
                    || (is_numbered && plan[value].definition == crate::plan::Definition::LiveIn);
                // LLVM renumbers `ir<%7>` as well, when it inserts instructions before the loop.
                let stem = name.rsplit_once('>').map_or(name, |parts| parts.0);
                let stem = if stem.get(4..).is_some_and(crate::ir::is_numbered) { &stem[..4] } else { stem };
                if is_local {
                    side.stems.insert(value, hash(stem));
                } else {
                    side.tokens.insert(value, hash(name));
                }
                values.push((value, defines && is_local));
            }
            shape.push(text[start..end].trim_start());
            side.lines.push(Line { text: line.into(), shape: hash(shape), values, is_recipe: end <= recipe_end });
            start = end + 1;
        }
        side
    }

    /// A hash of the line, with tokens for its paired values and what `unpaired` gives for the others.
    fn key(&self, line: &Line, unpaired: impl Fn(ValueId) -> u64) -> u64 {
        let token = |&(value, _): &(ValueId, bool)| self.tokens.get(&value).copied().unwrap_or_else(|| unpaired(value));
        hash((line.shape, line.values.iter().map(token).collect::<Vec<_>>()))
    }

    fn unpaired_results<'a>(&'a self, line: &'a Line) -> impl Iterator<Item = ValueId> + 'a {
        line.values.iter().filter(|(value, defines)| *defines && !self.tokens.contains_key(value)).map(|it| it.0)
    }

    /// For each line that defines an unpaired value, a hash of all that the value is computed from.
    fn fingerprints(&self) -> Vec<Option<u64>> {
        let mut known = FxHashMap::<ValueId, u64>::default();
        let fingerprint = |line: &Line| {
            self.unpaired_results(line).next()?;
            let key = self.key(line, |value| known.get(&value).copied().unwrap_or(self.stems[&value]));
            known.extend(self.unpaired_results(line).zip(0..).map(|(value, index)| (value, hash((key, index)))));
            Some(key)
        };
        self.lines.iter().map(fingerprint).collect()
    }
}

struct Pairing {
    old: Side,
    new: Side,
    pairs: u64,
}

impl Pairing {
    fn pair_lines(&mut self, old: usize, new: usize) {
        let results: Vec<_> = self
            .old
            .unpaired_results(&self.old.lines[old])
            .zip(self.new.unpaired_results(&self.new.lines[new]))
            .collect();
        for (old, new) in results {
            self.pairs += 1;
            self.old.tokens.insert(old, hash(self.pairs));
            self.new.tokens.insert(new, hash(self.pairs));
        }
    }

    /// Pairs lines with equal keys, in order, where both plans have equally many of that key or `greedy` is set.
    fn pair_by(&mut self, keys: impl Fn(&Side) -> Vec<Option<u64>>, greedy: bool) {
        let mut groups = indexmap::IndexMap::<u64, [Vec<usize>; 2], FxBuildHasher>::default();
        for (side, keys) in [keys(&self.old), keys(&self.new)].into_iter().enumerate() {
            keys.into_iter().enumerate().for_each(|(index, key)| {
                key.into_iter().for_each(|key| groups.entry(key).or_default()[side].push(index))
            });
        }
        for [old, new] in groups.into_values().filter(|[old, new]| greedy || old.len() == new.len()) {
            old.into_iter().zip(new).for_each(|(old, new)| self.pair_lines(old, new));
        }
    }

    /// Pairs what is left by its place among the lines, with unpaired values left blank.
    fn pair_by_place(&mut self) {
        let keys =
            |side: &Side| side.lines.iter().map(|line| side.key(line, |value| side.stems[&value])).collect::<Vec<_>>();
        for (tag, old, new) in align(&keys(&self.old), &keys(&self.new)) {
            old.zip(new).filter(|_| tag == DiffTag::Equal).for_each(|(old, new)| self.pair_lines(old, new));
        }
    }

    /// Pairs values that stand in the same place of lines that are otherwise the same: their own recipe changed.
    fn pair_by_users(&mut self) {
        let keys =
            |side: &Side| side.lines.iter().map(|line| side.key(line, |value| side.stems[&value])).collect::<Vec<_>>();
        for (_, old, new) in
            align(&keys(&self.old), &keys(&self.new)).into_iter().filter(|step| step.0 == DiffTag::Equal)
        {
            for (old, new) in old.zip(new) {
                for (&(old, _), &(new, _)) in self.old.lines[old].values.iter().zip(&self.new.lines[new].values) {
                    if !self.old.tokens.contains_key(&old) && !self.new.tokens.contains_key(&new) {
                        self.pairs += 1;
                        self.old.tokens.insert(old, hash(self.pairs));
                        self.new.tokens.insert(new, hash(self.pairs));
                    }
                }
            }
        }
    }
}

type Step = (DiffTag, std::ops::Range<usize>, std::ops::Range<usize>);

fn align(old: &[u64], new: &[u64]) -> Vec<Step> {
    let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + PATIENCE));
    steps.iter().map(|step| step.as_tag_tuple()).collect()
}

impl Diff {
    /// Compares `old` with `new`.
    pub fn new(old: &Plan, new: &Plan) -> Diff {
        let mut pairing = Pairing { old: Side::new(old), new: Side::new(new), pairs: 0 };
        pairing.pair_by(Side::fingerprints, false);
        pairing.pair_by_users();
        pairing.pair_by(Side::fingerprints, true);
        pairing.pair_by_place();
        let by_stem = |side: &Side| {
            let is_named = |value: &ValueId| side.stems[value] != hash("vp<%") && side.stems[value] != hash("ir<%");
            side.lines
                .iter()
                .map(|line| side.unpaired_results(line).find(is_named).map(|value| side.stems[&value]))
                .collect()
        };
        pairing.pair_by(by_stem, true);
        let Pairing { old, new, .. } = pairing;
        let keys = |side: &Side, salt: u8| {
            side.lines.iter().map(|line| side.key(line, |value| hash((salt, value)))).collect::<Vec<_>>()
        };
        let (old_keys, new_keys) = (keys(&old, 0), keys(&new, 1));
        let mut lines = Vec::new();
        let mut removed = FxHashMap::<u64, VecDeque<usize>>::default();
        let line = |side: &Side, index: usize, change| DiffLine { change, text: side.lines[index].text.clone(), index };
        for (tag, old_range, new_range) in align(&old_keys, &new_keys) {
            for index in old_range.filter(|_| tag != DiffTag::Equal) {
                if old.lines[index].is_recipe {
                    removed.entry(old_keys[index]).or_default().push_back(lines.len());
                }
                lines.push(line(&old, index, Change::Removed));
            }
            lines.extend(
                new_range
                    .map(|index| line(&new, index, if tag == DiffTag::Equal { Change::Same } else { Change::Added })),
            );
        }
        for at in 0..lines.len() {
            if lines[at].change == Change::Added
                && let Some(from) = removed.get_mut(&new_keys[lines[at].index]).and_then(VecDeque::pop_front)
            {
                (lines[from].change, lines[at].change) = (Change::MovedFrom, Change::MovedTo);
            }
        }
        Diff { lines }
    }

    /// Whether the plans are the same, apart from the numbering of their values.
    pub fn is_empty(&self) -> bool {
        self.lines.iter().all(|line| line.change == Change::Same)
    }

    /// Every line of both plans, in order.
    pub fn lines(&self) -> &[DiffLine] {
        &self.lines
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const CONTEXT: usize = 2;
        let (mut shown_until, mut block) = (None, "");
        for (at, line) in self.lines.iter().enumerate() {
            let near = &self.lines[at.saturating_sub(CONTEXT)..self.lines.len().min(at + CONTEXT + 1)];
            if near.iter().any(|line| line.change != Change::Same) {
                if shown_until.replace(at + 1) != Some(at) {
                    writeln!(f, "{}", format!("@@ {block}").trim_end())?;
                }
                writeln!(f, "{}", format!("{} {}", line.change.mark(), line.text).trim_end())?;
            }
            let heading = line.text.trim().trim_end_matches([' ', '{']).strip_suffix(':');
            block = heading.filter(|name| !name.ends_with("(s)")).unwrap_or(block);
        }
        Ok(())
    }
}
