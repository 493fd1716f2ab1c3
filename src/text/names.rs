//! The order in which a plan's nodes print, and the names that its nodes and values print under.

use compact_str::{CompactString, format_compact};
use rustc_hash::{FxHashMap, FxHashSet};
use slotmap::SecondaryMap;

use crate::plan::{Definition, NodeId, NodeKind, Plan, ValueId};

pub(crate) struct Names<'p> {
    plan: &'p Plan,
    /// Every node, each region just before what lies in it.
    pub order: Vec<NodeId>,
    values: SecondaryMap<ValueId, CompactString>,
    nodes: FxHashMap<NodeId, CompactString>,
}

impl<'p> Names<'p> {
    pub fn new(plan: &'p Plan) -> Self {
        let mut names = Names { plan, order: Vec::new(), values: SecondaryMap::new(), nodes: FxHashMap::default() };
        if plan.graph_as_read {
            names.order = plan.nodes().collect();
        } else {
            names.order_nodes();
        }
        names.name_values();
        names
    }

    pub fn value(&self, value: ValueId) -> &str {
        self.values.get(value).unwrap_or(&self.plan[value].name)
    }

    pub fn node(&self, node: NodeId) -> &str {
        let renamed = self.nodes.get(&node).map(CompactString::as_str);
        renamed.or(self.plan.nodes.get(node).map(|node| node.name())).unwrap_or("<badref>")
    }

    fn order_nodes(&mut self) {
        let plan = self.plan;
        let mut children = FxHashMap::<Option<NodeId>, Vec<NodeId>>::default();
        plan.nodes().for_each(|node| children.entry(plan[node].parent).or_default().push(node));
        let mut ordered = |region: Option<NodeId>, names: &mut Self| {
            let (mut order, all) = (plan.walk_shallow(region), children.remove(&region).unwrap_or_default());
            if order.len() < all.len() {
                let reached: FxHashSet<_> = order.iter().copied().collect();
                order.extend(all.into_iter().filter(|node| !reached.contains(node)));
            }
            names.tell_siblings_apart(&order);
            order.into_iter().rev()
        };
        let mut work: Vec<_> = ordered(None, self).collect();
        while let Some(node) = work.pop() {
            self.order.push(node);
            if plan[node].is_region() {
                work.extend(ordered(Some(node), self));
            }
        }
    }

    /// A name may repeat only where the reader cannot mistake it: on nodes that just follow their one predecessor.
    fn tell_siblings_apart(&mut self, siblings: &[NodeId]) {
        let plan = self.plan;
        let mut counts = FxHashMap::<&str, (usize, bool)>::default();
        for (index, &node) in siblings.iter().enumerate() {
            let follows = index.checked_sub(1).is_some_and(|before| plan[node].predecessors[..] == [siblings[before]]);
            let (count, mistakable) = counts.entry(plan[node].name()).or_default();
            (*count, *mistakable) = (*count + 1, *mistakable | !(follows || plan[node].predecessors.is_empty()));
        }
        let mut suffix = 0;
        for &node in siblings {
            let name = plan[node].name();
            let is_unnamed = super::read::is_unnamed(name);
            if matches!(counts[name], (2.., mistakable) if mistakable || is_unnamed)
                && (is_unnamed || plan[node].kind != NodeKind::IrBlock)
            {
                let mut fresh = std::iter::repeat_with(|| {
                    suffix += 1;
                    match plan[node].kind {
                        NodeKind::IrBlock => format_compact!("ir-bb<bb.{suffix}>"),
                        _ => format_compact!("{}.{suffix}", if is_unnamed { "bb" } else { name }),
                    }
                });
                self.nodes.extend(fresh.find(|name| !counts.contains_key(name.as_str())).map(|name| (node, name)));
            }
        }
    }

    /// Values that were read keep their names. The others get the next free number, or a free suffix.
    fn name_values(&mut self) {
        let plan = self.plan;
        let is_fixed = |value: ValueId| {
            let value = &plan[value];
            !value.name.is_empty()
                && (!value.span.is_empty() || matches!(value.definition, Definition::LiveIn | Definition::Undefined))
        };
        if plan.values.keys().all(is_fixed) {
            return;
        }
        let mut taken: FxHashMap<&str, u32> =
            plan.values.keys().filter(|&value| is_fixed(value)).map(|value| (plan[value].name(), 0)).collect();
        let number = |name: &str| name.strip_prefix("vp<%")?.strip_suffix('>')?.parse::<u32>().ok();
        let mut next =
            plan.values.values().filter_map(|value| number(&value.name)).max().map_or(0, |last| u64::from(last) + 1);
        let declared = plan.declarations.iter().map(|declaration| declaration.value);
        let defined = self.order.iter().flat_map(|&node| {
            let results = plan.recipes_in(node).flat_map(|recipe| plan[recipe].results().iter().copied());
            plan[node].values.iter().map(|defined| defined.value).chain(results)
        });
        for value in declared
            .filter(|&value| plan.defining_node(value).is_none())
            .chain(defined)
            .filter(|&value| !is_fixed(value))
        {
            let name = plan[value].name();
            if name.is_empty() {
                self.values.insert(value, format_compact!("vp<%{next}>"));
                next += 1;
            } else if let Some(&last) = taken.get(name) {
                let candidates = (last + 1..).map(|suffix| (suffix, format_compact!("{name}.{suffix}")));
                for (suffix, fresh) in
                    candidates.filter(|(_, fresh)| !taken.contains_key(fresh.as_str())).take(1).collect::<Vec<_>>()
                {
                    taken.insert(name, suffix);
                    self.values.insert(value, fresh);
                }
            } else {
                taken.insert(name, 0);
            }
        }
    }
}
