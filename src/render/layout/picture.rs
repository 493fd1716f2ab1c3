//! Boxes and edges at their places.

use unicode_width::UnicodeWidthStr;

use crate::plan::{NodeId, RecipeId};
use crate::render::view::{Edge, Role};

/// Text is drawn at exactly this width for each column, whatever the font, so that it cannot be clipped.
pub(in crate::render) const COLUMN: i32 = 7;
pub(in crate::render) const ROW: i32 = 16;
pub(in crate::render) const PADDING: i32 = 8;
/// Between a box and the one below it.
pub(super) const GAP: i32 = 28;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::render) enum RowKind {
    Title,
    Plain,
    /// A line that the fault at this index is in.
    Faulty(usize),
    /// That fault's message.
    Message(usize),
}

pub(in crate::render) struct Row {
    pub kind: RowKind,
    pub recipe: Option<RecipeId>,
    pub pieces: Vec<(String, Role)>,
    pub columns: i32,
}

pub(in crate::render) struct Shape {
    /// `None` for the plan's name and declarations.
    pub node: Option<NodeId>,
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
    pub rows: Vec<Row>,
}

pub(in crate::render) struct Wire {
    pub edge: Edge,
    pub is_implied: bool,
    pub points: Vec<(i32, i32)>,
    /// The middle of its label.
    pub label_at: (i32, i32),
}

/// Outer shapes come before those in them.
#[derive(Default)]
pub(in crate::render) struct Picture {
    pub width: i32,
    pub height: i32,
    pub shapes: Vec<Shape>,
    pub wires: Vec<Wire>,
}

impl Picture {
    pub(super) fn of(shape: Shape) -> Picture {
        Picture { width: shape.width, height: shape.height, shapes: vec![shape], wires: Vec::new() }
    }

    pub(super) fn include(&mut self, mut part: Picture, x: i32, y: i32) {
        part.shapes.iter_mut().for_each(|shape| (shape.x, shape.y) = (shape.x + x, shape.y + y));
        let points = part.wires.iter_mut().flat_map(|wire| wire.points.iter_mut().chain([&mut wire.label_at]));
        points.for_each(|point| *point = (point.0 + x, point.1 + y));
        self.shapes.append(&mut part.shapes);
        self.wires.append(&mut part.wires);
    }
}

/// Moves everything to start at the origin, and sets the size.
pub(super) fn cropped(picture: Picture) -> Picture {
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
