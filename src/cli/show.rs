//! `vplanck show`.

use clap::ValueEnum;

use super::args::{Show, ShowFormat};
use super::input;
use super::output::{Fatal, Output, Status};
use super::plans::{require_plans, review_of};
use super::review::reports;
use crate::audit::{judge, judge_changes};
use crate::judge::Method;
use crate::prove::Prover;
use crate::render::{self, Entry};

pub(super) fn run(args: &Show, out: &mut Output) -> Result<(), Fatal> {
    out.protect(args.output.as_deref(), [&args.file])?;
    let extension = args.output.as_ref().and_then(|path| path.extension()?.to_str()).map(|it| {
        if it == "gv" {
            "dot"
        } else if it == "htm" {
            "html"
        } else {
            it
        }
    });
    let format = match (args.format, extension) {
        (Some(format), _) => format,
        (_, Some(picture @ ("png" | "pdf" | "jpg"))) => {
            return Err(format!("`.{picture}` is not written; ask for `.svg`, or give `.dot` to Graphviz").into());
        }
        (_, extension) => extension.and_then(|it| ShowFormat::from_str(it, true).ok()).unwrap_or(ShowFormat::Text),
    };
    if args.dominators && !matches!(format, ShowFormat::Dot | ShowFormat::Svg) {
        return Err(
            "`--dominators` draws a picture, so it needs `--format dot` or `svg`; in text, use `--annotate`".into()
        );
    }
    let whole = input::whole(&args.file, out)?;
    let (mut review, file) = (review_of(&whole, &args.planning, format == ShowFormat::Html, out)?, &whole.name);
    if format == ShowFormat::Html {
        let prover = Some(if args.prove { Prover::new() } else { Prover::quick() });
        let (method, functions) = (&Method { prover, ..Method::default() }, args.planning.function.as_slice());
        let audit =
            |unit| reports(unit, &judge(unit, method, functions, &[]), &judge_changes(unit, method, functions), 0);
        review.reports = whole.units.iter().flat_map(audit).collect();
    }
    if format != ShowFormat::Html || (review.gaps.is_empty() && !review.is_audit) {
        require_plans(&review, file)?;
    }
    if let Some(index) = args.index {
        let last = review.entries.last().map_or(0, |entry| entry.index);
        review.entries.retain(|entry| entry.index == index);
        review.entries.iter_mut().for_each(|entry| entry.parent = None);
        review.gaps.clear();
        if review.entries.is_empty() {
            return Err(format!("{file} has no plan with that index; the last is {last}").into());
        }
    }
    let entries = &review.entries;
    let colour = out.colour && args.output.is_none();
    let each = |write: &dyn Fn(&Entry) -> String| entries.iter().map(write).collect::<Vec<_>>();
    let text = match format {
        ShowFormat::Text => {
            each(&|entry| entry.heading() + &render::text(&entry.plan, args.annotate, colour)).join("\n")
        }
        ShowFormat::Json => each(&|entry| render::entry_json(entry) + "\n").concat(),
        ShowFormat::Dot => {
            each(&|entry| if args.dominators { render::dominators_dot(&entry.plan) } else { render::dot(&entry.plan) })
                .concat()
        }
        ShowFormat::Svg => render::svg_of(entries, args.dominators).map_err(|error| error.to_string())?,
        ShowFormat::Html => render::page(file, &review),
    };
    out.deliver(args.output.as_deref(), &text)?;
    let broken = entries.iter().filter(|entry| !crate::verify(&entry.plan).is_valid()).count();
    if broken > 0 {
        out.log(format!("note: {broken} of the plans shown break a rule; `vplanck check` says where"));
        out.raise(Status::Wrong);
    }
    Ok(())
}
