//! From what was captured to a verdict on each loop.

use rayon::prelude::*;

use super::capture::is_named;
use super::log::{Passage, Unit};
use super::remarks::{Looked, Place};
use crate::build::{Binder, Loop};
use crate::diagnostic::Report;
use crate::ir::Module;
use crate::judge::{Accusation, FunctionPair, Judgement, Method, Story, stories};
use crate::lower::Skip;
use crate::plan::Vf;
use crate::text::{Dump, Outcome};

/// One loop that the vectorizer looked at.
pub(crate) struct Audited {
    pub looked: Looked,
    /// The label of its header in the IR.
    pub header: Option<String>,
    /// `None` if it was left scalar.
    pub judgement: Option<Judgement>,
    pub accusation: Option<Accusation>,
    /// The faults of its first invalid plan.
    pub faults: Report,
    /// Where its plans start in the log.
    pub plan_lines: Vec<usize>,
}

impl Audited {
    fn new(looked: Looked, judgement: Option<Judgement>) -> Audited {
        Audited { looked, header: None, judgement, accusation: None, faults: Report::default(), plan_lines: Vec::new() }
    }

    fn unchecked(looked: Looked, why: impl Into<String>) -> Audited {
        Audited::new(looked, Some(Skip::Unsupported(why.into()).into()))
    }
}

fn place_of(source: &Loop) -> Option<Place> {
    source.source_place().map(|it| Place { file: it.file, line: it.line, column: it.column })
}

/// A remark may spell out a folder that the IR keeps apart from the file's name.
fn is_same_place(remarked: Option<&Place>, own: Option<&Place>) -> bool {
    match (remarked, own) {
        (Some(a), Some(b)) => {
            (a.line, a.column) == (b.line, b.column) && std::path::Path::new(&a.file).ends_with(&b.file)
        }
        _ => remarked == own,
    }
}

struct Judge<'u> {
    unit: &'u Unit,
    method: Method,
}

/// In the order of the source. With `function`, only its loops.
pub(crate) fn judge(unit: &Unit, method: &Method, function: Option<&str>) -> Vec<Audited> {
    let judge = Judge {
        unit,
        method: Method { reorders_floats: method.reorders_floats || unit.origin.reorders_floats, ..method.clone() },
    };
    let is_selected =
        |name: Option<&str>| function.is_none_or(|wanted| name.is_some_and(|name| is_named(name, wanted)));
    let mut names: Vec<&str> = unit.passages.iter().map(|it| it.function.as_str()).collect();
    names.extend(unit.loops.iter().filter_map(|it| it.function.as_deref()));
    names.extend(unit.dumps.iter().filter_map(|it| it.banner().function.as_deref()));
    names.sort_unstable();
    names.dedup();
    names.retain(|&name| is_selected(Some(name)));
    let mut all: Vec<_> = names.into_par_iter().flat_map_iter(|name| judge.function(name)).collect();
    // Remarks that name no function are matched by their place alone.
    let mut unclaimed: Vec<_> = all.iter().map(|it| it.looked.source.clone()).collect();
    for looked in unit.loops.iter().filter(|it| it.function.is_none() && is_selected(None)) {
        match (&looked.factors, unclaimed.iter().position(|place| *place == looked.source)) {
            (None, _) => all.push(Audited::new(looked.clone(), None)),
            (Some(_), Some(claimed)) => _ = unclaimed.swap_remove(claimed),
            (Some(_), None) => all.push(Audited::unchecked(looked.clone(), "LLVM's remark matches no loop of the IR")),
        }
    }
    all.sort_by(|a, b| a.looked.source.cmp(&b.looked.source));
    all
}

