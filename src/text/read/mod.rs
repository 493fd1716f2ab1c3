//! Reads one plan from its lines. This file has the outline: declarations, regions, blocks and successors.

mod details;
mod dialect;
mod edges;
mod forms;
mod labels;
mod recipe;
mod scan;
mod scev;
mod unnamed;
mod values;

#[cfg(feature = "cli")]
pub(crate) use self::recipe::location_start;

use std::borrow::Cow;
use std::sync::Arc;

pub(super) use self::scan::{Line, without_comment};
pub(super) use self::unnamed::is_unnamed;

use self::dialect::Evidence;
use self::recipe::Draft;
use self::scan::{next_value, split_names};
use self::values::Values;
use crate::diagnostic::{ReadError, Source, Span};
use crate::plan::{
    Declaration, Definition, Kind, NodeId, NodeKind, Plan, Recipe, RecipeId, RegionRole, RegionValue, Symbol, Traits,
};

/// How deep regions may nest. Walks out of a region take time in proportion to its depth.
pub(crate) const MAX_REGION_DEPTH: usize = 256;

/// Why lines give no plan.
#[derive(Debug)]
pub(super) enum Failure {
    Unreadable(ReadError),
    /// The text is incomplete or ambiguous.
    Skipped(String),
}

/// A plan, and what a lit test's patterns hid of it.
pub(super) struct Read {
    pub plan: Plan,
    pub doubt: Option<String>,
}

