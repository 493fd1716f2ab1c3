//! Our own planner and passes.

use std::path::PathBuf;

use super::finding::command_line;
use super::witness::Witness;
use super::{Batch, Cause, Finding, Quarry, Suspect, Tally, batch_module};
use crate::build::{Options, loops};
use crate::ir::Module;
use crate::judge::Method;
use crate::plan::Vf;
use crate::reduce::{Case, Symptom};
use crate::testing::Planner;
use crate::transform::{BUILT_IN, by_name};

pub(crate) struct Own {
    lli: PathBuf,
}

impl Own {
    pub fn new() -> Own {
        let names = (19..40).rev().map(|version| format!("lli-{version}"));
        Own { lli: names.into_iter().find_map(|name| which::which(name).ok()).unwrap_or("lli".into()) }
    }
}

fn random_options(rng: &mut fastrand::Rng) -> Options {
    let (lanes, uf) = ([1, 2, 2, 3, 4, 4, 4, 8, 16][rng.usize(..9)], [1, 1, 2, 2, 3, 4][rng.usize(..6)]);
    let vf = Vf { scalable: lanes == 2 && rng.bool(), ..Vf::fixed(lanes) };
    let options = Options::new().with_vf(vf).uf(uf).fold_tail(rng.u8(..3) == 0);
    (0..rng.u8(..8)).filter_map(|_| by_name(rng.choice(BUILT_IN)?.0, uf)).fold(options, Options::then)
}

impl Quarry for Own {
    type Setup = Planner;

    fn try_batch(&self, seeds: &[u64], rng: &mut fastrand::Rng) -> Result<Batch<Planner>, String> {
        let planner = Planner { options: random_options(rng), method: Method::default().quick() };
        let module: Module =
            batch_module(seeds).parse().map_err(|error| format!("a random loop is unreadable: {error}"))?;
        let mut batch = Batch { tally: Tally { loops: seeds.len(), ..Tally::default() }, suspects: Vec::new() };
        for (tried, &seed) in planner.try_loops(&module).into_iter().zip(seeds) {
            batch.tally.vectorized += usize::from(tried.is_widened);
            batch.tally.unchecked += usize::from(tried.is_widened && !tried.is_checked);
            if let Some(symptom) = tried.symptom {
                let pass = planner.explain(&crate::testing::random_loop(seed)).map(|it| it.pass);
                let cause = Cause::new(&symptom, pass, Default::default());
                batch.suspects.push(Suspect::new(seed, planner.clone(), symptom, cause));
            }
        }
        batch.tally.wrong = batch.suspects.len();
        Ok(batch)
    }

    fn examine(&self, Case { ir, setup, symptom }: &Case<Planner>) -> Finding {
        let (explained, flags) = (setup.explain(ir), setup.options.flags());
        let witness = match symptom {
            &Symptom::Different(visibility) => {
                Witness::find(ir, &Method { visibility, ..setup.method.clone() }, &self.lli, |ir| setup.emitted(ir))
            }
            _ => Witness::none("there is no code to run"),
        };
        let plan_of = |module: Module| {
            let source = module.functions().find_map(|function| loops(&module, function).ok()?.pop())?;
            source.plan(&setup.options).ok().map(|built| super::finding::features(&built.plan))
        };
        let features = ir.parse().ok().filter(|_| *symptom != Symptom::Crash).and_then(plan_of).unwrap_or_default();
        let pass = explained.as_ref().map(|it| it.pass.clone());
        let (fault, diff) = explained.map(|it| (it.fault, it.diff)).unwrap_or_default();
        Finding {
            cause: Cause::new(symptom, pass.clone(), features),
            ir: ir.clone(),
            main: witness.main,
            origin: Vec::new(),
            vectorize: format!("vplanck emit %s {}", command_line(&flags)),
            check: format!("vplanck equiv %s {}", command_line(&flags)),
            flags,
            blame: pass.as_ref().map_or("unknown".into(), |pass| format!("`{pass}`")),
            pass,
            diff,
            fault: witness.example.as_ref().map_or(fault, ToString::to_string),
            example: witness.example,
            cpu: witness.cpu,
            seed: None,
        }
    }
}
