//! Places a plan's boxes and edges. Regions are laid out one at a time, from the inside out.

mod column;
mod picture;
mod ranks;

use rustc_hash::FxHashMap;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub(super) use self::picture::{COLUMN, PADDING, Picture, ROW, RowKind, Shape};
use self::picture::{Row, Wire};
use super::view::{Edge, Line, Role, View};
use crate::plan::{NodeId, NodeKind};

const MARGIN: i32 = 14;
/// The room in a loop region for its back edge.
const BACK_EDGE: i32 = 14;
const WRAP_COLUMNS: usize = 104;
/// `dagre` takes more than linear time, so a region that is not a plain chain may have only this many nodes and edges.
const MOST_PARTS: usize = 600;
/// With more edges than this beside one box, as in a deep nest of loops, ranks are slow to find and hard to read.
const MOST_PASSING: usize = 6;

/// A region has too many branches to lay out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "a region with branches may have at most {MOST_PARTS} nodes and edges in a picture; `--format dot` has no such limit"
)]
#[non_exhaustive]
pub struct TooLarge;

/// Breaks a line before the piece that would pass the limit, and a piece that is too long by itself anywhere.
fn wrap(kind: RowKind, pieces: &[(String, Role)], rows: &mut Vec<Row>) {
    let mut row = Row { kind, recipe: None, pieces: Vec::new(), columns: 0 };
    for (text, role) in pieces {
        for mut word in text.split_inclusive(move |c| c == ' ' && *role == Role::Text) {
            let mut unplaced = word.width();
            while !word.is_empty() {
                if row.columns > 4 && row.columns as usize + unplaced > WRAP_COLUMNS {
                    rows.push(std::mem::replace(
                        &mut row,
                        Row { kind, recipe: None, pieces: vec![("    ".into(), Role::Text)], columns: 4 },
                    ));
                }
                let mut room = WRAP_COLUMNS - 4;
                let end = word
                    .find(|c: char| room.checked_sub(c.width().unwrap_or(1)).map(|left| room = left).is_none())
                    .unwrap_or(word.len());
                match row.pieces.last_mut().filter(|last| last.1 == Role::Text && *role == Role::Text) {
                    Some(last) => last.0 += &word[..end],
                    None => row.pieces.push((word[..end].into(), *role)),
                }
                let placed = word[..end].width();
                row.columns += placed as i32;
                unplaced = unplaced.saturating_sub(placed);
                word = &word[end..];
            }
        }
    }
    rows.push(row);
}

fn shape(view: &View, node: Option<NodeId>, title: String, lines: &[Line], faults: &[usize]) -> Shape {
    let mut rows = Vec::new();
    let message = |&fault: &usize, rows: &mut Vec<Row>| {
        wrap(RowKind::Message(fault), &[(format!("^ {}", view.fault_text(fault).replace('`', "")), Role::Text)], rows)
    };
    wrap(RowKind::Title, &[(title, Role::Text)], &mut rows);
    faults.iter().for_each(|fault| message(fault, &mut rows));
    for line in lines {
        let first = rows.len();
        wrap(line.faults.first().map_or(RowKind::Plain, |&fault| RowKind::Faulty(fault)), &line.pieces, &mut rows);
        rows[first..].iter_mut().for_each(|row| row.recipe = line.recipe);
        line.faults.iter().for_each(|fault| message(fault, &mut rows));
    }
    let width = rows.iter().map(|row| row.columns).max().unwrap_or(0) * COLUMN + 2 * PADDING;
    Shape { node, x: 0, y: 0, width, height: rows.len() as i32 * ROW + PADDING, rows }
}

