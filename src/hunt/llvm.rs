//! LLVM's passes as something to hunt, and to shrink for.

use std::ops::ControlFlow;

use fastrand::Rng;

use super::comparison::{compare, compare_pipeline};
use super::draw::Feed;
use super::finding::Finding;
use super::flags::{self, name_of};
use super::link::{link, suffix};
use super::optimizer::{Optimizer, Stopped, Subject};
use super::patterns::Patterns;
use super::reach::Changes;
use super::target::without_target;
use super::vectorizer::{Status, Tried, Vectorizer};
use super::witness::Witness;
use crate::audit::Entities;
use crate::audit::passes::{LOOP_VECTORIZE, Pass, SLP_VECTORIZER, VECTOR_COMBINE};
use crate::child;
use crate::ir::Module;
use crate::judge::Method;
use crate::reduce::{Case, Setup, Symptom};

/// All that clang does at `-O2` before it vectorizes, and nothing after.
const SIMPLIFY: &[&str] = &["-passes=thinlto-pre-link<O2>"];
const VECTORIZE_LANES: &[&str] = &["-passes=slp-vectorizer", "-slp-threshold=-20"];

/// Each crash costs several runs, so a batch with more is given up.
const MOST_CRASHES_OF_BATCH: usize = 2;

fn feeds_of(pass: Pass) -> &'static [Feed] {
    match pass {
        LOOP_VECTORIZE => &[Feed::Loops; 4],
        SLP_VECTORIZER => &[Feed::Lanes; 4],
        VECTOR_COMBINE => &[Feed::Vectors; 2],
        _ => &[Feed::Loops, Feed::Lanes, Feed::Vectors],
    }
}

impl Optimizer {
    /// Shrinks a function that an audit has found wrong.
    pub fn reduce(self, ir: &str, symptom: Symptom) -> Result<Finding, String> {
        if !self.shows(ir, &symptom) {
            let why = self.run(ir).map_or_else(|why| why.to_string(), |_| "the fault does not show".into());
            return Err(format!("with `{}`, {why}", self.command_line()));
        }
        let mut case = Case { ir: ir.to_owned(), setup: self, symptom };
        case.shrink(&child::is_interrupted);
        Ok(case.setup.examine(&case))
    }

    /// The subject's pass, the user's flags, and then these.
    fn with_choices(&self, subject: Subject, chosen: Vec<String>) -> Optimizer {
        Optimizer { subject, ..self.with_flags([self.fixed_flags(subject), chosen].concat()) }
    }

    /// With no target to ask, LLVM would take no vectors.
    fn with_some_width(mut self) -> Optimizer {
        let has = |names: &[&str]| self.flags.iter().any(|flag| names.contains(&name_of(flag)));
        match self.subject {
            _ if self.is_clang() || has(&["mtriple"]) => {}
            Subject::LOOPS if has(&["force-vector-width"]) => {}
            Subject::LOOPS => self.flags.push("-force-vector-width=4".into()),
            _ => self.flags.push("-mtriple=x86_64-linux-gnu".into()),
        }
        self
    }

    /// What the compiler does to each module, as the instructions that come and go.
    fn changes_of_ir(&self, modules: &[String]) -> Vec<Changes> {
        let mut all = Vec::new();
        _ = self.run_all(modules, 0, &mut |position, result| {
            all.resize_with(position + 1, Changes::default);
            if let Ok((before, after)) = result {
                all[position] = Changes::of_ir(self.subject.name(), before.1, after.1);
            }
            ControlFlow::Continue(())
        });
        all
    }
}

impl Setup for Optimizer {
    fn simpler(&self, symptom: &Symptom) -> Vec<Optimizer> {
        let all =
            if self.is_clang() { Vec::new() } else { flags::simpler(&self.flags, self.subject == Subject::LOOPS) };
        self.default_pipeline(symptom).into_iter().chain(all.into_iter().map(|flags| self.with_flags(flags))).collect()
    }

    fn needs_loop(&self) -> bool {
        self.subject == Subject::LOOPS
    }