struct Reader<'a> {
    source: &'a Arc<Source>,
    is_lit: bool,
    plan: Plan,
    values: Values<'a>,
    regions: Vec<NodeId>,
    /// The block or region whose successors are still to come.
    open: Option<NodeId>,
    is_closed: bool,
    draft: Option<Draft<'a>>,
    /// Each edge's source and its target's name.
    edges: Vec<(NodeId, Cow<'a, str>)>,
    labels: Vec<(RecipeId, Vec<Cow<'a, str>>)>,
    live_outs: Vec<Draft<'a>>,
    evidence: Evidence,
}

/// `lines` are those after the `VPlan '...' {`, which is at `heading`. Lines after the closing brace are ignored.
pub(super) fn read<'a>(
    source: &'a Arc<Source>,
    name: &str,
    heading: Span,
    lines: &[Line<'a>],
    is_lit: bool,
) -> Result<Read, Failure> {
    let mut reader = Reader::new(source, name, lines.len(), is_lit);
    match reader.lines(lines, |reader| reader.is_closed) {
        Ok(()) => reader.finish(heading),
        Err(failure) => reader.salvage(lines, failure),
    }
}

/// A loop region that LLVM has printed without the plan around it.
pub(super) fn read_region<'a>(source: &'a Arc<Source>, lines: &[Line<'a>], is_lit: bool) -> Result<Read, Failure> {
    let mut reader = Reader::new(source, "", lines.len(), is_lit);
    reader.values.has_gap = true;
    let preheader = reader.node(lines[0], "vector.ph", NodeKind::Block)?;
    if let Err(failure) = reader.lines(lines, |reader| reader.regions.is_empty()) {
        return reader.salvage(lines, failure);
    }
    let region = reader.open.take();
    region.into_iter().for_each(|region| reader.plan.connect(preheader, region));
    let read = reader.finish(lines[0].whole())?;
    Ok(Read { doubt: Some("only the plan's loop region is printed, so it is not wholly checked".into()), ..read })
}

impl<'a> Reader<'a> {
    fn new(source: &'a Arc<Source>, name: &str, lines: usize, is_lit: bool) -> Self {
        let mut plan = Plan::without_entry(name);
        plan.recipes.reserve(lines * 2 / 3);
        plan.values.reserve(lines * 2 / 3);
        plan.nodes.reserve(lines / 4);
        Reader {
            source,
            is_lit,
            plan,
            values: Values::new(is_lit, lines),
            regions: Vec::new(),
            open: None,
            is_closed: false,
            draft: None,
            edges: Vec::with_capacity(lines / 3),
            labels: Vec::new(),
            live_outs: Vec::new(),
            evidence: Evidence::default(),
        }
    }

    fn lines(&mut self, lines: &[Line<'a>], is_done: impl Fn(&Self) -> bool) -> Result<(), Failure> {
        for &line in lines.iter().filter(|line| !line.text.is_empty()) {
            self.is_closed = self.line(line)?;
            if is_done(self) {
                return Ok(());
            }
        }
        self.end_recipe();
        Err(Failure::Skipped("the plan is incomplete: its text stops before the closing `}`".into()))
    }

    /// No missing line could mend a use that stands before its definition in one block. If the text has such, they
    /// alone are read again, as a plan of one block.
    fn salvage(mut self, lines: &[Line<'a>], failure: Failure) -> Result<Read, Failure> {
        let Failure::Skipped(why) = &failure else { return Err(failure) };
        self.values.resolve(&mut self.plan);
        let mut starts = std::collections::BTreeSet::new();
        // An unknown recipe may be a new kind of phi.
        let may_be_phi = |recipe: &Recipe| recipe.kind.is_phi() || recipe.traits.contains(Traits::PHI_LIKE);
        for user in self.plan.recipes.values().filter(|it| !may_be_phi(it) && !it.kind.is_branch()) {
            let is_later = |it: &&Recipe| it.block == user.block && it.span.start > user.span.start && !may_be_phi(it);
            for definer in user.operands().filter_map(|value| self.plan.definer(value)).filter(is_later) {
                starts.extend([user.span.start as usize, definer.span.start as usize]);
            }
        }
        let is_faulty = |line: &&Line| starts.range(line.offset..=line.offset + line.text.len()).next().is_some();
        let faulty: Vec<_> = lines.iter().filter(is_faulty).map(|&line| Line { after_gap: false, ..line }).collect();
        let Some(&first) = faulty.first() else { return Err(failure) };
        let mut reader = Reader::new(self.source, "", faulty.len(), self.is_lit);
        reader.values.has_gap = true;
        reader.open = Some(reader.node(first, "excerpt", NodeKind::Block)?);
        _ = reader.lines(&faulty, |_| false);
        Ok(Read { doubt: Some(why.clone()), ..reader.finish(first.whole())? })
    }

    /// In a lit test, what cannot be read may be a pattern that stands for something that could.
    fn unreadable(&self, span: Span, message: &str) -> Failure {
        let error = self.source.error(span, message);
        match self.is_lit {
            true => Failure::Skipped(format!(
                "the CHECK lines do not spell out the whole plan: line {}: {message}",
                error.line
            )),
            false => Failure::Unreadable(error),
        }
    }

    /// Takes one line, and tells whether it closed the plan.
    fn line(&mut self, line: Line<'a>) -> Result<bool, Failure> {
        let text = line.text;
        if line.after_gap && self.open.is_some() {
            return Err(self.unreadable(line.whole(), "lines may be left out before this one"));
        }
        self.values.has_gap |= line.after_gap;
        if let Some(draft) = &mut self.draft {
            if draft.continue_with(line).map_err(|(span, message)| self.unreadable(span, message))? {
                return Ok(false);
            }
            self.end_recipe();
        }
        let kinds = [("<x1>", NodeKind::Loop), ("<xVFxUF>", NodeKind::Replicator)];
        let region = || kinds.into_iter().find_map(|(mark, kind)| Some((kind, text.strip_prefix(mark)?)));
        if text == "No successors" || text.starts_with("Successor(s):") {
            self.successors(line)?;
        } else if text == "}" {
            self.expect_closed(line)?;
            self.open = self.regions.pop();
            return Ok(self.open.is_none());
        } else if let Some((kind, rest)) = region() {
            let name = rest.strip_suffix('{').and_then(|rest| rest.trim_ascii_end().strip_suffix(':'));
            let name = name.ok_or_else(|| self.unreadable(line.whole(), "expected `: {` after the region's name"))?;
            if self.regions.len() == MAX_REGION_DEPTH {
                return Err(Failure::Unreadable(
                    self.source.error(line.whole(), format!("regions may nest at most {MAX_REGION_DEPTH} deep")),
                ));
            }
            let region = self.node(line, name.trim_ascii(), kind)?;
            self.regions.push(region);
        } else if let Some(name) = text.strip_suffix(':').filter(|name| !name.contains(" = ") || name.starts_with('"'))
        {
            let kind = if name.starts_with("ir-bb<") { NodeKind::IrBlock } else { NodeKind::Block };
            self.open = Some(self.node(line, name, kind)?);
        } else if self.open.is_some_and(|open| !self.plan[open].is_region()) || text.starts_with("Live-out ") {
            self.draft = Some(Draft::read(line).map_err(|(span, message)| self.unreadable(span, message))?);
        } else {
            self.declaration(line)?;
        }
        Ok(false)
    }

    fn expect_closed(&self, line: Line) -> Result<(), Failure> {
        match self.open {
            Some(_) => {
                Err(self.unreadable(line.whole(), "expected `Successor(s):` or `No successors` before this line"))
            }
            None => Ok(()),
        }
    }

    fn node(&mut self, line: Line, name: &str, kind: NodeKind) -> Result<NodeId, Failure> {
        self.expect_closed(line)?;
        let parent = self.regions.last().copied();
        let name = self.values.node_name(name);
        let node = self.plan.new_node(&name, kind, parent);
        self.plan.nodes[node].span = line.whole();
        match parent {
            Some(parent) => _ = self.plan.nodes[parent].entry.get_or_insert(node),
            None if self.plan.nodes.len() == 1 => self.plan.entry = node,
            None => {}
        }
        Ok(node)
    }

    fn successors(&mut self, line: Line<'a>) -> Result<(), Failure> {
        let node = self
            .open
            .take()
            .ok_or_else(|| self.unreadable(line.whole(), "these successors follow no block or region"))?;
        self.plan.nodes[node].successors_span = line.whole();
        let list = line.text.strip_prefix("Successor(s):");
        self.edges.extend(list.into_iter().flat_map(split_names).map(|name| (node, self.values.node_name(name))));
        // The exiting node is the last that has no successors. If all have some, the verifier says so of the last.
        if let Some(parent) = self.plan[node].parent {
            let has_successors = |node: NodeId| !self.source.slice(self.plan[node].successors_span).starts_with("No");
            if list.is_none() || self.plan[parent].exiting.is_none_or(has_successors) {
                self.plan.nodes[parent].exiting = Some(node);
            }
        }
        Ok(())
    }

    /// `Live-in v = what` before the blocks, or `v = what` there or at the start of a region.
    fn declaration(&mut self, line: Line<'a>) -> Result<(), Failure> {
        self.expect_closed(line)?;
        let is_live_in = line.text.starts_with("Live-in ");
        let region = self.regions.last().copied();
        let in_place = region.map_or(self.plan.nodes.is_empty(), |region| self.plan[region].entry.is_none());
        let value =
            next_value(line.text, 0).ok().flatten().filter(|value| in_place && (is_live_in || value.start == 0));
        let what = value.as_ref().and_then(|value| line.text[value.end..].trim_ascii_start().strip_prefix('='));
        let (Some(value), Some(what)) = (value, what.map(str::trim_ascii)) else {
            return Err(self.unreadable(line.whole(), "expected a block's name, a region or `}`"));
        };
        let mention = (line.text[value.clone()].into(), line.span(value));
        if let Some(region) = region {
            let value = self.values.define(&mut self.plan, mention, Definition::Region(region));
            let role = match what.split(' ').next() {
                Some("CANONICAL-IV") => RegionRole::CanonicalIv,
                Some("HEADER-MASK") => RegionRole::HeaderMask,
                _ => RegionRole::Unknown,
            };
            self.plan.nodes[region].values.push(RegionValue { value, role, text: what.into() });
            self.evidence.see_region_value();
            return Ok(());
        }
        const MOST_DECLARATIONS: usize = 64;
        if self.plan.declarations.len() == MOST_DECLARATIONS {
            return Err(self.unreadable(line.whole(), "a plan may have at most 64 `Live-in` lines"));
        }
        let symbol = Symbol::SPELLINGS.iter().find(|row| row.1 == what).map(|row| row.0);
        let declaration = Declaration { symbol, text: what.into(), value: Default::default(), span: mention.1 };
        self.values.declare(&mut self.plan, mention, declaration, is_live_in);
        Ok(())
    }

    fn end_recipe(&mut self) {
        match (self.draft.take(), self.open) {
            (Some(draft), Some(block)) => self.add_recipe(draft, block, None),
            (draft, _) => self.live_outs.extend(draft),
        }
    }

    fn add_recipe(&mut self, mut draft: Draft<'a>, block: NodeId, next: Option<RecipeId>) {
        if self.is_lit {
            self.values.note_patterns(&mut draft);
        }
        self.evidence.see(&draft, block == self.plan.entry);
        let recipe = self.plan.insert_unchecked(block, next, draft.recipe);
        self.plan.recipes[recipe].span = draft.span;
        for (index, result) in draft.results.into_iter().enumerate() {
            let value = self.values.define(&mut self.plan, result, Definition::Recipe(recipe));
            if let Some(ty) = draft.types.get(index).cloned().flatten() {
                self.plan.set_type(value, ty);
            }
            self.plan.recipes[recipe].results.push(value);
        }
        draft.operands.into_iter().for_each(|operand| self.values.mention(recipe, operand));
        if !draft.labels.is_empty() {
            self.labels.push((recipe, draft.labels.into_iter().map(|name| self.values.node_name(name)).collect()));
        }
    }

    /// LLVM 19 lists live-outs after the blocks. Each is read at the end of the middle block, or of the scalar
    /// preheader if that defines it.
    fn place_live_outs(&mut self) {
        if self.live_outs.is_empty() {
            return;
        }
        let middle = self.plan.vector_loop().and_then(|region| self.plan[region].successors.first().copied());
        // Once the region is dissolved, only the name tells.
        let named = || self.plan.nodes().find(|&node| self.plan[node].name() == "middle.block");
        let middle = self.plan.entry_block(middle.or_else(named).unwrap_or(self.plan.entry));
        for draft in std::mem::take(&mut self.live_outs) {
            let definer =
                draft.operands.first().and_then(|operand| self.plan.definer(self.values.defined(&operand.0)?));
            let block = definer.filter(|definer| definer.kind == Kind::ResumePhi).map_or(middle, |phi| phi.block);
            self.add_recipe(draft, block, self.plan.branch(block));
        }
    }

    fn finish(mut self, heading: Span) -> Result<Read, Failure> {
        if self.plan.nodes.is_empty() {
            return Err(self.unreadable(heading, "this plan has no blocks"));
        }
        edges::connect(&mut self.plan, &self.edges, &self.labels).map_err(|problem| match problem {
            edges::Problem::Missing(span, message) => self.unreadable(span, &message),
            edges::Problem::Ambiguous => Failure::Skipped(
                "its unnamed blocks leave its graph ambiguous; compile with `-fno-discard-value-names`, or run `opt -passes=instnamer` first".into(),
            ),
        })?;
        self.place_live_outs();
        let doubt = self.values.resolve(&mut self.plan);
        labels::resolve(&mut self.plan, self.labels, self.evidence.omits_labels());
        self.evidence.settle(&mut self.plan);
        (self.plan.source, self.plan.graph_as_read) = (Some(self.source.clone()), true);
        let doubt = doubt
            .map(|(span, what)| format!("line {}: {what}, so the plan is not wholly checked", self.source.line(span)));
        Ok(Read { plan: self.plan, doubt })
    }
}
