//! One self-contained HTML page for a whole log. Plans are laid out here; the page's script draws the one in view.

mod review;

use std::borrow::Cow;

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use self::review::Item;
pub(crate) use self::review::{Chain, Gap, LoopReport, Review, Role};
use super::Entry;
use super::layout::{self, COLUMN, PADDING, Picture, ROW, RowKind};
use super::svg::{ARROW, STYLE, row_classes, shape_class};
use super::view::{self, View, printable};
use crate::plan::{NodeId, NodeKind, Plan, RecipeId, slot};
use crate::text::{Change, Diff, Site, blame};

const SCRIPT: &str = concat!(
    include_str!("model.js"),
    include_str!("viewport.js"),
    include_str!("graph.js"),
    include_str!("panes.js"),
    include_str!("page.js")
);

/// Most lines recur from pass to pass, so each text is stored once and named by its index.
#[derive(Default)]
struct Strings(IndexSet<String>);

impl Strings {
    fn index(&mut self, text: &str) -> usize {
        self.0.get_index_of(text).unwrap_or_else(|| self.0.insert_full(text.to_owned()).0)
    }
}

/// What is lit in a loop's first wrong plan.
#[derive(Clone, Copy, PartialEq)]
enum Guilt<'r> {
    /// The recipe with this text.
    Recipe(&'r str),
    /// No one recipe made the difference.
    Results,
}

impl<'r> Guilt<'r> {
    fn of(report: &'r LoopReport) -> Self {
        report.guilty_recipe.as_deref().map_or(Guilt::Results, |text| Guilt::Recipe(without_location(text)))
    }
}

fn without_location(recipe: &str) -> &str {
    &recipe[..crate::text::location_start(recipe)]
}

/// The recipes after the loop that its results go through, and those of the loop that they take.
fn result_recipes(plan: &Plan) -> FxHashSet<RecipeId> {
    let skeleton = plan.skeleton();
    let is_in_loop = |block: NodeId| {
        plan[block].parent().is_some() || skeleton.header == Some(block) || skeleton.latch == Some(block)
    };
    let is_exit = |&node: &NodeId| {
        plan[node].kind() == NodeKind::IrBlock
            && !skeleton.scalar_preheader.is_some_and(|it| plan[it].successors().contains(&node))
    };
    let mut work: Vec<_> = plan.nodes().filter(is_exit).flat_map(|exit| plan.phis(exit)).collect();
    let mut all = FxHashSet::default();
    while let Some(recipe) = work.pop() {
        let definers = plan[recipe].operands().filter_map(|value| plan.defining_recipe(value));
        work.extend(definers.filter(|&definer| all.insert(definer) && !is_in_loop(plan[definer].block())));
    }
    all
}

pub(crate) fn page(title: &str, review: &Review) -> String {
    let (mut strings, chains) = (Strings::default(), review.items());
    let places: FxHashMap<usize, [usize; 2]> = chains
        .iter()
        .enumerate()
        .flat_map(|(chain, (_, items))| items.iter().enumerate().map(move |(step, item)| (item.line(), [chain, step])))
        .collect();
    let guilty: FxHashMap<_, _> = review
        .reports
        .iter()
        .filter(|report| report.verdict == "different")
        .filter_map(|report| Some((report.guilty_line?, Guilt::of(report))))
        .collect();
    let mut loops: Vec<_> = chains.iter().map(|(_, items)| chain(review, items, &guilty, &mut strings)).collect();
    let about = |position: usize| review.chains.get(chains[position].0);
    for (position, fields) in loops.iter_mut().enumerate() {
        fields["group"] = about(position).map_or(position, |it| it.group).into();
        fields["role"] = json!(about(position).map_or(Role::Main, |it| it.role));
    }
    let mut reports = Vec::new();
    for (number, report) in review.reports.iter().enumerate() {
        let own = || report.plan_lines.iter().filter_map(|line| places.get(line));
        own().for_each(|&[chain, _]| loops[chain]["report"] = number.into());
        let mut fields = json!(report);
        fields["guilty"] = json!(report.guilty_line.and_then(|line| places.get(&line)));
        fields["hasRecipe"] = report.guilty_recipe.is_some().into();
        fields["last"] = json!(
            own().rfind(|&&[chain, _]| about(chain).is_none_or(|it| it.role == Role::Main)).or(own().next_back())
        );
        fields["end"] = json!(own().next_back());
        reports.push(fields);
    }
    let strings = Vec::from_iter(strings.0);
    let mut data = json!({"column": COLUMN, "row": ROW, "padding": PADDING, "reports": reports, "strings": strings});
    (data["isAudit"], data["hasLines"]) = (review.is_audit.into(), (!review.is_unsaved).into());
    data["uncheckedUnits"] = json!(review.unchecked_units);
    // `json!` copies what it is given, so the large parts are moved in, here and below.
    data["loops"] = loops.into();
    // With no `<` in it, the data cannot end its script element or start a comment.
    let data = data.to_string().replace('<', "\\u003c");
    let (title, style) = (html_escape::encode_text(title), format!("{STYLE}{}", include_str!("page.css")));
    format!(include_str!("page.html"), title = title, style = style, arrow = ARROW, data = data, script = SCRIPT)
}

