//! An earlier audit's JSON, against which only what is worse counts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::audit::Verdict;
use crate::audit::names::readable;

#[derive(serde::Deserialize)]
struct Line {
    file: PathBuf,
    kind: String,
    function: Option<String>,
    verdict: Verdict,
}

/// A loop's file and function, or with `None` a unit that was not audited.
type Key = (PathBuf, Option<String>);

pub(super) struct Baseline {
    /// In order, last first, without those that have been matched.
    verdicts: BTreeMap<Key, Vec<Verdict>>,
    /// The files, by their last names.
    files: BTreeMap<PathBuf, Vec<PathBuf>>,
    current: PathBuf,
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
        for (line, number) in
            text.trim_start_matches('\u{feff}').lines().zip(1..).filter(|(line, _)| !line.trim().is_empty())
        {
            let damaged = |why: String| format!("{name}:{number}: this is no record of `audit --format json`: {why}");
            let Line { file, kind, function, verdict } =
                serde_json::from_str(line).map_err(|error| damaged(error.to_string()))?;
            let function = match kind.as_str() {
                "loop" => Some(readable(&function.unwrap_or_default())),
                "unit" => None,
                _ => return Err(damaged(format!("its kind is `{kind}`"))),
            };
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
        Ok(Baseline { verdicts, files, current, better: 0, known: 0, new: 0 })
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

    /// Takes the next loop of this function, or with `None` the next unit.
    pub fn compare(&mut self, file: &str, function: Option<&str>, verdict: Verdict) -> Standing {
        let key = (self.spelling(Path::new(file)), function.map(String::from));
        let earlier = self.verdicts.get_mut(&key).and_then(Vec::pop).map_or(0, badness);
        let (standing, count) = match badness(verdict) {
            0 if earlier == 0 => return Standing::Fine,
            0 => (Standing::Better, &mut self.better),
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
