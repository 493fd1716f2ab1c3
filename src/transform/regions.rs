//! `regions`.

use super::{Pass, PassError, decline, skeleton};
use crate::diagnostic::excerpt;
use crate::digraph::Cycles;
use crate::plan::{At, DominatorTree, Kind, NodeId, NodeKind, Plan, RecipeId};

/// Turns each plain cycle into a loop region. A plan built from IR also gets the skeleton around its loop:
/// `vector.ph`, `middle.block`, `scalar.ph` and the wrapped scalar header.
///
/// Every loop must have one latch, and be left only from there, by a two-way branch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Regions;

impl Pass for Regions {
    fn name(&self) -> &str {
        "regions"
    }

    fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
        let loops = find_loops(plan)?;
        let mut outermost = None;
        for &(header, latch) in &loops {
            // A dissolved counter may stand before this phi, but not in a region.
            let follows_phi = |&phi: &RecipeId| plan[phi].previous.is_some_and(|it| plan[it].kind != Kind::CanonicalIv);
            let iteration = plan.phis(header).find(|&phi| plan[phi].kind == Kind::CurrentIterationPhi);
            if let Some(phi) = iteration.filter(follows_phi) {
                plan.move_recipe(phi, At::Start(header))?;
            }
            let name = format!("{} loop", plan[header].name());
            outermost = Some(plan.wrap_in_region(header, latch, NodeKind::Loop, &name)?);
        }
        if let Some(region) = outermost.filter(|&region| plan[region].predecessors() == [plan.entry]) {
            skeleton::add(plan, region)?;
        }
        Ok(!loops.is_empty())
    }
}

/// Each loop's header and latch, inner loops first.
fn find_loops(plan: &Plan) -> Result<Vec<(NodeId, NodeId)>, PassError> {
    let tree = DominatorTree::new(plan);
    let graph = tree.inner.digraph();
    let predecessors = graph.reversed();
    let cycles = Cycles::natural(&predecessors, &tree.inner.dominators);
    let name = |number: u32| excerpt(plan[tree.node(number)].name()).into_owned();
    let describe = |cycle| match cycles.parent(cycle) {
        Some(_) => format!("the inner loop at `{}`", name(cycles.header(cycle))),
        None => "the loop".into(),
    };
    let shape = |cycle: u32| {
        let header = cycles.header(cycle);
        let latches: Vec<_> =
            predecessors.successors(header).iter().copied().filter(|&from| cycles.contains(cycle, from)).collect();
        let leaves = |&block: &u32| graph.successors(block).iter().any(|&to| !cycles.contains(cycle, to));
        let exiting: Vec<_> = cycles.members(cycle).iter().copied().filter(leaves).collect();
        let inside = cycles.members(cycle).iter().filter(|&&block| block != header);
        let mut sources = inside.flat_map(|&block| predecessors.successors(block));
        if let Some(&from) = sources.find(|&&from| !tree.inner.dominators.is_reachable(from)) {
            return decline(format!("{} is entered from `{}`, which is unreachable", describe(cycle), name(from)));
        }
        let problem = match (&latches[..], &exiting[..]) {
            (_, []) => "never exits; give it a counter and a bound".into(),
            (&[latch], &[only]) if latch == only => {
                let (header, latch) = (tree.node(header), tree.node(latch));
                let branch = plan.branch(latch).map(|branch| plan[branch].kind);
                let fits = branch == Some(Kind::BranchOnCond)
                    || (branch == Some(Kind::BranchOnCount) && plan[latch].successors[0] != header);
                if fits && plan[latch].successors.contains(&header) && plan[header].kind == NodeKind::Block {
                    return Ok((header, latch));
                }
                "does not end in a two-way branch; `opt -passes=lower-switch,simplifycfg` may give it one".into()
            }
            (_, &[only]) => format!(
                "exits from `{}`, which is not its latch; run `opt -passes=simplifycfg,loop-rotate` first",
                name(only)
            ),
            (_, [first, second, ..]) => {
                format!(
                    "has more than one way out, from `{}` and `{}`; a region has one, so only an innermost loop may, and it becomes a region as it is widened",
                    name(*first),
                    name(*second)
                )
            }
        };
        decline(skeleton::advice(plan, format!("{} {problem}", describe(cycle))))
    };
    cycles.ids().map(shape).collect()
}