/// The plan's graph under its name and declarations.
pub(super) fn graph(view: &View) -> Result<Picture, TooLarge> {
    let plan = view.plan;
    let mut edges = FxHashMap::<Option<NodeId>, Vec<Edge>>::default();
    // An edge between regions is a fault, and is reported on its source.
    view.edges()
        .into_iter()
        .filter(|edge| plan[edge.from].parent() == plan[edge.to].parent())
        .for_each(|edge| edges.entry(plan[edge.from].parent()).or_default().push(edge));
    let mut parts = FxHashMap::<Option<NodeId>, Vec<(NodeId, Picture)>>::default();
    let mut inside = |parts: &mut FxHashMap<_, Vec<_>>, region| {
        let mut children: Vec<(NodeId, Picture)> = parts.remove(&region).unwrap_or_default();
        children.reverse();
        arrange(children, edges.remove(&region).unwrap_or_default())
    };
    for &node in view.names.order.iter().rev() {
        let own = shape(view, Some(node), view.title(node), view.lines(node), view.node_faults(node));
        let picture = if plan[node].is_region() {
            frame(view, node, own, inside(&mut parts, Some(node))?)
        } else {
            Picture::of(own)
        };
        parts.entry(plan[node].parent()).or_default().push((node, picture));
    }
    Ok(under(shape(view, None, view.name(), &view.declarations, &[]), inside(&mut parts, None)?))
}

pub(super) fn dominators(view: &View) -> Result<Picture, TooLarge> {
    let blocks = view.blocks().map(|block| (block, Picture::of(shape(view, Some(block), view.title(block), &[], &[]))));
    Ok(under(
        shape(view, None, format!("Dominators of {}", view.name()), &[], &[]),
        arrange(blocks.collect(), view.tree_edges())?,
    ))
}

fn under(heading: Shape, body: Picture) -> Picture {
    let (top, inner_width) = (heading.height + 2 * MARGIN, heading.width.max(body.width));
    let mut picture =
        Picture { width: inner_width + 2 * MARGIN, height: top + body.height + MARGIN, ..Picture::default() };
    picture.include(Picture::of(heading), MARGIN, MARGIN);
    let left = MARGIN + (inner_width - body.width) / 2;
    picture.include(body, left, top);
    picture
}

/// Puts a region's box around its body, with a loop's back edge up the right side.
fn frame(view: &View, region: NodeId, mut own: Shape, body: Picture) -> Picture {
    let node = &view.plan[region];
    let (top, is_loop) = (own.height + 2, node.kind() == NodeKind::Loop);
    let side = MARGIN + if is_loop { BACK_EDGE } else { 0 };
    let bottom = if is_loop { MARGIN + 10 } else { MARGIN };
    (own.width, own.height) = (own.width.max(body.width + 2 * side), top + body.height + bottom);
    let (left, right, foot) = ((own.width - body.width) / 2, own.width - MARGIN, own.height - 10);
    let mut picture = Picture::of(own);
    picture.include(body, left, top);
    let find = |wanted: Option<NodeId>| picture.shapes.iter().find(|shape| wanted.is_some() && shape.node == wanted);
    if let (true, Some(entry), Some(exiting)) = (is_loop, find(node.entry()), find(node.exiting())) {
        let (start, end) = (exiting.x + exiting.width - 16, (entry.x + entry.width, entry.y + 12));
        let points = vec![(start, exiting.y + exiting.height), (start, foot), (right, foot), (right, end.1), end];
        let edge =
            Edge { from: view.plan.exiting_block(region), to: view.plan.entry_block(region), label: String::new() };
        picture.wires.push(Wire { edge, is_implied: true, points, label_at: end });
    }
    picture
}

fn arrange(children: Vec<(NodeId, Picture)>, edges: Vec<Edge>) -> Result<Picture, TooLarge> {
    let is_chain = edges.len() + 1 == children.len()
        && edges.iter().zip(children.windows(2)).all(|(edge, pair)| (edge.from, edge.to) == (pair[0].0, pair[1].0));
    if is_chain || children.is_empty() {
        return Ok(column::arrange(children, edges));
    }
    if children.len() + edges.len() > MOST_PARTS {
        return Err(TooLarge);
    }
    if ranks::most_passing(&children, &edges) > MOST_PASSING {
        return Ok(column::arrange(children, edges));
    }
    Ok(ranks::arrange(children, edges))
}
