//! What an audit says of each loop and each changed function, for the page.

use crate::audit::log::Unit;
use crate::audit::{self, Audited, AuditedChange, Outcome, Place, Verdict};
use crate::judge::Evidence;
use crate::render::LoopReport;

/// The line in `file` that a recipe's text ends with, as in `, !dbg a.c:3:5`.
fn line_of_recipe(recipe: &str, file: &str) -> Option<usize> {
    let location = &recipe[crate::text::location_start(recipe)..];
    let name = std::path::Path::new(file).file_name()?.to_str()?;
    location.split_once(&format!("{name}:"))?.1.split([':', ' ']).next()?.parse().ok()
}

/// The part of a report that the evidence gives.
fn report_of(evidence: Option<&Evidence>) -> LoopReport {
    let outcome = evidence.cloned().map(Outcome::of);
    let (verdict, details) = match &outcome {
        None => ("scalar", String::new()),
        Some(Outcome { counterexample: Some(example), .. }) => ("different", example.to_string()),
        Some(Outcome { verdict: Verdict::Invalid, reason, .. }) => ("invalid", reason.clone().unwrap_or_default()),
        Some(outcome @ Outcome { verdict: Verdict::Proved, .. }) => ("proved", outcome.describe("")),
        Some(outcome @ Outcome { verdict: Verdict::Equivalent, .. }) => ("equivalent", outcome.describe("")),
        Some(outcome) => ("unchecked", outcome.describe("")),
    };
    LoopReport {
        verdict,
        details,
        assumptions: outcome.map(|it| it.assumptions).unwrap_or_default(),
        ..LoopReport::default()
    }
}

/// For the page. `lines_before` stand before the unit in the log.
pub(super) fn reports(
    unit: &Unit,
    loops: &[Audited],
    changes: &[AuditedChange],
    lines_before: usize,
) -> Vec<LoopReport> {
    let line_of = |place: &Place| format!("{}:{}", place.file, place.line);
    let of_loop = |audited: &Audited| {
        let Audited { remarks, header, evidence, blame, plan_lines, inlined_at, .. } = audited;
        let guilty_recipe = blame.as_ref().and_then(|it| it.recipe.clone());
        let mut own = report_of(evidence.as_ref());
        if let (true, false, Some(how)) = (audited.has_crashed, audited.is_wrong(), &unit.origin.crash) {
            (own.verdict, own.details) =
                ("crash", format!("The compiler crashed after this loop's last plan ({how})."));
        }
        let in_file = || header.iter().fold(unit.origin.file.clone(), |file, header| format!("{file}, %{header}"));
        LoopReport {
            place: inlined_at.as_ref().or(remarks.source.as_ref()).map_or_else(in_file, line_of),
            function: remarks.function.as_deref().map(audit::names::readable),
            factors: remarks.factors.as_ref().map(|(vf, uf)| format!("VF {vf}, UF {uf}")),
            blame: blame.as_ref().and_then(|it| it.words.clone()),
            no_blame: (audited.is_wrong() && blame.as_ref().is_none_or(|it| it.words.is_none()))
                .then(|| unit.origin.why_no_blame(!plan_lines.is_empty()).into()),
            culprit: blame.as_ref().and_then(|it| it.pass.clone()),
            remarks: remarks.remarks.clone(),
            source: [&remarks.text[..], &remarks.more_text].concat(),
            source_file: inlined_at.as_ref().and(remarks.source.as_ref()).map(|place| place.file.clone()),
            is_cut: remarks.is_cut,
            guilty_source_line: guilty_recipe
                .as_ref()
                .zip(remarks.source.as_ref())
                .and_then(|(it, place)| line_of_recipe(it, &place.file)),
            first_line: remarks.source.as_ref().map_or(0, |place| place.line),
            plan_lines: plan_lines.iter().map(|line| line + lines_before).collect(),
            guilty_line: blame.as_ref().and_then(|it| Some(it.first_wrong.as_ref()?.line() + lines_before)),
            guilty_recipe,
            ..own
        }
    };
    let of_change = |change: &AuditedChange| {
        let mut report = LoopReport {
            pass: Some(change.pass.clone()),
            place: change.inlined_at.as_ref().or(change.source.as_ref()).map_or(unit.origin.file.clone(), line_of),
            function: Some(audit::names::readable(&change.function)),
            ..report_of(Some(&change.evidence))
        };
        if change.evidence.is_different() {
            report.blame = Some(format!("`{}`", change.pass));
            report.details += &format!("\n\n{}", change.instructions);
        }
        report
    };
    loops.iter().map(of_loop).chain(changes.iter().map(of_change)).collect()
}
