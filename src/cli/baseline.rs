//! An earlier audit's JSON, against which only what is worse counts.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde_json::Value;

use super::subject::Subject;
use crate::audit::identity::{Fingerprint, UnitId, without_project_folder};
use crate::audit::names::lasting;
use crate::audit::passes::LOOP_VECTORIZE;
use crate::audit::{Unit, Verdict};
use crate::run::Class;

/// A record of `52bfef8` has no `unit`, `fingerprint`, `difference` or `passes`.
#[derive(Deserialize)]
struct Record {
    file: String,
    kind: Kind,
    unit: Option<UnitId>,
    function: Option<String>,
    pass: Option<String>,
    fingerprint: Option<Fingerprint>,
    verdict: Verdict,
    difference: Option<Class>,
    reason: Option<String>,
    explanation: Option<String>,
    vf: Option<String>,
    /// Those that its audit has covered.
    #[serde(default = "crate::audit::log::only_loops")]
    passes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Loop,
    Function,
    Unit,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Badness {
    None,
    Unchecked,
    Wrong(Reverse<Class>),
}

impl Badness {
    fn of(verdict: Verdict, class: Option<Class>) -> Badness {
        match verdict {
            _ if verdict.is_wrong() => Badness::Wrong(Reverse(class.unwrap_or_default())),
            Verdict::Equivalent | Verdict::Proved | Verdict::Scalar => Badness::None,
            _ => Badness::Unchecked,
        }
    }
}

/// What a record is of, within its unit.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Topic {
    Code {
        pass: String,
        symbol: String,
    },
    /// Why the unit was not audited.
    Gap(String),
}

impl Topic {
    /// The compiler's own words follow the first line, and change with each edit. A release may word the rest anew.
    fn of_gap(why: &str) -> Topic {
        Topic::Gap(without_project_folder(why.lines().next().unwrap_or_default()))
    }
}

/// How a verdict compares with the baseline's.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Standing {
    #[default]
    Fine,
    Better,
    Known,
    New,
}

/// What has become of a loop's vector code.
#[derive(Clone, PartialEq)]
pub(super) enum Shift {
    NewlyVectorized,
    NoLongerVectorized,
    /// With the earlier one.
    OtherVf(String),
}

#[derive(Clone, Default)]
pub(super) struct Comparison {
    pub standing: Standing,
    pub shift: Option<Shift>,
}

#[derive(Default)]
pub(super) struct Baseline {
    /// Those that nothing has matched yet, by a file's path and their topic.
    records: FxHashMap<(String, Topic), Vec<Record>>,
    /// Of records without a `unit`: the shortest absolute path that ends in each relative one.
    endings: FxHashMap<String, String>,
    /// Those of this audit. The records of one are no other's.
    units: FxHashSet<UnitId>,
    /// It knows nothing of other passes, so what is only unchecked in those is not new.
    passes: BTreeSet<String>,
    pub name: String,
    pub is_empty: bool,
    pub has_vector_code: bool,
    comparisons: Vec<Comparison>,
}

/// The loop's first line, which the words on a wrong loop quote.
fn quoted_line(explanation: &str) -> Option<&str> {
    let mut quotes = explanation.lines().filter_map(|line| line.split_once(" | "));
    quotes.find(|(number, _)| number.trim().parse::<usize>().is_ok()).map(|(_, line)| line)
}

impl Record {
    fn badness(&self) -> Badness {
        Badness::of(self.verdict, self.difference)
    }

    fn is_of(&self, subject: &Subject) -> bool {
        match (&self.fingerprint, subject.fingerprint) {
            // A loop that is left scalar has no context.
            (Some(old), Some(new)) if [self.verdict, subject.outcome.verdict].contains(&Verdict::Scalar) => {
                old.text == new.text
            }
            (Some(old), Some(new)) => old == new,
            _ => {
                let quotes = self.explanation.as_deref().and_then(quoted_line).zip(quoted_line(subject.explanation));
                quotes.is_none_or(|(old, new)| old == new)
            }
        }
    }
}

impl Baseline {
    /// `units` are all that will be compared.
    pub fn read(path: &Path, units: impl Iterator<Item = UnitId>) -> Result<Baseline, String> {
        let (name, text) = (path.display(), super::input::text(path)?);
        if text.contains('\0') {
            return Err(format!(
                "the baseline {name} is UTF-16, as Windows PowerShell's `>` writes it; save it as UTF-8, with `Out-File -Encoding utf8`"
            ));
        }
        let mut baseline =
            Baseline { units: units.collect(), name: name.to_string(), is_empty: true, ..Baseline::default() };
        let text = text.trim_start_matches('\u{feff}');
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
        while let Some(value) = values.next() {
            // A formatter may have put the records into one array.
            let records = value.and_then(|value| match value {
                Value::Array(_) => serde_json::from_value(value),
                _ => serde_json::from_value(value).map(|record| vec![record]),
            });
            let damaged = |error| {
                let line = text[..values.byte_offset()].trim_end().lines().count().max(1);
                format!("{name}:{line}: this is no record of `audit --format json`: {error}")
            };
            records.map_err(damaged)?.into_iter().for_each(|record| baseline.add(record));
        }
        Ok(baseline)
    }

