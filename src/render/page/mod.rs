//! One self-contained HTML page for a whole log. Plans are laid out here; the page's script draws the one in view.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::Entry;
use super::layout::{self, COLUMN, PADDING, Picture, ROW, RowKind};
use super::svg::{ARROW, STYLE, row_classes, shape_class};
use super::view::{Role, View, printable};
use crate::plan::{NodeId, slot};
use crate::text::{Change, Diff, blame};

/// Most lines recur from pass to pass, so each text is stored once and named by its index.
#[derive(Default)]
struct Strings(IndexSet<String>);

impl Strings {
    fn index(&mut self, text: &str) -> usize {
        self.0.get_index_of(text).unwrap_or_else(|| self.0.insert_full(text.to_owned()).0)
    }
}

pub(crate) fn page(title: &str, entries: &[Entry]) -> String {
    let mut strings = Strings::default();
    let loops: Vec<_> = entries
        .chunk_by(|_, next| next.follows)
        .map(|entries| {
            let earlier = std::iter::once(None).chain(entries.iter().map(Some));
            let steps: Vec<_> =
                entries.iter().zip(earlier).map(|(entry, before)| step(entry, before, &mut strings)).collect();
            let name = entries[0].banner.function.clone().unwrap_or_else(|| printable(entries[0].plan.name()));
            let header = entries.iter().find_map(|entry| entry.loop_name.as_ref()).filter(|header| !header.is_empty());
            json!({"name": header.map_or_else(|| name.clone(), |header| format!("{name}, %{header}")), "steps": steps})
        })
        .collect();
    let data =
        json!({"column": COLUMN, "row": ROW, "padding": PADDING, "loops": loops, "strings": Vec::from_iter(strings.0)});
    // With no `<` in it, the data cannot end its script element or start a comment.
    let data = data.to_string().replace('<', "\\u003c");
    let (title, style) = (html_escape::encode_text(title), format!("{STYLE}{}", include_str!("page.css")));
    format!(
        include_str!("page.html"),
        title = title,
        style = style,
        arrow = ARROW,
        data = data,
        script = include_str!("page.js")
    )
}

fn step(entry: &Entry, before: Option<&Entry>, strings: &mut Strings) -> Value {
    let view = View::new(&entry.plan);
    let diff = Diff::new(&before.unwrap_or(entry).plan, &entry.plan);
    let marks: String = diff.lines().iter().map(|line| line.change.mark()).collect();
    let lines: Vec<_> = diff.lines().iter().map(|line| strings.index(&printable(&line.text))).collect();
    let changes = diff.lines().iter().filter(|line| !matches!(line.change, Change::Same | Change::MovedFrom)).count();
    let faults = view.faults.iter().enumerate().take(200).map(|(index, fault)| {
        let notes = std::iter::once(&fault.finding.label).chain(fault.finding.related.iter().map(|it| &it.1)).chain(&fault.finding.notes);
        let notes: Vec<_> = notes.filter(|note| !note.is_empty() && *note != "used here").collect();
        json!({"error": view.is_error(index), "text": view.fault_text(index), "notes": notes, "path": Vec::from_iter(fault.path.iter().map(|&it| slot(it)))})
    });
    let picture = layout::graph(&view);
    let too_large = picture.as_ref().err().map(ToString::to_string);
    let cause =
        before.filter(|_| entry.banner.pass.is_some()).map(|before| blame(&entry.banner, Some(&before.banner), true).1);
    json!({
        "pass": entry.banner.when().replace("VPlanTransforms::", ""), "line": entry.line, "cause": cause, "changes": changes,
        "notes": Vec::from_iter(entry.notes.iter().chain(&too_large)), "faults": Vec::from_iter(faults), "marks": marks, "lines": lines,
        "picture": picture_data(&view, &picture.unwrap_or_default(), strings),
    })
}

/// Arrays rather than objects, to keep the page small. `page.js` names their fields.
fn picture_data(view: &View, picture: &Picture, strings: &mut Strings) -> Value {
    let (plan, id) = (view.plan, |node: Option<NodeId>| node.map_or(0, slot));
    let shapes: Vec<_> = picture
        .shapes
        .iter()
        .map(|shape| {
            let rows = shape.rows.iter().map(|row| {
                let pieces = row.pieces.iter().map(|(text, role)| match *role {
                    Role::Text => json!(strings.index(text)),
                    Role::Definition(value) => json!([strings.index(text), slot(value), -1]),
                    Role::Use(value, from) => {
                        json!([strings.index(text), slot(value), id(from.map(|from| from.block))])
                    }
                });
                let (pieces, (class, band)) = (Vec::from_iter(pieces), row_classes(view, row.kind));
                match row.kind {
                    RowKind::Plain => json!([row.columns, pieces]),
                    RowKind::Title => json!([row.columns, pieces, class]),
                    RowKind::Faulty(fault) | RowKind::Message(fault) => {
                        json!([row.columns, pieces, class, band, fault])
                    }
                }
            });
            let (rows, dominator) =
                (Vec::from_iter(rows), shape.node.and_then(|node| view.tree.immediate_dominator(node)));
            json!([
                id(shape.node),
                shape_class(view, shape),
                shape.x,
                shape.y,
                shape.width,
                shape.height,
                id(dominator),
                rows
            ])
        })
        .collect();
    let wires = picture.wires.iter().map(|wire| {
        let points: Vec<_> = wire.points.iter().flat_map(|point| [point.0, point.1]).collect();
        json!([
            slot(plan.exiting_block(wire.edge.from)),
            slot(plan.entry_block(wire.edge.to)),
            wire.is_implied,
            points,
            wire.edge.label,
            wire.label_at
        ])
    });
    json!({"width": picture.width, "height": picture.height, "shapes": shapes, "wires": Vec::from_iter(wires)})
}
