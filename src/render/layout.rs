//! Places a plan's boxes and edges. Regions are laid out one at a time, from the inside out, by `dagre`.

use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};
use rustc_hash::FxHashMap;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::view::{Edge, Line, Role, View};
use crate::plan::{NodeId, NodeKind, RecipeId};

/// Text is drawn at exactly this width for each column, whatever the font, so that it cannot be clipped.
pub(super) const COLUMN: i32 = 7;
pub(super) const ROW: i32 = 16;
pub(super) const PADDING: i32 = 8;
const MARGIN: i32 = 14;
const GAP: i32 = 28;
/// The room in a loop region for its back edge.
const BACK_EDGE: i32 = 14;
const WRAP_COLUMNS: usize = 104;
/// `dagre` takes more than linear time, so a region that is not a plain chain may have only this many nodes and edges.
const MOST_PARTS: usize = 600;

/// A region has too many branches to lay out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "a region with branches may have at most {MOST_PARTS} nodes and edges in a picture; `--format dot` has no such limit"
)]
#[non_exhaustive]
pub struct TooLarge;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RowKind {
    Title,
    Plain,
    /// A line that the fault at this index is in.
    Faulty(usize),
    /// That fault's message.
    Message(usize),
}

pub(super) struct Row {
    pub kind: RowKind,
    pub recipe: Option<RecipeId>,
    pub pieces: Vec<(String, Role)>,
    pub columns: i32,
}

pub(super) struct Shape {
    /// `None` for the plan's name and declarations.
    pub node: Option<NodeId>,
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
    pub rows: Vec<Row>,
}

pub(super) struct Wire {
    pub edge: Edge,
    pub is_implied: bool,
    pub points: Vec<(i32, i32)>,
    /// The middle of its label.
    pub label_at: (i32, i32),
}

/// Outer shapes come before those in them.
#[derive(Default)]
pub(super) struct Picture {
    pub width: i32,
    pub height: i32,
    pub shapes: Vec<Shape>,
    pub wires: Vec<Wire>,
}

impl Picture {
    fn of(shape: Shape) -> Picture {
        Picture { width: shape.width, height: shape.height, shapes: vec![shape], wires: Vec::new() }
    }

    fn include(&mut self, mut part: Picture, x: i32, y: i32) {
        part.shapes.iter_mut().for_each(|shape| (shape.x, shape.y) = (shape.x + x, shape.y + y));
        let points = part.wires.iter_mut().flat_map(|wire| wire.points.iter_mut().chain([&mut wire.label_at]));
        points.for_each(|point| *point = (point.0 + x, point.1 + y));
        self.shapes.append(&mut part.shapes);
        self.wires.append(&mut part.wires);
    }
}

