//! The dominator tree and the verifier against independent oracles, on random nested plans.

use petgraph::visit::{Dfs, NodeFiltered, Walker};
use vplanck::plan::{DominatorTree, NodeId, Plan};
use vplanck::testing::random_plan;
use vplanck::transform::{BUILT_IN, Pipeline, by_name};
use vplanck::{assert_same_plan, verify};

/// Deletes `a`, and tests whether `b` is still reached.
fn dominates(plan: &Plan, a: NodeId, b: NodeId) -> bool {
    let (a, b, entry) = (plan.entry_block(a), plan.entry_block(b), plan.entry_block(plan.entry()));
    let without = NodeFiltered::from_fn(plan, |node| node != a);
    a == b || a == entry || !Dfs::new(&without, entry).iter(&without).any(|node| node == b)
}

#[test]
fn the_tree_agrees_with_deleting_a_block_and_with_petgraph() {
    for plan in (0..60).map(random_plan) {
        let (tree, nodes) = (DominatorTree::new(&plan), plan.walk_deep(None));
        let second_opinion = petgraph::algo::dominators::simple_fast(&plan, plan.entry());
        for &b in &nodes {
            assert_eq!(tree.immediate_dominator(b), second_opinion.immediate_dominator(plan.entry_block(b)));
            for &a in nodes.iter().take(40) {
                assert_eq!(
                    tree.dominates(a, b),
                    dominates(&plan, a, b),
                    "{} over {} in\n{plan}",
                    plan[a].name(),
                    plan[b].name()
                );
                let common = tree.nearest_common_dominator(a, b).unwrap();
                assert!(tree.dominates(common, a) && tree.dominates(common, b));
            }
        }
    }
}

#[test]
fn a_changed_operand_is_a_fault_exactly_when_the_oracle_says_so() {
    let (mut rng, mut verdicts) = (fastrand::Rng::with_seed(7), [0, 0]);
    for seed in 0..1500 {
        let mut plan = random_plan(seed % 300);
        let recipes = plan.walk_recipes(None);
        let (user, definer) = (*rng.choice(&recipes).unwrap(), *rng.choice(&recipes).unwrap());
        let (Some(value), index) = (plan[definer].result(), rng.usize(..plan[user].operands().len())) else { continue };
        let position = |recipe| recipes.iter().position(|&it| it == recipe);
        let holds = match DominatorTree::new(&plan).incoming(user, index) {
            Some(incoming) => dominates(&plan, plan[definer].block(), incoming.block),
            None if plan[definer].block() == plan[user].block() => position(definer) < position(user),
            None => dominates(&plan, plan[definer].block(), plan[user].block()),
        };
        plan.set_operand(user, index, value).unwrap();
        // A random operand may also have the wrong type or shape, of which the oracle knows nothing.
        let report = verify(&plan);
        let is_of_dominance = |id: &str| matches!(id, "use-before-def" | "phi-dominance");
        assert_eq!(report.errors().filter(|it| is_of_dominance(it.rule().id())).count(), usize::from(!holds), "{plan}");
        verdicts[usize::from(holds)] += 1;
    }
    assert!(verdicts.iter().all(|&count| count > 200), "{verdicts:?}");
}

#[test]
fn random_sequences_of_passes_keep_random_plans_valid_and_readable() {
    let mut changed = std::collections::BTreeSet::new();
    for seed in 0..600 {
        let (mut rng, mut plan) = (fastrand::Rng::with_seed(seed), random_plan(seed));
        let pipeline =
            (0..8).map(|_| by_name(rng.choice(BUILT_IN).unwrap().0, 2).unwrap()).fold(Pipeline::new(), Pipeline::then);
        let steps = pipeline.run(&mut plan).unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
        changed.extend(steps.into_iter().filter(|step| step.changed).map(|step| step.pass));
        let read_back: Plan = plan.to_string().parse().unwrap();
        vplanck::assert_valid!(read_back, "seed {seed}");
        assert_eq!(read_back.to_string(), plan.to_string());
        assert_same_plan!(read_back, plan);
    }
    assert!(changed.len() >= 9, "{changed:?}");
}
