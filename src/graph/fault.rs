//! A fault with the graph's own ids, and its words.

use std::cell::OnceCell;
use std::fmt;

use rustc_hash::FxHashMap;

use super::consistency::INCONSISTENT_GRAPH;
use super::problem::{Found, Inconsistency, Problem};
use super::{DominatorTree, Graph, Incoming, PhiClass, Reason, walk};
use crate::diagnostic::Rule;
use crate::digraph::describe_path;

/// One broken rule, by the graph's own ids. `Display` words it.
#[non_exhaustive]
pub struct Fault<G: Graph> {
    /// The rule that is broken.
    pub rule: Rule,
    /// What is wrong, in one line.
    pub message: String,
    /// The block of the use, the block that an argument is for, or the node whose edges are wrong.
    pub node: G::Node,
    /// The operation at fault.
    pub op: Option<G::Op>,
    /// The position of its operand, or of the argument.
    pub operand: Option<usize>,
    /// The value that is used or defined.
    pub value: Option<G::Value>,
    /// The block or region of that value's first definition.
    pub defined_in: Option<G::Node>,
    /// The operation that defines it.
    pub defined_by: Option<G::Op>,
    /// Where a phi reads the operand, or where the edge with the arguments leaves.
    pub incoming: Option<Incoming<G::Node>>,
    /// Blocks from the entry to the use, or to the incoming block, that avoid the definition. Only the first 50 faults have one.
    pub path: Vec<G::Node>,
    pub(crate) place: String,
    pub(crate) label: String,
    pub(crate) related: String,
    pub(crate) notes: Vec<String>,
}

impl<G: Graph> fmt::Display for Fault<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]: {}\n  --> {}", self.rule.severity().as_str(), self.rule, self.message, self.place)?;
        let mut notes = [&self.label, &self.related].into_iter().chain(&self.notes).filter(|note| !note.is_empty());
        notes.try_for_each(|note| write!(f, "\n   = {note}"))
    }
}

impl<G: Graph> fmt::Debug for Fault<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Names as they are shown, without backquotes.
pub(crate) trait Names<G: Graph> {
    fn node(&self, node: G::Node) -> String;
    fn op(&self, op: G::Op) -> String;
    fn value(&self, value: G::Value) -> String;
    /// For a label that is no node of the graph.
    fn stray_label(&self, phi: G::Op, index: usize) -> String;
}

type Definition<G> = (<G as Graph>::Node, Option<<G as Graph>::Op>);

pub(crate) struct Wording<'w, G: Graph> {
    /// `None` for an inconsistent graph.
    tree: Option<&'w DominatorTree<'w, G>>,
    definitions: OnceCell<FxHashMap<G::Value, Definition<G>>>,
}

impl<'w, G: Graph> Wording<'w, G> {
    pub fn new(tree: Option<&'w DominatorTree<'w, G>>) -> Self {
        Wording { tree, definitions: OnceCell::new() }
    }

    fn definition(&self, graph: &G, value: G::Value) -> Option<Definition<G>> {
        let all = || {
            let mut all = FxHashMap::default();
            for node in graph.nodes() {
                let mut add = |value, op| _ = all.entry(value).or_insert((node, op));
                match graph.region(node) {
                    Some(_) => graph.region_values(node).for_each(|value| add(value, None)),
                    None => {
                        graph.parameters(node).for_each(|value| add(value, None));
                        graph.ops(node).for_each(|op| graph.results(op).for_each(|value| add(value, Some(op))));
                    }
                }
            }
            all
        };
        self.definitions.get_or_init(all).get(&value).copied()
    }

