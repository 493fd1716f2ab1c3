//! The editing API, its refusals, and the assertions.

use vplanck::Plan;
use vplanck::ir::{Opcode, Type};
use vplanck::plan::{At, EditError, Kind, NewRecipe, NodeKind};
use vplanck::transform::{Dce, Pipeline, from_fn};

const DIAMOND: &str = "VPlan 'p' {
top:
  WIDEN ir<%x> = load ir<%p>
  EMIT branch-on-cond ir<%c>
Successor(s): then, join
then:
  WIDEN ir<%y> = add ir<%x>, ir<1>
Successor(s): join
join:
  EMIT-SCALAR vp<%0> = phi [ ir<%y>, then ], [ ir<%x>, top ]
  WIDEN store ir<%p>, vp<%0>
No successors
}";

fn diamond() -> Plan {
    DIAMOND.parse().unwrap()
}

#[test]
fn misuse_is_an_error_and_changes_nothing() {
    let mut plan = diamond();
    let (recipes, nodes) = (plan.walk_recipes(None), plan.walk_deep(None));
    let stale = plan.clone_recipe(recipes[2], At::After(recipes[2])).unwrap();
    let stale_value = plan[stale].result().unwrap();
    plan.erase(stale).unwrap();
    plan.clone_recipe(recipes[2], At::After(recipes[2])).unwrap();
    let before = plan.to_string();
    assert_eq!(plan.erase(recipes[0]), Err(EditError::StillUsed("`ir<%x>`".into())));
    assert_eq!(plan.erase(stale), Err(EditError::Stale("recipe")));
    assert_eq!(plan.set_operand(recipes[2], 0, stale_value), Err(EditError::Stale("value")));
    assert_eq!(plan.add_edge(nodes[1], nodes[2], &[]), Err(EditError::PhiValues { phis: 1, values: 0 }));
    assert!(plan.merge_blocks(nodes[1], nodes[2]).is_err());
    assert!(plan.split_block(At::Start(nodes[2]), "tail").is_err());
    assert!(plan.wrap_in_region(nodes[1], nodes[2], NodeKind::Loop, "r").is_err());
    assert_eq!(plan.to_string(), before);
}

#[test]
fn phis_follow_their_edges() {
    let mut plan = diamond();
    let (recipes, nodes) = (plan.walk_recipes(None), plan.walk_deep(None));
    let tail = plan.split_block(At::Before(recipes[2]), "tail").unwrap();
    let region = plan.wrap_in_region(nodes[1], tail, NodeKind::Replicator, "both").unwrap();
    vplanck::assert_valid!(plan);
    assert!(plan.to_string().contains("phi [ ir<%y>, tail ], [ ir<%x>, top ]"));
    plan.dissolve_region(region).unwrap();
    plan.merge_blocks(nodes[1], tail).unwrap();
    vplanck::assert_same_plan!(plan, diamond());

    plan.remove_edge(nodes[0], nodes[2]).unwrap();
    assert!(plan.to_string().contains("phi [ ir<%y>, then ]\n"));
    let zero = plan.live_in("0");
    plan.add_edge(nodes[0], nodes[2], &[zero]).unwrap();
    assert!(plan.to_string().contains("phi [ ir<%y>, then ], [ ir<0>, top ]"));
    vplanck::assert_valid!(plan);
}

#[test]
fn a_built_plan_is_reported_through_its_printed_form() {
    let mut plan = Plan::new("typed");
    let (a, b) = (plan.typed_live_in("%a", Type::Int(32)), plan.typed_live_in("%b", Type::Int(8)));
    let sum = plan.define(At::End(plan.entry()), NewRecipe::widen(Opcode::Add, [a, b]).named("sum")).unwrap();
    plan.insert(At::Start(plan.entry()), NewRecipe::new(Kind::Not, [sum])).unwrap();
    insta::assert_snapshot!(vplanck::verify(&plan));
}

#[test]
#[should_panic(expected = "error[use-before-def]: `ir<%x>` is used in `then`")]
fn the_assertion_panics_with_the_report() {
    let mut plan = diamond();
    plan.move_recipe(plan.walk_recipes(None)[0], At::End(plan.walk_deep(None)[2])).unwrap();
    vplanck::assert_valid!(plan);
}

#[test]
fn the_pipeline_names_the_guilty_pass_with_a_diff() {
    let sink = from_fn("sink-load", |plan| {
        Ok(plan.move_recipe(plan.walk_recipes(None)[0], At::Start(plan.walk_deep(None)[1])).map(|()| true)?)
    });
    insta::assert_snapshot!(Pipeline::new().then(Dce).then(sink).then(Dce).run(&mut diamond()).unwrap_err());
}

