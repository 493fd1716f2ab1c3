//! Prints a plan in LLVM 22's syntax, and remembers where each part went.

use std::fmt::{self, Write};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Names;
use super::print_recipe::standard_text;
use crate::diagnostic::{Source, Span};
use crate::plan::{
    Definition, Kind, LABEL_MARK, Label, NodeId, NodeKind, OPERAND_MARK, Plan, RESULT_MARK, RecipeId, RegionValue,
    ValueId,
};

/// A part of a plan that a fault can be shown at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Site {
    Node(NodeId),
    Successors(NodeId),
    Recipe(RecipeId),
    Operand(RecipeId, usize),
    Definition(ValueId),
    Declaration(usize),
}

impl Site {
    /// Where the text that `plan` was read from has this part.
    pub fn span_as_read(self, plan: &Plan) -> Span {
        match self {
            Site::Node(node) => plan[node].span,
            Site::Successors(node) => plan[node].successors_span,
            Site::Recipe(recipe) => plan[recipe].span,
            Site::Operand(recipe, index) => plan[recipe].operands[index].span,
            Site::Definition(value) => plan[value].span,
            Site::Declaration(index) => plan.declarations[index].span,
        }
    }
}

/// A plan's text, and its parts in the order in which each ends.
pub(crate) struct Printed {
    pub text: String,
    pub sites: Vec<(Site, Span)>,
}

impl Printed {
    pub fn new(plan: &Plan, names: &Names) -> Printed {
        let mut printer =
            Printer { plan, names, printed: Printed { text: String::new(), sites: Vec::new() }, depth: 0 };
        printer.plan();
        printer.printed
    }

    pub fn into_source(self) -> (Arc<Source>, FxHashMap<Site, Span>) {
        (Source::new(self.text, 1), self.sites.into_iter().collect())
    }
}

struct Printer<'a> {
    plan: &'a Plan,
    names: &'a Names<'a>,
    printed: Printed,
    depth: usize,
}