fn short(pass: &str) -> String {
    printable(&pass.replace("VPlanTransforms::", ""))
}

fn chain(review: &Review, items: &[Item], guilty: &FxHashMap<usize, Guilt>, strings: &mut Strings) -> Value {
    // The first plan may be a copy of one in another chain.
    let original = if let Item::Plan(first) = items[0] { first.parent.map(|it| &review.entries[it]) } else { None };
    let (mut steps, mut last_plan) = (Vec::new(), original);
    for (index, item) in items.iter().enumerate() {
        let (banner, before) = (item.banner(), index.checked_sub(1).map(|it| items[it]).or(original.map(Item::Plan)));
        let (pass, cause) = blame(banner, before.map(|it| it.banner()), true);
        let mut fields = match *item {
            Item::Plan(entry) => step(entry, last_plan.replace(entry), guilty.get(&entry.line).copied(), strings),
            Item::Gap(gap) => json!({"gap": {"error": gap.is_error, "what": gap.what, "why": gap.why}}),
        };
        // A plan that is printed before a pass shows the work of the one that the plan before it names.
        fields["pass"] = short(&pass.unwrap_or_else(|| banner.when())).into();
        fields["printed"] = short(&banner.when()).into();
        fields["line"] = item.line().into();
        fields["isFirst"] = before.is_none().into();
        fields["isAfterGap"] = matches!(before, Some(Item::Gap(_))).into();
        fields["cause"] = json!(before.and(banner.pass.as_ref()).map(|_| short(&cause)));
        steps.push(fields);
    }
    let entries = || items.iter().filter_map(|item| if let Item::Plan(entry) = *item { Some(entry) } else { None });
    let name = items[0].banner().function.as_deref().or(last_plan.map(|entry| entry.plan.name())).unwrap_or("plan");
    let header = entries().find_map(|entry| entry.loop_name.as_ref()).filter(|header| !header.is_empty());
    let vfs = entries().map(|entry| entry.plan.vfs()).rfind(|vfs| !vfs.is_empty()).unwrap_or_default();
    let mut fields = json!({
        "name": printable(&header.map_or_else(|| name.to_owned(), |header| format!("{name}, %{header}"))),
        "vf": Vec::from_iter(vfs.iter().map(ToString::to_string)).join(", "),
        "stop": last_plan.and_then(|entry| entry.stop.as_ref()),
    });
    fields["steps"] = steps.into();
    fields
}

