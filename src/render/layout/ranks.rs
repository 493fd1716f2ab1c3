//! Lays a region out in ranks, with `dagre`, so that the arms of a branch stand side by side.

use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};
use rustc_hash::FxHashMap;
use unicode_width::UnicodeWidthStr;

use super::picture::{COLUMN, GAP, Picture, Wire, cropped};
use crate::plan::NodeId;
use crate::render::view::Edge;

/// The most edges that pass one rank without an end in it. `dagre` pays for each of them at each rank.
pub(super) fn most_passing(children: &[(NodeId, Picture)], edges: &[Edge]) -> usize {
    let place: FxHashMap<NodeId, usize> = children.iter().map(|child| child.0).zip(0..).collect();
    let mut ends: Vec<_> = edges.iter().map(|edge| (place[&edge.from], place[&edge.to])).collect();
    ends.sort_unstable();
    let mut rank = vec![0; children.len()];
    for &(from, to) in ends.iter().filter(|(from, to)| from < to) {
        rank[to] = rank[to].max(rank[from] + 1);
    }
    let mut passing = vec![0; children.len()];
    for (from, to) in ends {
        let (upper, lower) = (rank[from].min(rank[to]), rank[from].max(rank[to]));
        for count in passing[..lower].iter_mut().skip(upper + 1) {
            *count += 1;
        }
    }
    passing.into_iter().max().unwrap_or(0)
}

pub(super) fn arrange(children: Vec<(NodeId, Picture)>, edges: Vec<Edge>) -> Picture {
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
    cropped(picture)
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
