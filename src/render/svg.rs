//! SVG, with no Graphviz.

use std::fmt::Write;

use html_escape::encode_text;
use unicode_width::UnicodeWidthStr;

#[cfg(feature = "cli")]
use super::Entry;
use super::layout::{self, COLUMN, PADDING, Picture, ROW, RowKind, Shape, TooLarge};
#[cfg(feature = "cli")]
use super::view::printable;
use super::view::{Role, View};
use crate::plan::{NodeKind, Plan};

pub(super) const STYLE: &str = include_str!("picture.css");
pub(super) const ARROW: &str = r#"<marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L8 4L0 8z"/></marker>"#;

/// The plan's graph, with its recipes and its faults. It follows the viewer's light or dark scheme.
pub fn svg(plan: &Plan) -> Result<String, TooLarge> {
    document([(plan, String::new())], false)
}

/// The dominator tree of the plan's blocks.
pub fn dominators_svg(plan: &Plan) -> Result<String, TooLarge> {
    document([(plan, String::new())], true)
}

/// Several plans stand one under another, each below its banner.
#[cfg(feature = "cli")]
pub(crate) fn svg_of(entries: &[Entry], dominators: bool) -> Result<String, TooLarge> {
    document(
        entries.iter().map(|entry| {
            (&entry.plan, if entries.len() > 1 { printable(&entry.banner.to_string()) } else { String::new() })
        }),
        dominators,
    )
}

fn document<'p>(plans: impl IntoIterator<Item = (&'p Plan, String)>, dominators: bool) -> Result<String, TooLarge> {
    let (mut body, mut width, mut height) = (String::new(), 0, 0);
    for (plan, caption) in plans {
        let view = View::new(plan);
        let picture = if dominators { layout::dominators(&view) } else { layout::graph(&view) }?;
        if !caption.is_empty() {
            let length = caption.width() as i32 * COLUMN;
            (width, height) = (width.max(length + 4 * PADDING), height + 2 * ROW);
            _ = writeln!(
                body,
                r#"<text class="title" x="{}" y="{height}" textLength="{length}">{}</text>"#,
                2 * PADDING,
                encode_text(&caption)
            );
        }
        draw(&view, &picture, height, &mut body);
        (width, height) = (width.max(picture.width), height + picture.height);
    }
    Ok(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" xml:space=\"preserve\" class=\"plan\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\">\n\
         <style>\n{}</style>\n<defs>{ARROW}</defs>\n<rect class=\"paper\" width=\"{width}\" height=\"{height}\"/>\n{body}</svg>\n",
        encode_text(STYLE)
    ))
}

pub(super) fn shape_class(view: &View, shape: &Shape) -> &'static str {
    match shape.node.map(|node| view.plan[node].kind()) {
        None => "heading",
        Some(NodeKind::Block) => "block",
        Some(NodeKind::IrBlock) => "ir",
        Some(NodeKind::Loop) => "loop",
        Some(NodeKind::Replicator) => "replicator",
    }
}

/// The classes of a row's text, and of the band behind it.
pub(super) fn row_classes(view: &View, kind: RowKind) -> (&'static str, &'static str) {
    let band = |fault| if view.is_error(fault) { "error" } else { "warning" };
    match kind {
        RowKind::Title => ("title", ""),
        RowKind::Plain => ("", ""),
        RowKind::Faulty(fault) => ("", band(fault)),
        RowKind::Message(fault) => ("message", band(fault)),
    }
}

fn draw(view: &View, picture: &Picture, top: i32, out: &mut String) {
    for shape in &picture.shapes {
        let (class, Shape { x, width, height, .. }, y) = (shape_class(view, shape), shape, top + shape.y);
        let radius = if class == "loop" { 10 } else { 2 };
        _ = writeln!(
            out,
            r#"<g class="{class}"><rect class="box" x="{x}" y="{y}" width="{width}" height="{height}" rx="{radius}"/>"#
        );
        for (row, y) in shape.rows.iter().zip((y + PADDING / 2..).step_by(ROW as usize)) {
            let (class, band) = row_classes(view, row.kind);
            if !band.is_empty() {
                _ = write!(out, r#"<rect class="{band}" x="{}" y="{y}" width="{}" height="{ROW}"/>"#, x + 1, width - 2);
            }
            _ = write!(
                out,
                r#"<text class="{class}" x="{}" y="{}" textLength="{}">"#,
                x + PADDING,
                y + ROW - 4,
                row.columns * COLUMN
            );
            for (text, role) in &row.pieces {
                _ = match role {
                    Role::Definition(_) => write!(out, r#"<tspan class="definition">{}</tspan>"#, encode_text(text)),
                    _ => write!(out, "{}", encode_text(text)),
                };
            }
            *out += "</text>\n";
        }
        *out += "</g>\n";
    }
    for wire in &picture.wires {
        let points: Vec<_> = wire.points.iter().map(|(x, y)| format!("{x},{}", top + y)).collect();
        _ = writeln!(
            out,
            r#"<polyline class="edge{}" points="{}"/>"#,
            if wire.is_implied { " implied" } else { "" },
            points.join(" ")
        );
        let length = wire.edge.label.width() as i32 * COLUMN;
        if length > 0 {
            let (x, y) = (wire.label_at.0 - length / 2, top + wire.label_at.1 + 4);
            _ = writeln!(
                out,
                r#"<text class="label" x="{x}" y="{y}" textLength="{length}">{}</text>"#,
                encode_text(&wire.edge.label)
            );
        }
    }
}