/// The class of the band behind each recipe that the pass has changed, or that is to blame.
fn bands(view: &View, diff: &Diff, guilty: Option<Guilt>) -> FxHashMap<RecipeId, &'static str> {
    let band = |change| match change {
        Change::Added => Some("changed"),
        Change::MovedTo => Some("moved"),
        _ => None,
    };
    let changed: FxHashMap<_, _> =
        diff.lines().iter().filter_map(|line| Some((line.index, band(line.change)?))).collect();
    let text = &view.printed.text;
    let results = if guilty == Some(Guilt::Results) { result_recipes(view.plan) } else { FxHashSet::default() };
    let breaks: Vec<_> = text.match_indices('\n').map(|(at, _)| at as u32).collect();
    let line_at = |offset: u32| breaks.partition_point(|&at| at < offset);
    let of_recipe = |&(site, span): &(Site, crate::diagnostic::Span)| {
        let Site::Recipe(recipe) = site else { return None };
        if results.contains(&recipe)
            || guilty.is_some_and(|it| text[span.range()].lines().next().map(Guilt::Recipe) == Some(it))
        {
            return Some((recipe, "guilty"));
        }
        Some((recipe, *(line_at(span.start)..=line_at(span.end)).find_map(|line| changed.get(&line))?))
    };
    view.printed.sites.iter().filter_map(of_recipe).collect()
}

/// The loop's region, or its blocks once that is dissolved.
fn loop_nodes(view: &View) -> Vec<u32> {
    let (plan, skeleton) = (view.plan, view.plan.skeleton());
    if let Some(region) = skeleton.region {
        return vec![slot(region)];
    }
    let (mut nodes, mut work) = (IndexSet::<NodeId>::from_iter(skeleton.header), Vec::from_iter(skeleton.latch));
    while let Some(node) = work.pop() {
        if nodes.insert(node) && plan[node].kind() != NodeKind::IrBlock {
            work.extend(plan[node].predecessors());
        }
    }
    nodes.into_iter().map(slot).collect()
}

/// A recipe's place in the source is often most of its line.
fn without_locations(plan: &Plan) -> Cow<'_, Plan> {
    let mut short = Cow::Borrowed(plan);
    for (id, recipe) in &plan.recipes {
        let kept = without_location(&recipe.text).len();
        if kept < recipe.text.len() && !recipe.text[kept..].contains(char::is_control) {
            short.to_mut().recipes[id].text.truncate(kept);
        }
    }
    short
}

fn step(entry: &Entry, before: Option<&Entry>, guilty: Option<Guilt>, strings: &mut Strings) -> Value {
    let [plan, earlier] = [entry, before.unwrap_or(entry)].map(|it| without_locations(&it.plan));
    let (view, diff) = (View::new(&plan), Diff::new(&earlier, &plan));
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
    let mut fields = json!({
        "changes": changes, "notes": Vec::from_iter(entry.notes.iter().chain(&too_large)), "faults": Vec::from_iter(faults),
        "marks": marks, "lines": lines, "loop": loop_nodes(&view),
    });
    fields["picture"] = picture_data(&view, &picture.unwrap_or_default(), &bands(&view, &diff, guilty), strings);
    fields
}

/// Arrays rather than objects, to keep the page small. `model.js` names their fields.
fn picture_data(view: &View, picture: &Picture, bands: &FxHashMap<RecipeId, &str>, strings: &mut Strings) -> Value {
    let (plan, id) = (view.plan, |node: Option<NodeId>| node.map_or(0, slot));
    let shapes: Vec<_> = picture
        .shapes
        .iter()
        .map(|shape| {
            let rows = shape.rows.iter().map(|row| {
                let pieces = row.pieces.iter().map(|(text, role)| match *role {
                    view::Role::Text => json!(strings.index(text)),
                    view::Role::Definition(value) => json!([strings.index(text), slot(value), -1]),
                    view::Role::Use(value, from) => {
                        json!([strings.index(text), slot(value), id(from.map(|from| from.block))])
                    }
                });
                let (pieces, (class, band)) = (Vec::from_iter(pieces), row_classes(view, row.kind));
                match row.kind {
                    RowKind::Plain => match row.recipe.and_then(|recipe| bands.get(&recipe)) {
                        Some(band) => json!([row.columns, pieces, class, band]),
                        None => json!([row.columns, pieces]),
                    },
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
    let mut fields = json!({"width": picture.width, "height": picture.height});
    fields["shapes"] = shapes.into();
    fields["wires"] = wires.collect();
    fields
}