    fn add(&mut self, record: Record) {
        self.is_empty = false;
        self.has_vector_code |= record.kind != Kind::Unit && record.verdict != Verdict::Scalar;
        self.passes.extend(record.passes.iter().cloned());
        let topic = match record.kind {
            Kind::Unit => Topic::of_gap(record.reason.as_deref().unwrap_or_default()),
            Kind::Loop | Kind::Function => Topic::Code {
                pass: record
                    .pass
                    .clone()
                    .filter(|_| record.kind == Kind::Function)
                    .unwrap_or(LOOP_VECTORIZE.name.into()),
                symbol: lasting(record.function.as_deref().unwrap_or_default()),
            },
        };
        if record.unit.is_none() && Path::new(&record.file).is_absolute() {
            for (at, _) in record.file.match_indices(std::path::is_separator) {
                let known = self.endings.entry(record.file[at + 1..].into()).or_insert_with(|| record.file.clone());
                if record.file.len() < known.len() {
                    known.clone_from(&record.file);
                }
            }
        }
        let path = record.unit.as_ref().map_or(&record.file, |unit| &unit.path).clone();
        self.records.entry((path, topic)).or_default().push(record);
    }

    /// Takes the record that is least worse than `now`, or else the worst, of those that `fits`.
    fn take(&mut self, unit: &Unit, topic: Topic, now: Badness, fits: impl Fn(&Record) -> bool) -> Option<Record> {
        let (id, units) = (&unit.id, &self.units);
        let is_units = |path: &String, record: &Record| match &record.unit {
            Some(own) => own == id || (*path == id.path && !units.contains(own)),
            None => true,
        };
        let paths = [Some(&id.path), Some(&unit.file), self.endings.get(&id.path)];
        paths.into_iter().flatten().find_map(|path| {
            let records = self.records.get_mut(&(path.clone(), topic.clone()))?;
            let rank = |&at: &usize| {
                let (record, badness) = (&records[at], records[at].badness());
                let is_scalar = record.verdict == Verdict::Scalar;
                (record.unit.as_ref() != Some(id), badness < now, (badness >= now).then_some(badness), is_scalar)
            };
            let best =
                (0..records.len()).filter(|&at| is_units(path, &records[at]) && fits(&records[at])).min_by_key(rank)?;
            Some(records.remove(best))
        })
    }

    /// Of all of a unit's subjects at once, since the worst must choose first among loops that are alike.
    pub fn compare(&mut self, unit: &Unit, subjects: &[Subject]) -> Vec<Comparison> {
        let badness = |subject: &Subject| Badness::of(subject.outcome.verdict, subject.outcome.difference);
        let mut order: Vec<_> = (0..subjects.len()).collect();
        order.sort_by_key(|&at| (Reverse(badness(&subjects[at])), subjects[at].vf.is_none()));
        let mut all = vec![Comparison::default(); subjects.len()];
        for (at, subject) in order.into_iter().map(|at| (at, &subjects[at])) {
            let topic = Topic::Code { pass: subject.pass.into(), symbol: lasting(subject.symbol.unwrap_or_default()) };
            let (now, earlier) = (badness(subject), self.take(unit, topic, badness(subject), |it| it.is_of(subject)));
            let standing = match (now, earlier.as_ref().map_or(Badness::None, Record::badness)) {
                (Badness::None, Badness::None) => Standing::Fine,
                (Badness::None, _) => Standing::Better,
                (Badness::Unchecked, _) if !self.passes.contains(subject.pass) => Standing::Known,
                (now, before) if now <= before => Standing::Known,
                _ => Standing::New,
            };
            let shift = earlier.and_then(|it| match (it.verdict, subject.outcome.verdict) {
                (Verdict::Scalar, Verdict::Scalar) => None,
                (Verdict::Scalar, _) => Some(Shift::NewlyVectorized),
                (_, Verdict::Scalar) => Some(Shift::NoLongerVectorized),
                _ => it.vf.filter(|before| subject.vf.is_some_and(|vf| vf != before)).map(Shift::OtherVf),
            });
            all[at] = Comparison { standing, shift };
        }
        self.comparisons.extend(all.iter().cloned());
        all
    }

    /// Of a unit that was not wholly audited.
    pub fn compare_gap(&mut self, unit: &Unit, why: &str) -> Standing {
        let earlier = self.take(unit, Topic::of_gap(why), Badness::Unchecked, |it| it.badness() != Badness::None);
        let standing = if earlier.is_some() { Standing::Known } else { Standing::New };
        self.comparisons.push(Comparison { standing, shift: None });
        standing
    }

    pub fn summary(&self) -> String {
        let count = |standing| self.comparisons.iter().filter(|it| it.standing == standing).count();
        let [new, known, better] = [Standing::New, Standing::Known, Standing::Better].map(count);
        let gone = self.records.values().flatten().filter(|it| it.badness() != Badness::None).count();
        let shifts: Vec<_> = self.comparisons.iter().filter_map(|it| it.shift.as_ref()).collect();
        let [gained, lost] = [Shift::NewlyVectorized, Shift::NoLongerVectorized]
            .map(|it| shifts.iter().filter(|&&own| *own == it).count());
        let mut text = format!("against the baseline: {new} new, {known} known, {better} better, {gone} gone\n");
        let parts = [
            (gained, "newly vectorized"),
            (lost, "no longer vectorized"),
            (shifts.len() - gained - lost, "with another VF"),
        ];
        let parts: Vec<_> =
            parts.iter().filter(|(count, _)| *count > 0).map(|(count, words)| format!("{count} {words}")).collect();
        text.extend((!parts.is_empty()).then(|| format!("of its loops: {}\n", parts.join(", "))));
        text
    }
}