/// Breaks a line before the piece that would pass the limit, and a piece that is too long by itself anywhere.
fn wrap(kind: RowKind, pieces: &[(String, Role)], rows: &mut Vec<Row>) {
    let mut row = Row { kind, recipe: None, pieces: Vec::new(), columns: 0 };
    for (text, role) in pieces {
        for mut word in text.split_inclusive(move |c| c == ' ' && *role == Role::Text) {
            while !word.is_empty() {
                if row.columns > 4 && row.columns as usize + word.width() > WRAP_COLUMNS {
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
                (row.columns, word) = (row.columns + word[..end].width() as i32, &word[end..]);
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
        return Ok(stack(children, edges));
    }
    if children.len() + edges.len() > MOST_PARTS {
        return Err(TooLarge);
    }
    let key = |node: NodeId| crate::plan::slot(node).to_string();
    let mut graph =
        Graph::<NodeLabel, EdgeLabel>::with_options(GraphOptions { directed: true, multigraph: true, compound: false });
    for (node, part) in &children {
        graph.set_node(
            key(*node),
            Some(NodeLabel { width: part.width.into(), height: part.height.into(), ..NodeLabel::default() }),
        );
    }
    for (index, edge) in edges.iter().enumerate().filter(|(_, edge)| edge.from != edge.to) {
        let (width, height) =
            ((edge.label.width() as i32 * COLUMN).into(), if edge.label.is_empty() { 0.0 } else { 12.0 });
        graph.set_edge(
            key(edge.from),
            key(edge.to),
            Some(EdgeLabel { width, height, label_offset: 4.0, ..EdgeLabel::default() }),
            Some(&index.to_string()),
        );
    }
    // A block's edge to itself goes round its right side, in the space between neighbours.
    let loops = edges.iter().any(|edge| edge.from == edge.to);
    let nodesep = if loops { 70.0 } else { 30.0 };
    dagre::layout(
        &mut graph,
        Some(LayoutOptions {
            nodesep,
            ranksep: GAP.into(),
            edgesep: if loops { 110.0 } else { 16.0 },
            ..LayoutOptions::default()
        }),
    );
    let (mut picture, mut boxes) = (Picture::default(), FxHashMap::default());
    for (node, part) in children {
        let centre =
            graph.node(&key(node)).map_or((0.0, 0.0), |placed| (placed.x.unwrap_or(0.0), placed.y.unwrap_or(0.0)));
        let (x, y) = (centre.0 as i32 - part.width / 2, centre.1 as i32 - part.height / 2);
        boxes.insert(node, (x, y, part.width, part.height));
        picture.include(part, x, y);
    }
    for (index, edge) in edges.into_iter().enumerate() {
        let (from, to) = (boxes[&edge.from], boxes[&edge.to]);
        let placed = graph.edge(&key(edge.from), &key(edge.to), Some(&index.to_string()));
        let (points, label_at) = match placed.filter(|placed| placed.points.len() > 2) {
            Some(placed) => {
                let bends: Vec<_> = placed.points[1..placed.points.len() - 1]
                    .iter()
                    .map(|point| (point.x as i32, point.y as i32))
                    .collect();
                let label_at = placed.x.zip(placed.y).map_or(bends[0], |(x, y)| (x as i32, y as i32));
                (route(from, bends, to), label_at)
            }
            None => {
                let (right, top, bottom) = (from.0 + from.2, from.1 + 8, from.1 + from.3 - 8);
                (
                    vec![(right, bottom), (right + 14, bottom), (right + 14, top), (right, top)],
                    (right + 18 + edge.label.width() as i32 * COLUMN / 2, (top + bottom) / 2),
                )
            }
        };
        picture.wires.push(Wire { edge, is_implied: false, points, label_at });
    }
    Ok(cropped(picture))
}

type Rectangle = (i32, i32, i32, i32);

/// Leaves and enters boxes through their top or bottom side, so that an edge never cuts across a neighbour.
fn route(from: Rectangle, bends: Vec<(i32, i32)>, to: Rectangle) -> Vec<(i32, i32)> {
    let port = |(x, y, width, height): Rectangle, bend: (i32, i32)| {
        (bend.0.clamp(x + width.min(24) / 2, x + width - width.min(24) / 2), if bend.1 > y { y + height } else { y })
    };
    let (start, end) = (port(from, bends[0]), port(to, bends[bends.len() - 1]));
    let mut points = vec![start];
    // Bends alternate between the gaps and the ranks. An edge passes a rank straight, and turns in the gaps.
    for (index, &bend) in bends.iter().enumerate().step_by(2) {
        let before = index.checked_sub(1).map_or(start.0, |index| bends[index].0);
        let after = bends.get(index + 1).map_or(end.0, |next| next.0);
        let lean = if end.1 > start.1 { 9 } else { -9 };
        points.extend([(before, bend.1 - lean), (after, bend.1 + lean)]);
    }
    points.push(end);
    points.dedup();
    points
}

/// Moves everything to start at the origin, and sets the size.
fn cropped(picture: Picture) -> Picture {
    let corners =
        picture.shapes.iter().flat_map(|shape| [(shape.x, shape.y), (shape.x + shape.width, shape.y + shape.height)]);
    let labels = picture.wires.iter().flat_map(|wire| {
        [-1, 1]
            .map(|side| (wire.label_at.0 + side * (wire.edge.label.width() as i32 * COLUMN / 2 + 2), wire.label_at.1))
    });
    let points: Vec<_> =
        corners.chain(labels).chain(picture.wires.iter().flat_map(|wire| wire.points.clone())).collect();
    let (low, high) = points.iter().fold((points[0], points[0]), |(low, high), it| {
        ((low.0.min(it.0), low.1.min(it.1)), (high.0.max(it.0), high.1.max(it.1)))
    });
    let mut moved = Picture { width: high.0 - low.0, height: high.1 - low.1, ..Picture::default() };
    moved.include(picture, -low.0, -low.1);
    moved
}

/// A chain needs no layout: most regions are one, and some are very long.
fn stack(children: Vec<(NodeId, Picture)>, edges: Vec<Edge>) -> Picture {
    let mut picture =
        Picture { width: children.iter().map(|child| child.1.width).max().unwrap_or(0), ..Picture::default() };
    let (mut edges, middle) = (edges.into_iter(), picture.width / 2);
    for (_, part) in children {
        let (x, y) = (middle - part.width / 2, picture.height);
        picture.height += part.height;
        picture.include(part, x, y);
        if let Some(edge) = edges.next() {
            let points = vec![(middle, picture.height), (middle, picture.height + GAP)];
            picture.wires.push(Wire { edge, is_implied: false, label_at: points[0], points });
            picture.height += GAP;
        }
    }
    picture
}