    /// A path takes time in proportion to the graph, so it is given only if `in_full`.
    pub fn word(&self, found: &Found<G>, names: &impl Names<G>, in_full: bool) -> Fault<G> {
        let &Found { node, op, operand, value, .. } = found;
        let (path, place, label, related, notes) = Default::default();
        let (rule, message) = (INCONSISTENT_GRAPH, String::new());
        let mut fault = Fault {
            rule,
            message,
            node,
            op,
            operand,
            value,
            defined_in: None,
            defined_by: None,
            incoming: None,
            path,
            place,
            label,
            related,
            notes,
        };
        let (Some(tree), false) = (self.tree, matches!(found.problem, Problem::Inconsistent(_))) else {
            if let Problem::Inconsistent(why) = &found.problem {
                (fault.message, fault.place) = inconsistency(node, why, names);
            }
            return fault;
        };
        let (graph, quoted) = (tree.graph, |node| format!("`{}`", names.node(node)));
        let (name, used) = (quoted(node), value.map_or_else(String::new, |value| format!("`{}`", names.value(value))));
        let region = || graph.parent(node).map_or_else(|| "the plan".into(), quoted);
        fault.place = match (op, operand) {
            (Some(op), Some(index)) => format!("operand {index} of `{}` in {name}", names.op(op)),
            (Some(op), None) => format!("`{}` in {name}", names.op(op)),
            (None, Some(index)) => format!("argument {index} of an edge to {name}"),
            (None, None) => name.clone(),
        };
        if let Some((home, definer)) = value.and_then(|value| self.definition(graph, value)) {
            (fault.defined_in, fault.defined_by) = (Some(home), definer);
        }
        (fault.rule, fault.message) = match found.problem {
            Problem::Inconsistent(_) | Problem::EmptyRegion => {
                (Rule::REGION_BOUNDARY, format!("region {name} has no blocks"))
            }
            Problem::EdgeAcrossBoundary(next) => {
                (Rule::SIBLING_EDGE, format!("the edge from {name} to {} crosses a region's boundary", quoted(next)))
            }
            Problem::EdgeToEntry(entry) => (
                Rule::REGION_BOUNDARY,
                format!("an edge leads from {name} to {}, the entry of {}", quoted(entry), region()),
            ),
            Problem::DeadEnd => (
                Rule::REGION_BOUNDARY,
                format!("{name} has no successors, but is not the exiting node of {}", region()),
            ),
            Problem::EdgeFromExiting => {
                (Rule::REGION_BOUNDARY, format!("an edge leaves {name}, the exiting node of {}", region()))
            }
            Problem::Unreachable => {
                (Rule::UNREACHABLE_BLOCK, format!("{name} is unreachable, so dominance is not checked from there on"))
            }
            Problem::LatePhi(_) => (Rule::PHI_POSITION, "this phi stands after a recipe that is not a phi".into()),
            Problem::MisplacedPhi { is_in_header } => {
                let problem = if is_in_header {
                    "is not a header phi, but stands in a loop header"
                } else {
                    "is a header phi, but its block is not a loop header"
                };
                (Rule::HEADER_PHI, format!("`{}` {problem}", op.map(|op| names.op(op)).unwrap_or_default()))
            }
            Problem::Undefined => (Rule::UNDEFINED_VALUE, format!("{used} is defined nowhere")),
            Problem::DefinedAgain => {
                let first = fault.defined_in.filter(|_| value.is_some_and(|value| !graph.is_live_in(value)));
                fault.related =
                    first.map_or_else(|| "it is a live-in".into(), |home| format!("first in {}", quoted(home)));
                (Rule::DUPLICATE_DEFINITION, format!("{used} is defined twice"))
            }
            Problem::UseNotDominated => {
                fault.label = "used here".into();
                explain(&mut fault, tree, names, node, in_full);
                let message = match fault.defined_in {
                    _ if fault.defined_by == op => format!("{used} is used by its own recipe"),
                    Some(same) if same == node => format!("{used} is used before its definition in {name}"),
                    _ => format!("{used} is used in {name}, which its definition does not dominate"),
                };
                (Rule::USE_BEFORE_DEF, message)
            }
            Problem::PhiNotDominated(from) => {
                (fault.incoming, fault.label) =
                    (Some(from), format!("comes in from {}, {}", quoted(from.block), from.reason.describe()));
                explain(&mut fault, tree, names, from.block, in_full);
                let place = match (from.reason, graph.parent(node)) {
                    (Reason::ExitingBlock, Some(region)) if names.node(region) != "(unnamed)" => {
                        format!("the back edge of {}", quoted(region))
                    }
                    (Reason::ExitingBlock | Reason::Latch, _) => format!("the back edge into {name}"),
                    _ => format!("the end of {}", quoted(from.block)),
                };
                (Rule::PHI_DOMINANCE, format!("{used} does not reach {place}"))
            }
            Problem::NoIncomingEdge => (Rule::PHI_INCOMING, no_incoming_edge(&mut fault, tree, names, in_full)),
            Problem::OperandCount { found, wanted } => {
                (Rule::PHI_INCOMING, format!("this phi has {found} operand(s) for {wanted} incoming edges"))
            }
            Problem::ArgumentCount { from, found, wanted } => {
                fault.incoming = Some(Incoming { block: from, reason: Reason::Branch });
                fault.place = format!("the edge from {} to {name}", quoted(from));
                (Rule::PHI_INCOMING, format!("{} has {found} argument(s) for {wanted} parameter(s)", fault.place))
            }
            Problem::EdgeMismatch(from, problem) => {
                (Rule::PHI_INCOMING, format!("this phi {problem} from {}", quoted(from)))
            }
        };
        fault
    }
}

