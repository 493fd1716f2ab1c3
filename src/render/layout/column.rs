//! Lays a region out in one column. An edge that skips boxes runs down its left, and one that goes back up its right.

use rustc_hash::FxHashMap;
use unicode_width::UnicodeWidthStr;

use super::picture::{COLUMN, GAP, Picture, ROW, Wire, cropped};
use crate::plan::NodeId;
use crate::render::view::Edge;

/// Between edges that run side by side.
const LANE: i32 = 8;

/// An edge, with the places of its ends in the column.
struct Link {
    edge: Edge,
    from: usize,
    to: usize,
    /// Its distance from the column in lanes; 0 if it goes straight down to the next box.
    lane: i32,
}

/// Longer edges go round shorter ones, so those of nested loops do not cross.
fn links(children: &[(NodeId, Picture)], edges: Vec<Edge>) -> Vec<Link> {
    let place: FxHashMap<NodeId, usize> = children.iter().map(|child| child.0).zip(0..).collect();
    let link = |edge: Edge| Link { from: place[&edge.from], to: place[&edge.to], edge, lane: 0 };
    let mut links: Vec<_> = edges.into_iter().map(link).collect();
    links.sort_by_key(|link| link.from.abs_diff(link.to));
    let (mut left, mut right) = (vec![0; children.len()], vec![0; children.len()]);
    let mut has_straight_edge = vec![false; children.len()];
    for link in &mut links {
        if link.to == link.from + 1 && !has_straight_edge[link.from] {
            has_straight_edge[link.from] = true;
            continue;
        }
        let taken = if link.to > link.from { &mut left[link.from..=link.to] } else { &mut right[link.to..=link.from] };
        link.lane = taken.iter().max().unwrap_or(&0) + 1;
        taken.fill(link.lane);
    }
    links
}

pub(super) fn arrange(children: Vec<(NodeId, Picture)>, edges: Vec<Edge>) -> Picture {
    if children.is_empty() {
        return Picture::default();
    }
    let links = links(&children, edges);
    // An edge turns towards its lane in a row of its own under its box, where its label is.
    let mut turns = vec![0; children.len()];
    links.iter().filter(|link| link.lane > 0).for_each(|link| turns[link.from] += 1);
    let width = children.iter().map(|child| child.1.width).max().unwrap_or(0);
    let (mut picture, mut boxes, middle, mut top) = (Picture::default(), Vec::new(), width / 2, 0);
    for ((_, part), turns) in children.into_iter().zip(&turns) {
        let (left, bottom) = (middle - part.width / 2, top + part.height);
        boxes.push(Sides { left, right: left + part.width, top, bottom });
        picture.include(part, left, top);
        top = bottom + turns * ROW + GAP;
    }
    let mut turned = vec![0; boxes.len()];
    for link in links {
        let (from, to) = (&boxes[link.from], &boxes[link.to]);
        let beside = LANE + 4 + link.edge.label.width() as i32 * COLUMN / 2;
        let (points, label_at) = if link.lane == 0 {
            (vec![(middle, from.bottom), (middle, to.top)], (middle + beside - LANE, to.top - GAP / 2))
        } else {
            turned[link.from] += 1;
            let (turn, entry) = (from.bottom + turned[link.from] * ROW, to.top + 12);
            let (start, lane, end, label) = if link.to > link.from {
                (middle - LANE, -(link.lane + 1) * LANE, to.left, middle - beside)
            } else {
                (middle + LANE, width + (link.lane + 1) * LANE, to.right, middle + beside)
            };
            let points = vec![(start, from.bottom), (start, turn), (lane, turn), (lane, entry), (end, entry)];
            (points, (label, turn - ROW / 2))
        };
        picture.wires.push(Wire { edge: link.edge, is_implied: false, points, label_at });
    }
    cropped(picture)
}

struct Sides {
    left: i32,
    right: i32,
    top: i32,
    bottom: i32,
}
