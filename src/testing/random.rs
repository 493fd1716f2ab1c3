//! Seeded random plans that are valid by construction.

use crate::ir::{Opcode, Predicate};
use crate::plan::{At, EditError, Form, Kind, NewRecipe, NodeId, NodeKind, Plan, Symbol, ValueId};

/// A valid plan that depends only on `seed`, for property tests of passes.
///
/// It has nested loop regions, plain cycles, replicate regions, branches that skip and join, header, labelled, LCSSA,
/// predicated and wrapped phis, and dead, repeated and invariant recipes. It has no types, and no loop that it stands for.
///
/// ```
/// use vplanck::transform::{Cse, Dce, Pipeline};
///
/// for seed in 0..20 {
///     Pipeline::new().then(Cse).then(Dce).run(&mut vplanck::testing::random_plan(seed)).unwrap();
/// }
/// ```
pub fn random_plan(seed: u64) -> Plan {
    let mut plan = Plan::new(&format!("random {seed} for VF={{4}},UF>=1"));
    let available = ["%a", "%b", "%n", "0", "1", "-1"].map(|text| plan.live_in(text)).to_vec();
    let mut generator =
        Generator { rng: fastrand::Rng::with_seed(seed), block: plan.entry(), plan, available, blocks: 0 };
    generator.whole().expect("the generator only makes edits that fit");
    generator.plan
}

struct Generator {
    rng: fastrand::Rng,
    plan: Plan,
    /// The block that is being filled, and the values that dominate its end.
    block: NodeId,
    available: Vec<ValueId>,
    blocks: usize,
}

impl Generator {
    fn whole(&mut self) -> Result<(), EditError> {
        self.step()?;
        self.repeat(3, true)?;
        let (exit, value) = (self.plan.add_ir_block("exit"), self.pick());
        self.plan.add_edge(self.block, exit, &[])?;
        self.plan.insert(At::End(exit), NewRecipe::wrapped("%result = phi i64 [ %x, %loop ]", [value])).map(drop)
    }

    /// Recent values are likelier, so that chains form.
    fn pick(&mut self) -> ValueId {
        let from = if self.rng.bool() { self.available.len().saturating_sub(4) } else { 0 };
        self.available[self.rng.usize(from..self.available.len())]
    }

    fn add(&mut self, recipe: NewRecipe) -> Result<(), EditError> {
        let recipe = self.plan.insert(At::End(self.block), recipe)?;
        self.available.extend(self.plan[recipe].result());
        Ok(())
    }

    fn new_block(&mut self) -> Result<NodeId, EditError> {
        self.blocks += 1;
        self.plan.add_block(&format!("b{}", self.blocks), None)
    }

    fn continue_from(&mut self, node: NodeId) -> Result<(), EditError> {
        self.block = self.new_block()?;
        self.plan.add_edge(node, self.block, &[])
    }

    fn step(&mut self) -> Result<(), EditError> {
        self.continue_from(self.block)
    }

    fn recipes(&mut self, form: Form) -> Result<(), EditError> {
        for _ in 0..self.rng.u8(1..4) {
            let (a, b) = (self.pick(), self.pick());
            let recipe = match self.rng.u8(..10) {
                0 => NewRecipe::new(Opcode::Load, [a]),
                1 | 2 => NewRecipe::new(Opcode::Store, [a, b]),
                3 => NewRecipe::icmp(Predicate::Ult, a, b),
                4 => NewRecipe::new(Opcode::Select, [a, b, self.pick()]),
                choice => NewRecipe::new(
                    [Opcode::Add, Opcode::Mul, Opcode::And, Opcode::Xor, Opcode::UDiv][usize::from(choice) - 5],
                    [a, b],
                ),
            };
            let recipe = recipe.form(if self.rng.u8(..4) == 0 { Form::Replicate } else { form });
            (0..1 + u8::from(self.rng.u8(..6) == 0)).try_for_each(|_| self.add(recipe.clone()))?;
        }
        Ok(())
    }