    fn first_showing(&self, modules: &[String], symptom: &Symptom) -> Option<usize> {
        let method = match *symptom {
            // Plans take long to print, so a few are asked for at a time.
            Symptom::Invalid(rule) => {
                let mut all = modules.chunks(6).flat_map(|few| self.changes_of_plans(few));
                return all.position(|it| it.broken.is_some_and(|broken| broken.rule == rule));
            }
            Symptom::Different(visibility) => Some(Method { visibility, ..self.method() }),
            Symptom::Crash => None,
        };
        let mut found = None;
        _ = self.run_all(modules, 0, &mut |position, result| {
            let shows = match (result, &method) {
                (Ok((before, after)), Some(method)) => {
                    compare(self.subject, before, after, method).status == Status::Wrong(symptom.clone())
                }
                (Ok((_, after)), None) => !after.0.check(after.1).is_valid(),
                (Err(why), _) => method.is_none() && matches!(why, Stopped::Crashed(_)),
            };
            found = shows.then_some(position);
            if shows { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    }
}

impl Vectorizer for Optimizer {
    type Setup = Optimizer;

    fn random_setup(&self, rng: &mut Rng) -> Optimizer {
        let (subject, choices) = &self.common.subjects[rng.usize(..self.common.subjects.len())];
        self.with_choices(*subject, choices.draw(rng)).with_some_width()
    }

    fn varied_setup(&self, setup: &Optimizer, rng: &mut Rng) -> Optimizer {
        let chosen = &setup.flags[self.fixed_flags(setup.subject).len()..];
        match self.common.subjects.iter().find(|(subject, _)| *subject == setup.subject) {
            Some((subject, choices)) => self.with_choices(*subject, choices.redraw(chosen, rng)).with_some_width(),
            None => setup.clone(),
        }
    }

    fn setups_with(&self, flags: &[String]) -> Vec<Optimizer> {
        let setup = |(subject, choices): &(Subject, flags::Choices)| {
            let setup = self.with_choices(*subject, choices.among(flags));
            // A test that names no target and no width means just that.
            if flags.iter().any(|flag| flag.contains(subject.name())) { setup } else { setup.with_some_width() }
        };
        self.common.subjects.iter().map(setup).collect()
    }

    fn feeds(&self, setup: &Optimizer) -> Vec<Feed> {
        match setup.subject {
            Subject::Pass(pass) => feeds_of(pass).into(),
            Subject::Pipeline => self.common.passes.iter().flat_map(|&pass| feeds_of(pass)).copied().collect(),
        }
    }

    fn prepared(&self, setup: &Optimizer, count: usize, rng: &mut Rng) -> Vec<String> {
        let is_after_slp = setup.subject == Subject::Pass(VECTOR_COMBINE);
        let (feeds, earlier) =
            if is_after_slp { (vec![Feed::Lanes], VECTORIZE_LANES) } else { (self.feeds(setup), SIMPLIFY) };
        let modules: Vec<_> = (0..count).map(|_| feeds[rng.usize(..feeds.len())].draw(rng).0).collect();
        if setup.subject == Subject::Pipeline {
            return modules;
        }
        let mut flags = setup.target_flags();
        flags.extend(earlier.iter().map(|&flag| flag.into()));
        let Ok(output) = self.with_flags(flags).run(&link(&modules)) else { return modules };
        let entities = Entities::new(&output);
        let simplified = |(position, original): (usize, String)| {
            let (suffix, name) = (suffix(position), format!("f{}", suffix(position)));
            let ir = without_target(&entities.excerpt(&[&name])).replace(&suffix, "");
            // It names a temporary file.
            let ir: String = ir.split_inclusive('\n').filter(|line| !line.starts_with("source_filename")).collect();
            if entities.definition(&name).is_some() { ir } else { original }
        };
        modules.into_iter().enumerate().map(simplified).collect()
    }

    fn try_all(&self, setup: &Optimizer, modules: &[String]) -> Result<Vec<Tried>, String> {
        let (method, mut all) =
            (if setup.subject == Subject::LOOPS { setup.method().quick() } else { setup.method() }, Vec::new());
        let (mut crashes, mut refusal) = (0, None);
        _ = setup.run_all(modules, 0, &mut |position, result| {
            all.resize(position + 1, Tried::default());
            match result {
                Ok((before, after)) if setup.subject == Subject::Pipeline => {
                    all[position] = compare_pipeline(before, after, &method)
                }
                Ok((before, after)) => all[position] = compare(setup.subject, before, after, &method),
                Err(Stopped::Crashed(_)) => {
                    let module = modules[position].parse::<Module>().ok();
                    let patterns = module.and_then(|it| it.functions().next().map(Patterns::of)).unwrap_or_default();
                    all[position] = Tried { status: Status::Wrong(Symptom::Crash), is_mild: false, patterns };
                    crashes += 1;
                }
                Err(Stopped::Refused(why)) => {
                    tracing::info!("`{}` refuses a function: {why}", setup.command_line());
                    crashes += 1;
                    refusal = Some(why);
                }
            }
            if crashes < MOST_CRASHES_OF_BATCH { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        // A file's function, or a target that this build lacks, may be refused. The user's own command may not.
        match refusal.map(|_| self.run("")) {
            Some(Err(why)) => Err(format!("`{}` no longer runs: {why}", self.command_line())),
            _ => Ok(all),
        }
    }

    /// Printing a loop's plans takes LLVM many times as long as vectorizing it.
    fn studied_of_batch(&self, setup: &Optimizer) -> usize {
        if setup.subject == Subject::LOOPS { 2 } else { 8 }
    }

    fn changes(&self, setup: &Optimizer, modules: &[String]) -> Vec<Changes> {
        match setup.subject {
            _ if modules.is_empty() => Vec::new(),
            Subject::LOOPS => setup.changes_of_plans(modules),
            _ => setup.changes_of_ir(modules),
        }
    }

    fn examine(&self, Case { ir, setup, symptom }: &Case<Optimizer>) -> Finding {
        let (ir, method, command) = (&setup.with_target(ir), setup.method(), setup.command_line());
        let reorders = if method.reorders_floats { " --reorder-floats" } else { "" };
        let witness = Witness::find(ir, symptom, method, &setup.tools(), |ir| setup.run(ir).ok());
        let vectorize = format!("{command} {} %s", setup.printing_flags().join(" "));
        let check = match symptom {
            Symptom::Crash if setup.run(ir).is_err() => format!("{vectorize} > %t"),
            Symptom::Crash => format!("{vectorize} | vplanck check -"),
            Symptom::Invalid(_) if setup.has_option("vplan-print-after-all") => {
                format!("{command} -vplan-print-after-all -disable-output %s 2>&1 | vplanck check -")
            }
            Symptom::Invalid(_) => format!("vplanck audit --save %t.log -- {command} %s"),
            Symptom::Different(_) => format!("{vectorize} | vplanck equiv %s -{reorders}"),
        };
        let mut finding = Finding::new(ir, symptom, witness, vectorize, check);
        (finding.flags, finding.origin) = (setup.flags_of_opt(), setup.common.origin.clone());
        finding.default_flags = Some(setup.default_flags(ir, symptom));
        setup.blame(&mut finding);
        finding
    }
}