impl Judge<'_> {
    fn function(&self, name: &str) -> Vec<Audited> {
        let is_its = |function: &Option<String>| function.as_deref() == Some(name);
        let dumps: Vec<_> =
            self.unit.dumps.iter().enumerate().filter(|(_, it)| is_its(&it.banner().function)).collect();
        let mut remarked: Vec<_> = self.unit.loops.iter().filter(|it| is_its(&it.function)).cloned().collect();
        let (mut all, mut why) = (Vec::new(), "LLVM's remark matches no loop of the IR".to_owned());
        for passage in self.unit.passages.iter().filter(|it| it.function == name && !crate::child::is_interrupted()) {
            match self.passage(passage, &dumps, &mut remarked) {
                Ok(audited) => all.extend(audited),
                Err(reason) => why = reason,
            }
        }
        if all.iter().all(|it| it.faults.is_valid()) {
            all.extend(dumps.iter().find_map(|(_, dump)| invalid(dump)));
        }
        let left = |looked: Looked| match looked.factors {
            Some(_) => Audited::unchecked(looked, &why),
            None => Audited::new(looked, None),
        };
        all.extend(remarked.into_iter().map(left));
        all
    }

    /// Takes the remarks of the loops that it finds out of `remarked`.
    fn passage(
        &self,
        passage: &Passage,
        dumps: &[(usize, &Dump)],
        remarked: &mut Vec<Looked>,
    ) -> Result<Vec<Audited>, String> {
        let name = &passage.function;
        let read = |text: &str| -> Result<Module, String> {
            let module: Module = text.parse().map_err(|error| format!("its IR cannot be read: {error}"))?;
            let function = module.functions().next().ok_or("its IR was not printed")?;
            match module.check(function).errors().next() {
                Some(fault) => Err(format!("its IR breaks a rule: {}", fault.message())),
                None => Ok(module),
            }
        };
        let before = read(&passage.before.text)?;
        let after = passage.after.as_ref().map(|after| read(&after.text)).transpose()?;
        let binder = Binder::new(&before);
        let stories = stories(dumps, &binder);
        let sides =
            before.functions().next().zip(after.as_ref().and_then(|after| Some((after, after.functions().next()?))));
        let Some((old, new)) = sides else {
            return Ok(stories.iter().filter_map(|story| self.cut_short(name, story)).collect());
        };
        let pair = FunctionPair::new((&before, old), new);
        let story_of =
            |source: &Loop| stories.iter().position(|it| it.source.is_some_and(|it| it.header() == source.header()));
        // Remarks come in the order in which LLVM takes the loops.
        let mut changed: Vec<_> = pair.loops.iter().filter(|source| pair.is_changed(source)).collect();
        changed.sort_by_key(|source| story_of(source));
        let claimed = self.claim(name, &changed, remarked);
        let audit = |(source, looked): (&Loop, Looked)| {
            let mut audited = Audited::new(looked, Some(pair.judge_loop(&self.method, source)));
            audited.header = Some(source.header().into());
            if let Some(story) = story_of(source) {
                self.consult(&stories[story], &mut audited);
            }
            audited
        };
        Ok(claimed.into_iter().map(audit).collect())
    }

    /// Each changed loop with what LLVM says of it.
    fn claim<'l, 'm>(
        &self,
        name: &str,
        changed: &[&'l Loop<'m>],
        remarked: &mut Vec<Looked>,
    ) -> Vec<(&'l Loop<'m>, Looked)> {
        let (mut claimed, mut others) = (Vec::new(), Vec::new());
        for &source in changed {
            let place = place_of(source);
            let fits =
                |looked: &Looked| looked.factors.is_some() && is_same_place(looked.source.as_ref(), place.as_ref());
            match remarked.iter().position(fits) {
                Some(at) => claimed.push((source, remarked.remove(at))),
                None => others.push((source, self.unit.loops.iter().find(|it| it.function.is_none() && fits(it)))),
            }
        }
        for (source, nameless) in others {
            let looked = match (nameless, remarked.iter().position(|it| it.factors.is_some())) {
                (Some(nameless), _) => nameless.clone(),
                (None, Some(at)) => remarked.remove(at),
                (None, None) => Looked { source: place_of(source), ..Looked::default() },
            };
            claimed.push((source, Looked { function: Some(name.into()), ..looked }));
        }
        claimed
    }

    /// The plans name the pass where the IR differs, and may give a verdict where it gives none.
    fn consult(&self, story: &Story, audited: &mut Audited) {
        audited.plan_lines = story.steps.iter().map(|step| step.dump.line()).collect();
        if let Some(culprit) = story.first_invalid() {
            audited.faults = story.steps[culprit.first_wrong].report.clone();
            audited.accusation = Some(story.accuse(culprit));
        }
        if let Some(fault) =
            audited.faults.errors().next().filter(|_| !audited.judgement.as_ref().is_some_and(Judgement::is_different))
        {
            audited.judgement = Some(Skip::Invalid(fault.message().into()).into());
        } else if !audited.judgement.as_ref().is_some_and(Judgement::is_same) {
            let method = Method { lead: audited.judgement.as_ref().and_then(Judgement::input), ..self.method.clone() };
            let (judgements, culprit) = story.judge_all(&method, Vf::fixed(4));
            let last_words = Judgement::of_all(story.last_words().into_iter().map(|last| judgements[last].clone()));
            if matches!(audited.judgement, Some(Judgement::Skipped(_))) && !matches!(last_words, Judgement::Skipped(_))
            {
                audited.judgement = Some(last_words.clone());
            }
            if audited.judgement.as_ref().is_some_and(Judgement::is_different) {
                let is_in_execution = last_words.is_same().then(Accusation::of_execution);
                audited.accusation = culprit.map(|culprit| story.accuse(culprit)).or(is_in_execution);
                if let (Some(accusation), Some(Judgement::Different(finding))) =
                    (&mut audited.accusation, culprit.map(|it| &judgements[it.first_wrong]))
                {
                    accusation.recipe.clone_from(&finding.example.recipe);
                }
            }
        }
    }

    /// A loop of the function in which the compiler crashed.
    fn cut_short(&self, name: &str, story: &Story) -> Option<Audited> {
        let source = story.source?;
        let looked = Looked { function: Some(name.into()), source: place_of(source), ..Looked::default() };
        let mut audited = Audited::unchecked(looked, "the compiler crashed before the function left the vectorizer");
        audited.header = Some(source.header().into());
        if story.first_invalid().is_some() {
            self.consult(story, &mut audited);
        }
        Some(audited)
    }
}

/// A plan that breaks a rule, and whose loop is not known.
fn invalid(dump: &Dump) -> Option<Audited> {
    let looked = Looked { function: dump.banner().function.clone(), ..Looked::default() };
    let Outcome::Plan(plan) = dump.read() else { return None };
    let faults = crate::verify(&plan);
    let judgement = Skip::Invalid(faults.errors().next()?.message().into()).into();
    Some(Audited {
        faults,
        accusation: Some(Accusation::new(dump, None, false)),
        ..Audited::new(looked, Some(judgement))
    })
}