/// The message and the place. A node that may not be listed is not asked for its name.
fn inconsistency<G: Graph>(node: G::Node, why: &Inconsistency<G::Node>, names: &impl Names<G>) -> (String, String) {
    let name =
        if matches!(why, Inconsistency::Entry) { format!("`{node:?}`") } else { format!("`{}`", names.node(node)) };
    let message = match why {
        Inconsistency::ListedTwice => format!("{name} is listed twice among the nodes"),
        Inconsistency::Entry => format!("the entry {name} is not a top-level node"),
        Inconsistency::EdgeToNowhere(next) => {
            format!("an edge leads from {name} to `{next:?}`, which is not among the nodes")
        }
        Inconsistency::ParentIsNoRegion(parent) => {
            format!("{name} lies in `{parent:?}`, which is not a region of the graph")
        }
        Inconsistency::EndOutside(end) => {
            format!("region {name} starts or ends with `{end:?}`, which does not lie directly in it")
        }
        Inconsistency::ContainsItself => format!("region {name} contains itself"),
        Inconsistency::Predecessors => {
            format!("the predecessors of {name} are not the nodes that have it as a successor")
        }
    };
    (message, name)
}

/// Adds the definition, and a path to `block` that avoids it.
fn explain<G: Graph>(
    fault: &mut Fault<G>,
    tree: &DominatorTree<G>,
    names: &impl Names<G>,
    block: G::Node,
    in_full: bool,
) {
    let (graph, Some(home)) = (tree.graph, fault.defined_in) else { return };
    fault.related = format!("defined in `{}`", names.node(home));
    if let Some(path) = in_full.then(|| tree.path_avoiding(block, home)).flatten() {
        let outcome = if home == block { "reaches the use first" } else { "never passes that definition" };
        fault.notes.push(format!("{} {outcome}", describe_path(&path, |node| names.node(node))));
        fault.path = path;
    }
    if walk::in_replicator(graph, home) && graph.parent(home) != graph.parent(block) && !walk::is_exiting(graph, home) {
        fault.notes.push("a value leaves a replicate region only through a `PHI-PREDICATED-INSTRUCTION`".into());
    }
}

fn no_incoming_edge<G: Graph>(
    fault: &mut Fault<G>,
    tree: &DominatorTree<G>,
    names: &impl Names<G>,
    in_full: bool,
) -> String {
    let (graph, block) = (tree.graph, names.node(fault.node));
    if in_full {
        let sources: Vec<_> =
            tree.flat_predecessors(fault.node).iter().take(8).map(|&from| format!("`{}`", names.node(from))).collect();
        fault.notes.push(if sources.is_empty() {
            "no edge leads here".into()
        } else {
            format!("edges lead here from {}", sources.join(", "))
        });
    }
    let Some((phi, index)) = fault.op.zip(fault.operand) else { return String::new() };
    match graph.label(phi, index) {
        Some(label) if tree.contains(label) => format!("`{}` is not a predecessor of `{block}`", names.node(label)),
        Some(_) => format!("`{}` is not a predecessor of `{block}`", names.stray_label(phi, index)),
        None if graph.phi(phi) == Some(PhiClass::Predicated) => {
            "a predicated phi stands only where a replicate region's two paths join".into()
        }
        None if tree.is_header(fault.node) => {
            format!("the header `{block}` needs one preheader and one latch, or its phis need labels")
        }
        None => format!("this phi has more operands than `{block}` has incoming edges"),
    }
}
