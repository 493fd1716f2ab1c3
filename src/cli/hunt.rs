//! `vplanck hunt`, and the folder of findings that `audit --reduce` writes too.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use super::args::{Format, Hunt};
use super::output::{Fatal, Output, Status, count};
use super::record::{Culprit, FindingFields, Kind, Outcome, Record, Verdict};
use crate::child;
use crate::hunt::{Campaign, Cpu, DefaultFlags, Event, Finding, Optimizer, Own, Reach, Source, Tally, Vectorizer};
use crate::reduce::Symptom;

/// Writes findings under names that no earlier run has used.
pub(super) struct Folder<'a> {
    path: &'a Path,
    last: usize,
}

impl<'a> Folder<'a> {
    pub fn new(path: &'a Path) -> Result<Folder<'a>, Fatal> {
        std::fs::create_dir_all(path).map_err(|error| format!("cannot make the folder {}: {error}", path.display()))?;
        Ok(Folder { path, last: 0 })
    }

    pub fn add(&mut self, finding: &Finding, out: &mut Output) -> Result<PathBuf, Fatal> {
        let text = finding.text();
        loop {
            self.last += 1;
            let file = self.path.join(format!("finding-{}.ll", self.last));
            if !file.exists() || std::fs::read(&file).is_ok_and(|old| old == text.as_bytes()) {
                return out.deliver(Some(&file), &text).map(|()| file);
            }
        }
    }
}

/// A few lines on a finding and its file.
pub(super) fn describe(finding: &Finding, file: &Path) -> String {
    format!(
        "{}: {}, in {}\n  {}\n  pass to blame: {}\n  flags: {}\n{}  {}\n",
        file.display(),
        finding.title(),
        count(finding.instructions(), "instruction"),
        finding.fault().lines().next().unwrap_or_default(),
        finding.blame,
        finding.flags.join(" "),
        finding.about_default_flags().lines().map(|line| format!("  {line}\n")).collect::<String>(),
        finding.about_cpu()
    )
}

/// The findings of one cause. The best of them has the file.
struct Group {
    best: Finding,
    file: PathBuf,
    cases: usize,
}

/// Less is better.
fn rank(finding: &Finding) -> (bool, bool, bool, usize) {
    (!finding.is_reached_by_default(), !finding.is_confirmed(), finding.has_target(), finding.instructions())
}

struct Session<'a> {
    args: &'a Hunt,
    /// Whether it hunts the loop vectorizer alone.
    is_of_loops: bool,
    folder: Folder<'a>,
    groups: Vec<Group>,
    tally: Tally,
    start: Instant,
    /// How many times the count has been logged, where there is no terminal to show it.
    logs: u64,
}

/// The functions in these files and folders. In a folder, a file that has none or cannot be read is passed over.
fn sources(paths: &[PathBuf], needs_loops: bool, out: &mut Output) -> Result<Vec<Source>, Fatal> {
    let mut all = Vec::new();
    for path in paths {
        let before = all.len();
        for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
            let entry = entry.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            let has_ending = entry.path().extension().is_some_and(|it| it == "ll" || it == "log");
            if entry.file_type().is_dir() || (entry.depth() > 0 && !has_ending) {
                continue;
            }
            match sources_in(entry.path(), needs_loops, out) {
                Ok(sources) => all.extend(sources),
                Err(Fatal::Message(why)) if entry.depth() > 0 => out.log(format!("passed over: {why}")),
                Err(why) => return Err(why),
            }
        }
        if all.len() == before {
            let hint = if needs_loops { " with a loop, and `--passes` names no other pass" } else { "" };
            let path = path.display();
            return Err(
                format!("{path} has no valid function{hint}; `--from` takes IR, lit tests and audit logs").into()
            );
        }
    }
    Ok(all)
}

fn sources_in(path: &Path, needs_loops: bool, out: &mut Output) -> Result<Vec<Source>, Fatal> {
    let whole = super::input::whole(path, out)?;
    let mut modules =
        Vec::from_iter(whole.module.map(|module| (crate::audit::first_flags(&module.source.text), module)));
    for unit in &whole.units {
        let read = unit
            .functions
            .iter()
            .filter(|it| it.is_of_loops() || !needs_loops)
            .filter_map(|function| function.before.text().parse().ok());
        modules.extend(read.map(|module| (unit.origin.command.clone(), module)));
    }
    let (mut all, mut too_long) = (Vec::new(), 0);
    for (flags, module) in modules {
        let (sources, more) = Source::all_of(&module, &whole.name, &flags, needs_loops);
        all.extend(sources);
        too_long += more;
    }
    if too_long > 0 {
        out.log(format!("{}: passed over {} of great length", whole.name, count(too_long, "function")));
    }
    Ok(all)
}

