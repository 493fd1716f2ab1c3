//! Whether a compiler still has the fault of a finding.

use std::ops::ControlFlow;

use super::comparison::{ON_CPU, evidence};
use super::finding::FLAGS_LINE;
use super::flags::{TARGET, name_of, respelled};
use super::optimizer::{Optimizer, Stopped, Subject};
use crate::audit::{Outcome, Verdict, first_flags};
use crate::interpret::Visibility;
use crate::ir::Module;
use crate::judge::{Evidence, Method};
use crate::prove::Prover;

/// The flags of `opt` that a finding's file gives.
fn flags_of(text: &str) -> Vec<String> {
    let line = text.lines().find_map(|line| line.trim_start_matches([';', ' ', '\t']).strip_prefix(FLAGS_LINE));
    let mut flags = line.and_then(shlex::split).unwrap_or_else(|| first_flags(text));
    flags.retain(|flag| {
        flag.starts_with('-') && !["-S", "-", "-disable-output", "-vplan-print-after-all"].contains(&&**flag)
    });
    flags
}

/// `opt` takes an unknown option for a group of short ones, and complains of those.
fn lacking_option(opt: &Optimizer) -> Option<String> {
    let is_known = |name: &str| name == "passes" || TARGET.contains(&name) || opt.has_option(name);
    let name = opt.flags.iter().map(|flag| name_of(flag)).find(|name| !is_known(name))?;
    Some(format!("this compiler has no option `-{name}`"))
}

/// Gives the verdict on the first function of a finding, with its flags. An `Err` says that the text is no finding.
pub(crate) fn replay(opt: &Optimizer, module: &Module) -> Result<Outcome, String> {
    let (text, flags) = (module.to_string(), flags_of(&module.source.text));
    if flags.is_empty() || module.functions().next().is_none() {
        return Err("it has no function, or no RUN line with the flags of `opt`".into());
    }
    let flags = flags.into_iter().map(|flag| respelled(flag, |name| opt.has_option(name)));
    let opt = opt.running(flags.chain(opt.flags.iter().cloned()).collect());
    let Method { inputs, steps, .. } = Method::default();
    let method = Method {
        inputs,
        steps,
        prover: Some(Prover::quick()),
        only_runs: opt.subject == Subject::Pipeline,
        ..opt.method()
    };
    let visibilities = if opt.subject == Subject::Pipeline { &ON_CPU[..] } else { &[Visibility::All] };
    let with = |verdict, why: &str| Outcome::new(verdict, Some(why.into()));
    let mut outcome = with(Verdict::Skipped, "the compiler gave nothing");
    _ = opt.run_all(std::slice::from_ref(&text), 0, &mut |_, result| {
        outcome = match result {
            Err(crashed @ Stopped::Crashed(_)) => with(Verdict::Crash, &crashed.to_string()),
            Err(Stopped::Refused(why)) => with(Verdict::Skipped, &lacking_option(&opt).unwrap_or(why)),
            Ok((_, after)) if !after.0.check(after.1).is_valid() => with(Verdict::Crash, "its output is not valid IR"),
            Ok((before, after)) => {
                let seen = |&visibility: &Visibility| {
                    evidence(opt.subject, before, after, &Method { visibility, ..method.clone() })
                };
                let mut all: Vec<_> = visibilities.iter().filter_map(seen).collect();
                all.sort_by_key(Evidence::is_different);
                all.pop().map_or(with(Verdict::Scalar, "it leaves the function alone"), Outcome::of)
            }
        };
        ControlFlow::Break(())
    });
    if !outcome.verdict.is_wrong()
        && opt.subject == Subject::LOOPS
        && let Some(broken) = opt.changes_of_plans(&[text]).pop().and_then(|it| it.broken)
    {
        return Ok(with(Verdict::Invalid, &format!("a plan breaks `{}`", broken.rule)));
    }
    Ok(outcome)
}
