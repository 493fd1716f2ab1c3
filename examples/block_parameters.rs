//! A vectorizer whose blocks have parameters, as Cranelift's and MLIR's do. Its form is verified in place, and its
//! meaning is tested on the LLVM IR that it prints.

use std::fmt::Write;

use vplanck::graph::Graph;

// The vectorizer's own types.

/// A register's number, or a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Value {
    Register(usize),
    Constant(i64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Opcode {
    Add,
    IsLess,
    Load,
    Store,
}

/// It works on `lanes` neighbouring elements. A load and a store have an array and an index as their first inputs.
#[derive(Clone)]
struct Instruction {
    opcode: Opcode,
    lanes: i64,
    inputs: Vec<Value>,
    output: Option<usize>,
}

#[derive(Clone)]
struct Edge {
    target: usize,
    arguments: Vec<Value>,
}

/// With two edges, the last instruction picks one.
#[derive(Clone, Default)]
struct Block {
    parameters: Vec<usize>,
    code: Vec<Instruction>,
    edges: Vec<Edge>,
}

/// The first block's parameters are arrays that do not overlap.
#[derive(Clone)]
struct Function(Vec<Block>);

// The adapter.

#[rustfmt::skip]
impl Graph for Function {
    type Node = usize;
    type Op = (usize, usize);
    type Value = Value;
    fn entry(&self) -> usize { 0 }
    fn nodes(&self) -> impl Iterator<Item = usize> { 0..self.0.len() }
    fn successors(&self, block: usize) -> impl Iterator<Item = usize> { self.0[block].edges.iter().map(|edge| edge.target) }
    fn parameters(&self, block: usize) -> impl Iterator<Item = Value> { self.0[block].parameters.iter().copied().map(Value::Register) }
    fn arguments(&self, block: usize, position: usize) -> impl Iterator<Item = Value> { self.0[block].edges[position].arguments.iter().copied() }
    fn ops(&self, block: usize) -> impl Iterator<Item = Self::Op> { (0..self.0[block].code.len()).map(move |at| (block, at)) }
    fn operands(&self, (block, at): Self::Op) -> impl Iterator<Item = Value> { self.0[block].code[at].inputs.iter().copied() }
    fn results(&self, (block, at): Self::Op) -> impl Iterator<Item = Value> { self.0[block].code[at].output.map(Value::Register).into_iter() }
    fn is_live_in(&self, value: Value) -> bool { matches!(value, Value::Constant(_)) }
    fn node_index(&self, block: usize) -> Option<usize> { Some(block) }
    fn value_index(&self, value: Value) -> Option<usize> { if let Value::Register(number) = value { Some(number) } else { None } }
    fn node_name(&self, block: usize) -> String { format!("b{block}") }
    fn value_name(&self, value: Value) -> String { match value { Value::Register(number) => format!("%r{number}"), Value::Constant(it) => it.to_string() } }
}

// The printer.

impl Function {
    fn to_llvm(&self) -> String {
        let arrays: Vec<_> = self.0[0].parameters.iter().map(|number| format!("ptr noalias %r{number}")).collect();
        let mut text = format!("define void @f({}) {{\n", arrays.join(", "));
        for (number, block) in self.0.iter().enumerate() {
            _ = writeln!(text, "b{number}:");
            for (position, parameter) in block.parameters.iter().enumerate().filter(|_| number > 0) {
                let edges = self.nodes().flat_map(|from| self.0[from].edges.iter().map(move |edge| (from, edge)));
                let incoming = edges.filter(|(_, edge)| edge.target == number);
                let operand = |(from, edge): (usize, &Edge)| {
                    format!("[ {}, %b{from} ]", self.value_name(edge.arguments[position]))
                };
                _ = writeln!(text, "  %r{parameter} = phi i64 {}", Vec::from_iter(incoming.map(operand)).join(", "));
            }
            text.extend(
                self.ops(number).map(|(_, at)| self.instruction(&block.code[at], &format!("%at.{number}.{at}"))),
            );
            _ = match (&block.edges[..], block.code.last().and_then(|last| last.output)) {
                ([then, otherwise], Some(condition)) => {
                    writeln!(text, "  br i1 %r{condition}, label %b{}, label %b{}", then.target, otherwise.target)
                }
                ([only], _) => writeln!(text, "  br label %b{}", only.target),
                _ => writeln!(text, "  ret void"),
            };
        }
        text + "}\n"
    }

    fn instruction(&self, instruction: &Instruction, address: &str) -> String {
        let inputs: Vec<_> = instruction.inputs.iter().map(|&value| self.value_name(value)).collect();
        let (a, b, result) = (&inputs[0], &inputs[1], instruction.output.unwrap_or_default());
        let ty = if instruction.lanes == 1 { "i64".into() } else { format!("<{} x i64>", instruction.lanes) };
        let element = format!("  {address} = getelementptr i64, ptr {a}, i64 {b}\n");
        match instruction.opcode {
            Opcode::Add => format!("  %r{result} = add {ty} {a}, {b}\n"),
            Opcode::IsLess => format!("  %r{result} = icmp slt {ty} {a}, {b}\n"),
            Opcode::Load => format!("{element}  %r{result} = load {ty}, ptr {address}, align 8\n"),
            Opcode::Store => format!("{element}  store {ty} {}, ptr {address}, align 8\n", inputs[2]),
        }
    }
}

// The vectorizer's work.

/// `for i in 0..count { a[i] += b[i] }`
fn add_arrays(count: i64) -> Function {
    use Value::{Constant, Register};
    let scalar = |output, opcode, inputs: &[Value]| Instruction { opcode, lanes: 1, inputs: inputs.into(), output };
    let code = vec![
        scalar(Some(3), Opcode::Load, &[Register(0), Register(2)]),
        scalar(Some(4), Opcode::Load, &[Register(1), Register(2)]),
        scalar(Some(5), Opcode::Add, &[Register(3), Register(4)]),
        scalar(None, Opcode::Store, &[Register(0), Register(2), Register(5)]),
        scalar(Some(6), Opcode::Add, &[Register(2), Constant(1)]),
        scalar(Some(7), Opcode::IsLess, &[Register(6), Constant(count)]),
    ];
    let edge = |target, arguments: &[Value]| Edge { target, arguments: arguments.into() };
    Function(vec![
        Block { parameters: vec![0, 1], code: Vec::new(), edges: vec![edge(1, &[Constant(0)])] },
        Block { parameters: vec![2], code, edges: vec![edge(1, &[Register(6)]), edge(2, &[])] },
        Block::default(),
    ])
}

/// Takes the loop in steps of `lanes`. That is right only if they divide its count.
fn widen(mut function: Function, lanes: i64) -> Function {
    let [body @ .., step, _] = &mut function.0[1].code[..] else { return function };
    body.iter_mut().for_each(|instruction| instruction.lanes = lanes);
    step.inputs[1] = Value::Constant(lanes);
    function
}

fn main() {
    let scalar = add_arrays(64);
    let vector = widen(scalar.clone(), 4);
    vplanck::debug_assert_valid!(vector, "after widening");
    vplanck::assert_ir_equivalent!(scalar.to_llvm(), vector.to_llvm());
    print!("{}", vector.to_llvm());
}

#[test]
fn widening_keeps_the_meaning() {
    main();
}

#[test]
#[should_panic(expected = "the vector code has undefined behaviour")]
fn widening_without_a_remainder_is_caught() {
    let scalar = add_arrays(62);
    vplanck::assert_ir_equivalent!(scalar.to_llvm(), widen(scalar.clone(), 4).to_llvm());
}

#[test]
fn a_wrong_count_of_arguments_is_one_fault_that_names_its_edge() {
    for count in [0, 2] {
        let mut function = add_arrays(64);
        function.0[1].edges[0].arguments = vec![Value::Register(6); count];
        let report = vplanck::graph::verify(&function);
        let [fault] = report.faults() else { panic!("{report}") };
        assert_eq!(fault.message, format!("the edge from `b1` to `b1` has {count} argument(s) for 1 parameter(s)"));
    }
}

#[test]
fn an_argument_must_be_defined_where_its_edge_leaves() {
    let mut function = add_arrays(64);
    vplanck::assert_valid!(vplanck::Plan::from_graph("right", &function).unwrap());
    for (register, rule) in [(6, "phi-dominance"), (2, "phi-dominance"), (99, "undefined-value")] {
        function.0[0].edges[0].arguments = vec![Value::Register(register)];
        let report = vplanck::graph::verify(&function);
        let [fault] = report.faults() else { panic!("{report}") };
        assert_eq!((fault.rule.id(), fault.node, fault.operand), (rule, 1, Some(0)));
        assert!(vplanck::verify(&vplanck::Plan::from_graph("wrong", &function).unwrap()).breaks(fault.rule));
    }
}
