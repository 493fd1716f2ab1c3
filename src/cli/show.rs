//! `vplanck show`.

use clap::ValueEnum;

use super::args::{Show, ShowFormat};
use super::input::name;
use super::output::{Fatal, Output, Status};
use super::plans::load;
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
    let mut entries = load(&args.file, &args.planning, format == ShowFormat::Html, out)?;
    let (file, last) = (name(&args.file), entries.last().map_or(0, |entry| entry.index));
    entries.retain(|entry| args.index.is_none_or(|index| entry.index == index));
    if entries.is_empty() {
        return Err(format!("{file} has no plan with that index; the last is {last}").into());
    }
    let colour = out.colour && args.output.is_none();
    let each = |write: &dyn Fn(&Entry) -> String| entries.iter().map(write).collect::<Vec<_>>();
    let text = match (format, &entries[..]) {
        (ShowFormat::Text, _) => {
            each(&|entry| entry.heading() + &render::text(&entry.plan, args.annotate, colour)).join("\n")
        }
        (ShowFormat::Json, _) => each(&|entry| render::entry_json(entry) + "\n").concat(),
        (ShowFormat::Dot, _) => {
            each(&|entry| if args.dominators { render::dominators_dot(&entry.plan) } else { render::dot(&entry.plan) })
                .concat()
        }
        (ShowFormat::Svg, _) => render::svg_of(&entries, args.dominators).map_err(|error| error.to_string())?,
        (ShowFormat::Html, _) => render::page(&file, &entries),
    };
    out.deliver(args.output.as_deref(), &text)?;
    let broken = entries.iter().filter(|entry| !crate::verify(&entry.plan).is_valid()).count();
    if broken > 0 {
        out.log(format!("note: {broken} of the plans shown break a rule; `vplanck check` says where"));
        out.raise(Status::Wrong);
    }
    Ok(())
}
