//! A vectorizer with its own types, verified in place. Only `Plan::from_graph` needs a feature of vplanck, `plan`.

use vplanck::graph::{Graph, PhiClass, Region};

// The vectorizer's own types.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Value {
    Argument(&'static str),
    Register(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Opcode {
    Counter,
    Accumulator,
    MergeLane,
    ExitPhi,
    ResumePhi,
    ScalarPhi,
    Plain(&'static str),
}

struct Instruction {
    opcode: Opcode,
    inputs: Vec<Value>,
    outputs: Vec<Value>,
}

enum Content {
    Code(Vec<Instruction>),
    Loop { first: usize, last: usize },
    PerLane { first: usize, last: usize },
}

struct Node {
    name: &'static str,
    parent: Option<usize>,
    next: Vec<usize>,
    content: Content,
}

struct Program(Vec<Node>);

impl Program {
    fn code(&self, node: usize) -> &[Instruction] {
        if let Content::Code(code) = &self.0[node].content { code } else { &[] }
    }
}

// The adapter.

#[rustfmt::skip]
impl Graph for Program {
    type Node = usize;
    type Op = (usize, usize);
    type Value = Value;
    fn entry(&self) -> usize { 0 }
    fn nodes(&self) -> impl Iterator<Item = usize> { 0..self.0.len() }
    fn successors(&self, node: usize) -> impl Iterator<Item = usize> { self.0[node].next.iter().copied() }
    fn parent(&self, node: usize) -> Option<usize> { self.0[node].parent }
    fn region(&self, node: usize) -> Option<Region<usize>> {
        match self.0[node].content {
            Content::Code(_) => None,
            Content::Loop { first, last } => Some(Region::looping(first, last)),
            Content::PerLane { first, last } => Some(Region::replicating(first, last)),
        }
    }
    fn ops(&self, block: usize) -> impl Iterator<Item = Self::Op> { (0..self.code(block).len()).map(move |at| (block, at)) }
    fn operands(&self, (block, at): Self::Op) -> impl Iterator<Item = Value> { self.code(block)[at].inputs.iter().copied() }
    fn results(&self, (block, at): Self::Op) -> impl Iterator<Item = Value> { self.code(block)[at].outputs.iter().copied() }
    fn is_live_in(&self, value: Value) -> bool { matches!(value, Value::Argument(_)) }
    fn phi(&self, (block, at): Self::Op) -> Option<PhiClass> { class(self.code(block)[at].opcode) }
    fn node_name(&self, node: usize) -> String { self.0[node].name.into() }
    fn op_name(&self, (block, at): Self::Op) -> String { match self.code(block)[at].opcode { Opcode::Plain(name) => name.into(), phi => format!("{phi:?}") } }
    fn value_name(&self, (Value::Argument(name) | Value::Register(name)): Value) -> String { name.into() }
}

#[rustfmt::skip]
fn class(opcode: Opcode) -> Option<PhiClass> {
    use {Opcode::*, PhiClass::*};
    Some(match opcode { Counter => Induction, Accumulator => Header, MergeLane => Predicated, ExitPhi => General, ResumePhi => Resume, ScalarPhi => Wrapped, Plain(_) => return None })
}

// The vectorizer's work.

fn instruction(outputs: &[&'static str], opcode: Opcode, inputs: &[&'static str]) -> Instruction {
    let value = |&name: &&'static str| name.strip_prefix('$').map_or(Value::Register(name), Value::Argument);
    Instruction { opcode, inputs: inputs.iter().map(value).collect(), outputs: outputs.iter().map(value).collect() }
}

/// `for i in 0..n { if a[i] != 0 { sum += b / a[i] } }`
fn vectorize() -> Program {
    use Opcode::*;
    let block =
        |name, parent, next: &[usize], code| Node { name, parent, next: next.into(), content: Content::Code(code) };
    let header = vec![
        instruction(&["i"], Counter, &["$zero", "step"]),
        instruction(&["sum"], Accumulator, &["$zero", "sum.next"]),
        instruction(&["x", "mask"], Plain("load.nonzero"), &["$a", "i"]),
    ];
    let latch = vec![
        instruction(&["sum.next"], Plain("add"), &["sum", "lanes"]),
        instruction(&[], Plain("repeat"), &["i", "$n"]),
    ];
    let middle =
        vec![instruction(&["out"], ExitPhi, &["sum.next"]), instruction(&["total"], Plain("reduce"), &["out"])];
    Program(vec![
        block("entry", None, &[1, 10], vec![instruction(&[], Plain("enough"), &["$n"])]),
        block("preheader", None, &[2], vec![instruction(&["step"], Plain("lanes"), &[])]),
        Node { name: "loop", parent: None, next: vec![9], content: Content::Loop { first: 3, last: 8 } },
        block("header", Some(2), &[4], header),
        Node { name: "divide", parent: Some(2), next: vec![8], content: Content::PerLane { first: 5, last: 7 } },
        block("test", Some(4), &[6, 7], vec![instruction(&[], Plain("if.lane"), &["mask"])]),
        block("then", Some(4), &[7], vec![instruction(&["quotient"], Plain("div"), &["$b", "x"])]),
        block("join", Some(4), &[], vec![instruction(&["lanes"], MergeLane, &["quotient"])]),
        block("latch", Some(2), &[], latch),
        block("middle", None, &[11, 10], middle),
        block("remainder", None, &[11], vec![instruction(&["start"], ResumePhi, &["total", "$zero"])]),
        block("exit", None, &[], vec![instruction(&["result"], ScalarPhi, &["total", "start"])]),
    ])
}

/// A bug of the kind that a transform has: one operand is the wrong register.
fn with_operand(block: usize, at: usize, index: usize, register: &'static str) -> Program {
    let mut program = vectorize();
    if let Content::Code(code) = &mut program.0[block].content {
        code[at].inputs[index] = Value::Register(register);
    }
    program
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let program = vectorize();
    vplanck::debug_assert_valid!(program, "after vectorizing");
    println!("{}", vplanck::Plan::from_graph("guarded sum", &program)?);
    println!("{}", vplanck::graph::verify(&with_operand(3, 1, 1, "quotient")));
    Ok(())
}

#[test]
fn a_planted_bug_is_caught_for_each_class_of_phi() {
    vplanck::assert_valid!(vectorize());
    for (block, at, index, register, from) in [
        (3, 0, 1, "x", "preheader"),
        (3, 1, 1, "quotient", "latch"),
        (7, 0, 0, "sum.next", "then"),
        (9, 0, 0, "quotient", "latch"),
        (10, 0, 1, "total", "entry"),
        (11, 0, 1, "total", "remainder"),
    ] {
        let program = with_operand(block, at, index, register);
        let report = vplanck::graph::verify(&program);
        let [fault] = report.faults() else { panic!("{report}") };
        assert_eq!((fault.rule.id(), fault.op, fault.operand), ("phi-dominance", Some((block, at)), Some(index)));
        assert_eq!(program.0[fault.incoming.unwrap().block].name, from);
        assert!(
            fault.path.first() == Some(&0) && !fault.path[..fault.path.len() - 1].contains(&fault.defined_in.unwrap())
        );
        let plan = vplanck::Plan::from_graph("wrong", &program).unwrap();
        assert!(vplanck::verify(&plan).breaks(vplanck::Rule::PHI_DOMINANCE), "{plan}");
    }
}

#[test]
fn its_plan_is_valid_and_reads_back() {
    let plan = vplanck::Plan::from_graph("guarded sum", &vectorize()).unwrap();
    let read: vplanck::Plan = plan.to_string().parse().unwrap();
    assert!(
        vplanck::verify(&plan).diagnostics().is_empty() && vplanck::verify(&read).diagnostics().is_empty(),
        "{plan}"
    );
    vplanck::assert_same_plan!(read, plan);
}

#[test]
#[should_panic(expected = "`quotient` is used in `latch`, which its definition does not dominate")]
fn the_assertion_panics_with_the_users_names() {
    vplanck::assert_valid!(with_operand(8, 0, 1, "quotient"));
}