#[test]
fn a_wrapped_phi_goes_by_position_even_with_one_value_twice() {
    let mut plan = diamond();
    let ([top, then, _], exit) = (plan.walk_deep(None).try_into().unwrap(), plan.add_ir_block("exit"));
    let y = plan[plan.recipes_in(then).next().unwrap()].results()[0];
    [then, top].into_iter().for_each(|from| plan.add_edge(from, exit, &[]).unwrap());
    let phi = plan.insert(At::End(exit), NewRecipe::wrapped("%r = phi i32 [ 0, %l ]", [y, y])).unwrap();
    let incoming = vplanck::plan::DominatorTree::new(&plan).all_incoming(phi);
    assert_eq!(incoming.iter().map(|it| it.unwrap().block).collect::<Vec<_>>(), [then, top]);
    let report = vplanck::verify(&plan);
    let faults: Vec<_> = report.errors().filter(|it| it.rule().id() == "phi-dominance").collect();
    assert_eq!(
        faults.iter().map(|it| it.column()).collect::<Vec<_>>(),
        [report.source_line(faults[0]).rfind("ir<%y>").unwrap() + 1]
    );
}

#[test]
fn regions_keeps_a_dissolved_loop_valid_or_declines() {
    use vplanck::transform::{PassError, by_name};
    let plan = |more: &str| {
        let text = format!(
            "VPlan 'p' {{\nentry:\nSuccessor(s): ph\n\nph:\nSuccessor(s): head\n\nhead:\n\
             EMIT-SCALAR vp<%i> = phi [ ir<0>, ph ], [ vp<%next>, latch ]\n\
             CURRENT-ITERATION-PHI vp<%at> = phi ir<0>, vp<%next>\nEMIT vp<%next> = add vp<%i>, ir<1>\n\
             Successor(s): latch\n\nlatch:\nEMIT branch-on-cond ir<%done>\nSuccessor(s): exit, head\n\n\
             {more}exit:\nNo successors\n}}\n"
        );
        let plan: Plan = text.parse().unwrap();
        vplanck::assert_valid!(plan);
        plan
    };
    let regions = by_name("regions", 1).unwrap();
    let mut dissolved = plan("");
    assert!(regions.run(&mut dissolved).unwrap());
    vplanck::assert_valid!(dissolved);
    let declined = regions.run(&mut plan("dead:\nSuccessor(s): latch\n\n"));
    assert!(matches!(declined, Err(PassError::Declined(why)) if why.contains("`dead`, which is unreachable")));
}

#[test]
fn an_edit_reaches_the_phis_behind_an_unknown_recipe() {
    let text = "VPlan 'p' {\nentry:\nSuccessor(s): ph\n\nph:\nSuccessor(s): head\n\nhead:\n\
                NEW-KIND-OF-PHI ir<%s> = phi ir<0>, ir<1>\n\
                EMIT-SCALAR vp<%i> = phi [ ir<0>, ph ], [ vp<%i>, head ]\n\
                EMIT branch-on-cond ir<%done>\nSuccessor(s): exit, head\n\nexit:\nNo successors\n}\n";
    let mut plan: Plan = text.parse().unwrap();
    let merge = vplanck::transform::by_name("merge-blocks", 1).unwrap();
    assert!(merge.run(&mut plan).unwrap());
    vplanck::assert_valid!(plan);
}

#[test]
fn a_declaration_of_an_unknown_kind_follows_its_value() {
    let text = "VPlan 'p' {\nvp<%b> = novel count\n\nentry:\nEMIT vp<%a> = not ir<%n>\nEMIT vp<%b> = add vp<%a>, ir<0>\nNo successors\n}";
    let ran = crate::support::vplanck(&["opt", "-", "--passes", "simplify"], text);
    assert!(ran.status == 0 && ran.out.contains("vp<%a> = novel count"), "{}{}", ran.out, ran.err);
}

#[test]
fn a_region_cannot_take_in_the_plans_entry_from_behind() {
    let text = "VPlan 'p' {\na:\nSuccessor(s): b\nb:\nNo successors\nc:\nSuccessor(s): a\n}";
    let mut plan: Plan = text.parse().unwrap();
    let (first, nodes) = (plan.entry(), plan.walk_deep(None));
    let before = plan[first].predecessors()[0];
    assert!(plan.wrap_in_region(before, nodes[1], NodeKind::Loop, "r").is_err());
    assert!(plan.wrap_in_region(first, nodes[1], NodeKind::Loop, "r").is_ok());
}

#[test]
fn a_dissolved_region_lets_go_of_nodes_that_are_cut_off() {
    let mut plan: Plan = "VPlan 'p' {\na:\nSuccessor(s): b\nb:\nNo successors\n}".parse().unwrap();
    let nodes = plan.walk_deep(None);
    let region = plan.wrap_in_region(nodes[0], nodes[1], NodeKind::Replicator, "r").unwrap();
    plan.remove_edge(nodes[0], nodes[1]).unwrap();
    plan.dissolve_region(region).unwrap();
    assert_eq!(plan[nodes[1]].parent(), None);
}