pub(super) fn run(args: &Hunt, out: &mut Output) -> Result<(), Fatal> {
    child::catch_interrupts(None)?;
    let opt = (!args.command.is_empty()).then(|| Optimizer::for_hunt(&args.command, &args.passes)).transpose()?;
    let is_of_loops = opt.as_ref().is_none_or(Optimizer::needs_loops);
    let campaign = Campaign {
        seed: args.seed,
        time: Duration::from_secs(args.seconds),
        most_loops: args.loops,
        sources: sources(&args.from, is_of_loops, out)?,
    };
    let (folder, start) = (Folder::new(&args.output)?, Instant::now());
    let mut session =
        Session { args, is_of_loops, folder, groups: Vec::new(), tally: Tally::default(), start, logs: 0 };
    out.progress = ProgressBar::new_spinner();
    let result = match &opt {
        Some(opt) => session.hunt(&campaign, opt, out),
        None => session.hunt(&campaign, &Own, out),
    };
    out.progress.finish_and_clear();
    session.finish(out)?;
    session.say(result?.to_string(), out)?;
    if child::is_interrupted() {
        return Err(
            format!("interrupted after {} s; what was found until then is kept", start.elapsed().as_secs()).into()
        );
    }
    if session.groups.is_empty() && session.tally.vectorized == session.tally.unchecked {
        return Err("nothing was checked: the passes changed nothing that could be compared".into());
    }
    Ok(())
}

impl Session<'_> {
    fn hunt(&mut self, campaign: &Campaign, vectorizer: &impl Vectorizer, out: &mut Output) -> Result<Reach, Fatal> {
        campaign.run(vectorizer, |event| {
            match event {
                Event::Tried(tally) => self.tally = tally,
                Event::Found(finding) => self.keep(*finding, out)?,
            }
            out.progress.set_message(self.count());
            if out.progress.is_hidden() && self.start.elapsed().as_secs() / 30 > self.logs {
                self.logs += 1;
                out.log(self.count());
            }
            out.flush()
        })
    }

    fn count(&self) -> String {
        let (Tally { loops, vectorized, unchecked, wrong, shrunk }, time) = (self.tally, self.start.elapsed());
        let (noun, verb) = if self.is_of_loops { ("loop", "vectorized") } else { ("function", "changed") };
        let (loops, seconds) = (count(loops, noun), time.as_secs());
        let tried =
            format!("{loops} in {seconds} s: {vectorized} {verb}, {unchecked} of them unchecked; {wrong} went wrong");
        if wrong == 0 { tried } else { format!("{tried}; {shrunk} shrunk, with {}", count(self.groups.len(), "cause")) }
    }

    fn keep(&mut self, finding: Finding, out: &mut Output) -> Result<(), Fatal> {
        out.raise(Status::Wrong);
        let disagrees = |finding: &Finding| matches!(finding.cpu, Cpu::Disagrees(_));
        let is_alike = |group: &&mut Group| {
            group.best.cause.is_like(&finding.cause) && disagrees(&group.best) == disagrees(&finding)
        };
        if let Some(group) = self.groups.iter_mut().find(is_alike) {
            group.cases += 1;
            if rank(&finding) < rank(&group.best) {
                out.deliver(Some(&group.file), &finding.text())?;
                group.best = finding;
            }
            return Ok(());
        }
        let file = self.folder.add(&finding, out)?;
        out.log(format!("{}: {}", file.display(), finding.title()));
        self.groups.push(Group { best: finding, file, cases: 1 });
        Ok(())
    }

    fn finish(&mut self, out: &mut Output) -> Result<(), Fatal> {
        // What default flags reach can hurt people.
        self.groups.sort_by_key(|group| !group.best.is_reached_by_default());
        for (index, Group { best, file, cases }) in self.groups.iter().enumerate() {
            let verdict = match best.cause.symptom {
                Symptom::Different(_) => Verdict::Different,
                Symptom::Invalid(_) => Verdict::Invalid,
                Symptom::Crash => Verdict::Crash,
            };
            let record = Record {
                file: file.display().to_string(),
                kind: Kind::Finding,
                index,
                line: 1,
                function: best.function(),
                pass: best.pass.clone(),
                outcome: Outcome { counterexample: best.example.clone(), ..Outcome::new(verdict, Some(best.title())) },
                blame: Some(Culprit { pass: best.pass.clone(), last_right_line: None }),
                finding: Some(FindingFields {
                    flags: best.flags.clone(),
                    reached_by: match &best.default_flags {
                        Some(DefaultFlags::Reach(command)) => Some(command.clone()),
                        _ => None,
                    },
                    instructions: best.instructions(),
                    has_main: best.main.is_some(),
                    confirmed: (!matches!(best.cpu, Cpu::NotAsked(_))).then_some(best.is_confirmed()),
                    cases: *cases,
                    seed: best.seed,
                }),
                ..Record::unjudged()
            };
            out.write(&if self.args.format == Format::Json { record.json()? } else { describe(best, file) })?;
        }
        self.say(self.count(), out)
    }

    /// Where the output is JSON, this goes to the log.
    fn say(&self, text: String, out: &mut Output) -> Result<(), Fatal> {
        match self.args.format {
            Format::Json => out.log(text),
            Format::Human => out.write(&format!("{text}\n"))?,
        }
        Ok(())
    }
}