    fn sequence(&mut self, depth: u8) -> Result<(), EditError> {
        for _ in 0..self.rng.u8(1..4) {
            self.recipes(Form::Widen)?;
            match self.rng.u8(..8) {
                0 => self.step()?,
                1 | 2 => self.guards()?,
                3 | 4 if depth > 0 => self.branches(depth - 1)?,
                choice @ (5 | 6) if depth > 0 => self.repeat(depth - 1, choice == 5)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn branch(&mut self) -> Result<(), EditError> {
        let condition = self.pick();
        self.add(NewRecipe::new(Kind::BranchOnCond, [condition]))
    }

    /// A chain of arms, each of which may skip the rest and go to the join.
    fn branches(&mut self, depth: u8) -> Result<(), EditError> {
        let (dominating, join) = (self.available.len(), self.new_block()?);
        let mut incoming = Vec::new();
        for _ in 0..self.rng.u8(1..3) {
            self.branch()?;
            let (fork, at_fork) = (self.block, self.available.len());
            if self.rng.bool() {
                self.step()?;
                self.sequence(depth)?;
            }
            incoming.push((self.pick(), self.block));
            self.plan.add_edge(self.block, join, &[])?;
            self.available.truncate(at_fork);
            self.continue_from(fork)?;
            self.sequence(depth)?;
        }
        incoming.push((self.pick(), self.block));
        self.plan.add_edge(self.block, join, &[])?;
        self.available.truncate(dominating);
        self.block = join;
        self.rng.shuffle(&mut incoming);
        self.add(NewRecipe::phi(incoming))
    }

    fn repeat(&mut self, depth: u8, as_region: bool) -> Result<(), EditError> {
        let (preheader, zero, starts) = (self.block, self.plan.live_in("0"), [self.pick(), self.pick(), self.pick()]);
        self.step()?;
        let header = self.block;
        let phis = [
            NewRecipe::new(Kind::CanonicalIv, [zero]),
            NewRecipe::new(Kind::RecurrencePhi, [starts[0]]),
            NewRecipe::new(Opcode::Phi, [starts[1]]).form(Form::Widen),
        ];
        phis.into_iter().chain([NewRecipe::phi([(starts[2], preheader)])]).try_for_each(|phi| self.add(phi))?;
        self.sequence(depth)?;
        let (phis, step, end) = (
            Vec::from_iter(self.plan.phis(header)),
            self.plan.declare(Symbol::VfTimesUf),
            self.plan.declare(Symbol::VectorTripCount),
        );
        let next = self
            .plan
            .define(At::End(self.block), NewRecipe::new(Opcode::Add, [self.plan[phis[0]].results()[0], step]))?;
        self.add(NewRecipe::new(Kind::BranchOnCount, [next, end]))?;
        let (latch, carried) = (self.block, [next, self.pick(), self.pick(), self.pick()]);
        phis[..2].iter().zip(carried).try_for_each(|(&phi, value)| self.plan.push_operand(phi, value))?;
        self.step()?;
        self.plan.add_edge(latch, header, &carried[2..])?;
        if as_region {
            self.plan.wrap_in_region(header, latch, NodeKind::Loop, &format!("loop{}", self.blocks))?;
        }
        let live_out = self.pick();
        self.add(NewRecipe::new(Opcode::Phi, [live_out]).form(Form::Widen))
    }

    fn guards(&mut self) -> Result<(), EditError> {
        let mask = self.pick();
        for _ in 0..self.rng.u8(1..3) {
            self.step()?;
            let (entry, dominating) = (self.block, self.available.len());
            self.add(NewRecipe::new(Kind::BranchOnMask, [mask]))?;
            self.step()?;
            self.recipes(Form::Replicate)?;
            let inside = self.available.split_off(dominating);
            self.step()?;
            self.plan.add_edge(entry, self.block, &[])?;
            inside.into_iter().try_for_each(|value| self.add(NewRecipe::new(Kind::PredicatedPhi, [value])))?;
            let region = self.plan.wrap_in_region(entry, self.block, NodeKind::Replicator, "pred")?;
            self.continue_from(region)?;
        }
        Ok(())
    }
}
