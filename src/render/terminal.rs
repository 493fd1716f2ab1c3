//! Text for a terminal: the dump syntax, with colours and with comments on dominance if asked for.

use annotate_snippets::renderer::{AnsiColor, Style};

use super::view::View;
use crate::plan::Plan;
use crate::text::Site;

fn painted(text: &str, style: Style) -> String {
    format!("{style}{text}{style:#}")
}

/// The notes are comments, so the text still reads back as the plan. Faults are noted with either option.
pub(crate) fn text(plan: &Plan, annotate: bool, colour: bool) -> String {
    let view = View::new(plan);
    let source = &view.printed.text;
    let line_end = |offset: u32| source[offset as usize..].find('\n').map_or(source.len(), |len| offset as usize + len);
    let paint = |text: &str, style| if colour { painted(text, style) } else { text.to_owned() };
    // Each replaces the text from its first offset to its second.
    let mut edits: Vec<(usize, usize, String)> = Vec::new();
    let mut comment = |offset: u32, note: String, style| {
        edits.push((line_end(offset), line_end(offset), paint(&format!(" ; {note}"), style)))
    };
    let spans: rustc_hash::FxHashMap<_, _> = view.printed.sites.iter().copied().collect();
    for &(site, span) in view.printed.sites.iter().filter(|_| annotate) {
        let name = |block| view.title(block);
        let note = match site {
            Site::Node(node) if !view.tree.is_reachable(node) => Some("unreachable".into()),
            Site::Node(node) => view.tree.immediate_dominator(node).map(|block| format!("idom: {}", name(block))),
            Site::Recipe(phi) if plan[phi].kind().is_phi() && plan[phi].operand(0).is_some() => {
                let sources: Vec<_> = view
                    .tree
                    .all_incoming(phi)
                    .into_iter()
                    .map(|from| from.map_or("?".into(), |from| name(from.block)))
                    .collect();
                Some(format!("incoming: {}", sources.join(", ")))
            }
            _ => None,
        };
        note.into_iter().for_each(|note| comment(span.start, note, Style::new().dimmed()));
    }
    for (index, fault) in view.faults.iter().enumerate().filter(|_| annotate || colour) {
        spans
            .get(&fault.finding.at)
            .into_iter()
            .for_each(|span| comment(span.start, view.fault_text(index), AnsiColor::Red.on_default().bold()));
    }
    for &(site, span) in view.printed.sites.iter().filter(|_| colour) {
        let style = match site {
            Site::Node(_) => Style::new().bold(),
            Site::Successors(_) => Style::new().dimmed(),
            Site::Definition(_) | Site::Declaration(_) => AnsiColor::Yellow.on_default(),
            Site::Operand(..) => AnsiColor::Cyan.on_default(),
            Site::Recipe(_) => continue,
        };
        edits.push((span.start as usize, span.end as usize, painted(&source[span.range()], style)));
    }
    edits.sort_by_key(|edit| edit.0);
    let (mut text, mut done) = (String::new(), 0);
    for (start, end, new) in edits {
        text.extend([&source[done.min(start)..start], &new]);
        done = end;
    }
    text + &source[done..]
}

/// Colours each line of a diff by its mark.
pub(crate) fn colour_diff(diff: &str) -> String {
    let line = |line: &str| match line.as_bytes() {
        [b'-', b'-', b'-', ..] | [b'+', b'+', b'+', ..] => painted(line, Style::new().bold()),
        [b'-', ..] => painted(line, AnsiColor::Red.on_default()),
        [b'+', ..] => painted(line, AnsiColor::Green.on_default()),
        [b'<' | b'>', ..] => painted(line, AnsiColor::Magenta.on_default()),
        [b'@', ..] => painted(line, AnsiColor::Cyan.on_default()),
        _ => line.to_owned(),
    };
    diff.lines().map(|text| line(text) + "\n").collect()
}