impl Printer<'_> {
    fn put(&mut self, text: &str) {
        self.printed.text.push_str(text);
    }

    fn site(&mut self, site: Site, write: impl FnOnce(&mut Self)) {
        let start = self.printed.text.len();
        write(self);
        self.printed.sites.push((site, Span::new(start, self.printed.text.len())));
    }

    fn value(&mut self, site: Site, value: ValueId) {
        self.site(site, |printer| printer.put(printer.names.value(value)));
    }

    fn new_line(&mut self, extra_depth: usize) {
        // Past this depth the indentation stops growing, or the text would grow with the square of the nesting.
        const DEEPEST_INDENT: usize = 64;
        self.put("\n");
        (0..(self.depth + extra_depth).min(DEEPEST_INDENT)).for_each(|_| self.put("  "));
    }

    fn plan(&mut self) {
        let plan = self.plan;
        _ = write!(self.printed.text, "VPlan '{}' {{", plan.name);
        for (index, declaration) in plan.declarations.iter().enumerate() {
            // `Live-in vp<..>` defines the name, which only the first may.
            let is_repeated = plan[declaration.value].ir_text().is_none()
                && plan.declarations[..index].iter().any(|it| it.value == declaration.value);
            self.put(if plan[declaration.value].definition == Definition::LiveIn && !is_repeated {
                "\nLive-in "
            } else {
                "\n"
            });
            self.value(Site::Declaration(index), declaration.value);
            _ = write!(self.printed.text, " = {}", declaration.text);
        }
        let mut open: Vec<NodeId> = Vec::new();
        let mut live_outs = Vec::new();
        for &node in &self.names.order {
            while let Some(region) = open.pop_if(|region| Some(*region) != plan[node].parent) {
                self.close_region(region);
            }
            if !plan[node]
                .parent
                .is_some_and(|parent| plan[parent].entry == Some(node) && plan[parent].values.is_empty())
            {
                self.put("\n");
            }
            self.new_line(0);
            if plan[node].is_region() {
                self.open_region(node);
                open.push(node);
            } else {
                self.block(node, &mut live_outs);
            }
        }
        open.into_iter().rev().for_each(|region| self.close_region(region));
        live_outs.sort_by_key(|&recipe| plan[recipe].span.start);
        for (index, recipe) in live_outs.into_iter().enumerate() {
            self.put(if index == 0 { "\n\n" } else { "\n" });
            self.recipe(recipe);
        }
        self.put("\n}\n");
    }

    fn open_region(&mut self, region: NodeId) {
        self.site(Site::Node(region), |printer| {
            printer.put(if printer.plan[region].kind == NodeKind::Loop { "<x1> " } else { "<xVFxUF> " });
            printer.put(printer.names.node(region));
        });
        self.put(": {");
        for RegionValue { value, text, .. } in &self.plan[region].values {
            self.new_line(0);
            self.value(Site::Definition(*value), *value);
            _ = write!(self.printed.text, " = {text}");
        }
        self.depth += 1;
    }

    fn close_region(&mut self, region: NodeId) {
        self.depth -= 1;
        self.new_line(0);
        self.put("}");
        self.successors(region);
    }

    fn block(&mut self, block: NodeId, live_outs: &mut Vec<RecipeId>) {
        self.site(Site::Node(block), |printer| {
            printer.put(printer.names.node(block));
            printer.put(":");
        });
        for recipe in self.plan.recipes_in(block) {
            if self.plan[recipe].kind == Kind::LiveOut {
                live_outs.push(recipe);
            } else {
                self.new_line(1);
                self.recipe(recipe);
            }
        }
        self.successors(block);
    }

    fn successors(&mut self, id: NodeId) {
        let node = &self.plan[id];
        self.new_line(0);
        self.site(Site::Successors(id), |printer| {
            if node.successors.is_empty() || (node.edge_is_implied && node.successors.len() == 1) {
                return printer.put("No successors");
            }
            for (index, &next) in node.successors.iter().enumerate() {
                printer.put(if index == 0 { "Successor(s): " } else { ", " });
                printer.put(printer.names.node(next));
            }
        });
    }

    fn recipe(&mut self, id: RecipeId) {
        let recipe = &self.plan[id];
        let standard = (recipe.text.is_empty() || recipe.kind == Kind::IrPhi).then(|| standard_text(self.plan, recipe));
        let mut rest = standard.as_deref().unwrap_or(&recipe.text);
        let (mut results, mut operands) = (recipe.results.iter(), recipe.operands().enumerate());
        let mut last_operand = 0;
        self.site(Site::Recipe(id), |printer| {
            while let Some(at) =
                rest.bytes().position(|byte| matches!(char::from(byte), RESULT_MARK | OPERAND_MARK | LABEL_MARK | '\n'))
            {
                printer.put(&rest[..at]);
                match char::from(rest.as_bytes()[at]) {
                    // LLVM 19 names its induction as the IR does.
                    RESULT_MARK if recipe.kind == Kind::Llvm19Induction => {
                        results.next().into_iter().for_each(|&value| {
                            let name = printer.names.value(value);
                            let bare = name.strip_prefix("ir<").and_then(|name| name.strip_suffix('>')).unwrap_or(name);
                            printer.site(Site::Definition(value), |printer| printer.put(bare));
                        })
                    }
                    RESULT_MARK => {
                        results.next().into_iter().for_each(|&value| printer.value(Site::Definition(value), value))
                    }
                    OPERAND_MARK => {
                        if let Some((index, value)) = operands.next() {
                            printer.value(Site::Operand(id, index), value);
                            last_operand = index;
                        }
                    }
                    LABEL_MARK => printer.label(id, last_operand),
                    _ => printer.new_line(2),
                }
                rest = &rest[at + 1..];
            }
            printer.put(rest);
        });
    }

    fn label(&mut self, phi: RecipeId, index: usize) {
        let (plan, names) = (self.plan, self.names);
        self.put(match plan[phi].labels.get(index) {
            Some(Label::Node(node)) => names.node(*node),
            Some(Label::Stray(name)) => name,
            None => plan[plan[phi].block]
                .predecessors
                .get(index)
                .map_or("<badref>", |&from| names.node(plan.exiting_block(from))),
        });
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Printed::new(self, &Names::new(self)).text)
    }
}
