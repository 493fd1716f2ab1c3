//! An earlier audit's JSON, against which only what is worse counts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::audit::Verdict;
use crate::audit::names::readable;
use crate::audit::passes::LOOP_VECTORIZE;

#[derive(serde::Deserialize)]
struct Line {
    file: PathBuf,
    kind: String,
    function: Option<String>,
    verdict: Verdict,
    pass: Option<String>,
    /// Those that its audit has covered.
    #[serde(default = "crate::audit::log::only_loops")]
    passes: Vec<String>,
}

/// A file with a pass and a function, or with `None` a unit that was not audited.
type Key = (PathBuf, Option<(String, String)>);

pub(super) struct Baseline {
    /// In order, last first, without those that have been matched.
    verdicts: BTreeMap<Key, Vec<Verdict>>,
    /// The files, by their last names.
    files: BTreeMap<PathBuf, Vec<PathBuf>>,
    current: PathBuf,
    /// It knows nothing of other passes, so what is only unchecked in those is not new.
    passes: BTreeSet<String>,
    /// How many were wrong or unchecked there, and are right or left scalar now.
    pub better: usize,
    pub known: usize,
    pub new: usize,
}

/// How a verdict compares with the baseline's.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Fine,
    Better,
    Known,
    New,
}

fn badness(verdict: Verdict) -> u8 {
    match verdict {
        _ if verdict.is_wrong() => 2,
        Verdict::Equivalent | Verdict::Proved | Verdict::Scalar => 0,
        _ => 1,
    }
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Baseline, String> {
        let name = path.display();
        let text =
            std::fs::read_to_string(path).map_err(|error| format!("cannot read the baseline {name}: {error}"))?;
        let (mut verdicts, mut files) =
            (BTreeMap::<Key, Vec<Verdict>>::new(), BTreeMap::<PathBuf, Vec<PathBuf>>::new());
        let mut covered = BTreeSet::new();
        for (line, number) in
            text.trim_start_matches('\u{feff}').lines().zip(1..).filter(|(line, _)| !line.trim().is_empty())
        {
            let damaged = |why: String| format!("{name}:{number}: this is no record of `audit --format json`: {why}");
            let Line { file, kind, function, verdict, pass, passes } =
                serde_json::from_str(line).map_err(|error| damaged(error.to_string()))?;
            let function = match kind.as_str() {
                "loop" | "function" => {
                    Some((pass.unwrap_or(LOOP_VECTORIZE.name.into()), readable(&function.unwrap_or_default())))
                }
                "unit" => None,
                _ => return Err(damaged(format!("its kind is `{kind}`"))),
            };
            covered.extend(passes);
            let namesakes = files.entry(file.file_name().unwrap_or_default().into()).or_default();
            if !namesakes.contains(&file) {
                namesakes.push(file.clone());
            }
            verdicts.entry((file, function)).or_default().push(verdict);
        }
        if verdicts.is_empty() {
            return Err(format!("the baseline {name} has no records"));
        }
        verdicts.values_mut().for_each(|list| list.reverse());
        let current = std::env::current_dir().map_err(|error| error.to_string())?;
        Ok(Baseline { verdicts, files, current, passes: covered, better: 0, known: 0, new: 0 })
    }

    /// The baseline may be from a checkout in another folder, so a file below the current one is matched by the rest of its name.
    fn spelling(&self, file: &Path) -> PathBuf {
        let namesakes = self.files.get(Path::new(file.file_name().unwrap_or_default())).map_or(&[][..], Vec::as_slice);
        let moved = file.strip_prefix(&self.current).ok().filter(|_| !namesakes.iter().any(|it| it == file));
        let same = moved.and_then(|rest| {
            namesakes
                .iter()
                .filter(|it| it.ends_with(rest) && !it.starts_with(&self.current))
                .min_by_key(|it| it.components().count())
        });
        same.map_or(file, PathBuf::as_path).into()
    }

    /// Takes the next record of this pass and function, or with `None` the next unit.
    pub fn compare(&mut self, file: &str, subject: Option<(&str, &str)>, verdict: Verdict) -> Standing {
        let key = (self.spelling(Path::new(file)), subject.map(|(pass, function)| (pass.into(), function.into())));
        let earlier = self.verdicts.get_mut(&key).and_then(Vec::pop).map_or(0, badness);
        let (standing, count) = match badness(verdict) {
            0 if earlier == 0 => return Standing::Fine,
            0 => (Standing::Better, &mut self.better),
            1 if subject.is_some_and(|(pass, _)| !self.passes.contains(pass)) => (Standing::Known, &mut self.known),
            now if now <= earlier => (Standing::Known, &mut self.known),
            _ => (Standing::New, &mut self.new),
        };
        *count += 1;
        standing
    }

    /// How many of its wrong or unchecked loops and units nothing has matched.
    pub fn gone(&self) -> usize {
        self.verdicts.values().flatten().filter(|&&verdict| badness(verdict) > 0).count()
    }
}
