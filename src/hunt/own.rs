//! Our own planner and passes.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

use super::cpu::Tools;
use super::draw::Feed;
use super::finding::Finding;
use super::patterns::Patterns;
use super::reach::Changes;
use super::shell::command_line;
use super::vectorizer::{Status, Tried, Vectorizer};
use super::witness::Witness;
use crate::build::{Options, loops};
use crate::ir::Module;
use crate::judge::Method;
use crate::plan::{Plan, Vf};
use crate::reduce::{Case, Symptom};
use crate::testing::Planner;
use crate::transform::{BUILT_IN, by_name};

pub(crate) struct Own;

fn planner(options: Options) -> Planner {
    Planner { options, method: Method::default().quick() }
}

/// Shows `observe` each plan of each loop, with the stage or pass that has made it.
fn plan_each(ir: &str, options: &Options, mut observe: impl FnMut(&str, &Plan)) {
    let Ok(module) = ir.parse::<Module>() else { return };
    for source in module.functions().filter_map(|function| loops(&module, function).ok()).flatten() {
        // A panic is a finding of its own.
        _ = catch_unwind(AssertUnwindSafe(|| source.plan_observed(options, &mut observe)));
    }
}

impl Vectorizer for Own {
    type Setup = Planner;

    fn random_setup(&self, rng: &mut Rng) -> Planner {
        let (lanes, uf) = ([1, 2, 2, 3, 4, 4, 4, 8, 16][rng.usize(..9)], [1, 1, 2, 2, 3, 4][rng.usize(..6)]);
        let vf = Vf { scalable: lanes == 2 && rng.bool(), ..Vf::fixed(lanes) };
        let options = Options::new().with_vf(vf).uf(uf).fold_tail(rng.u8(..3) == 0);
        planner((0..rng.u8(..8)).filter_map(|_| by_name(rng.choice(BUILT_IN)?.0, uf)).fold(options, Options::then))
    }

    /// Our passes depend on the factors, so all is drawn anew.
    fn varied_setup(&self, _: &Planner, rng: &mut Rng) -> Planner {
        self.random_setup(rng)
    }

    fn setups_with(&self, _: &[String]) -> Vec<Planner> {
        vec![planner(Options::new())]
    }

    fn feeds(&self, _: &Planner) -> Vec<Feed> {
        vec![Feed::Loops]
    }

    fn prepared(&self, _: &Planner, count: usize, rng: &mut Rng) -> Vec<String> {
        (0..count).map(|_| Feed::Loops.draw(rng).0).collect()
    }

    fn studied_of_batch(&self, _: &Planner) -> usize {
        2
    }

    fn try_all(&self, planner: &Planner, modules: &[String]) -> Result<Vec<Tried>, String> {
        let try_one = |ir: &String| {
            let module: Module = ir.parse().map_err(|error| format!("a loop of the hunt is unreadable: {error}"))?;
            let all = planner.try_loops(&module);
            let status = match all.iter().find_map(|it| it.symptom.clone()) {
                Some(symptom) => Status::Wrong(symptom),
                None if all.iter().any(|it| it.is_widened && !it.is_checked) => Status::Unchecked,
                None if all.iter().any(|it| it.is_widened) => Status::Right,
                None => Status::Untouched,
            };
            Ok(Tried {
                status,
                is_mild: false,
                patterns: module.functions().next().map(Patterns::of).unwrap_or_default(),
            })
        };
        modules.iter().map(try_one).collect()
    }

    fn changes(&self, planner: &Planner, modules: &[String]) -> Vec<Changes> {
        let of_module = |ir: &String| {
            let (mut changes, mut last) = (Changes::default(), Plan::new(""));
            plan_each(ir, &planner.options, |pass, plan| {
                changes.add(pass, &last, plan);
                last = plan.clone();
            });
            changes
        };
        modules.iter().map(of_module).collect()
    }

    fn examine(&self, Case { ir, setup, symptom }: &Case<Planner>) -> Finding {
        let flags = command_line(setup.options.flags());
        let witness = Witness::find(ir, symptom, setup.method.clone(), &Tools::default(), |ir| setup.emitted(ir));
        let mut finding =
            Finding::new(ir, symptom, witness, format!("vplanck emit %s {flags}"), format!("vplanck equiv %s {flags}"));
        finding.flags = setup.options.flags();
        if let Some(explained) = setup.explain(ir) {
            plan_each(ir, &setup.options, |pass, plan| {
                if pass == explained.pass && *symptom != Symptom::Crash {
                    finding.cause.note_recipes(plan);
                }
            });
            (finding.blame, finding.fault, finding.diff) =
                (format!("`{}`", explained.pass), explained.fault, explained.diff);
            (finding.cause.place, finding.pass) = (Some(explained.pass.clone()), Some(explained.pass));
        }
        finding
    }
}
