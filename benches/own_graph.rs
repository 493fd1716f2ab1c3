//! Verifies a chain of guarded operations through the trait, and prints the nanoseconds. The argument is how many.

use vplanck::graph::{Graph, PhiClass};

/// Diamonds of three blocks with four operations each. An operation's number is its result.
struct Chain {
    blocks: u32,
}

impl Graph for Chain {
    type Node = u32;
    type Op = u32;
    type Value = u32;

    fn entry(&self) -> u32 {
        0
    }

    fn nodes(&self) -> impl Iterator<Item = u32> {
        0..self.blocks
    }

    fn successors(&self, block: u32) -> impl Iterator<Item = u32> {
        (block + 1..=block + if block.is_multiple_of(3) { 2 } else { 1 }).filter(|&next| next < self.blocks)
    }

    fn ops(&self, block: u32) -> impl Iterator<Item = u32> {
        4 * block + 4..4 * block + 8
    }

    fn operands(&self, op: u32) -> impl Iterator<Item = u32> {
        if self.phi(op).is_some() { [op - 5, op - 1] } else { [op - 1, 0] }.into_iter()
    }

    fn results(&self, op: u32) -> impl Iterator<Item = u32> {
        [op].into_iter()
    }

    fn phi(&self, op: u32) -> Option<PhiClass> {
        (op.is_multiple_of(12) && op > 0).then_some(PhiClass::General)
    }

    fn is_live_in(&self, value: u32) -> bool {
        value < 4
    }

    fn node_index(&self, block: u32) -> Option<usize> {
        Some(block as usize)
    }

    fn value_index(&self, value: u32) -> Option<usize> {
        Some(value as usize)
    }
}

fn main() {
    let ops: u32 = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(1_000_000);
    let chain = Chain { blocks: ops / 4 };
    let time = |_| {
        let start = std::time::Instant::now();
        vplanck::assert_valid!(std::hint::black_box(&chain));
        start.elapsed().as_nanos()
    };
    println!("{}", (0..5).map(time).min().unwrap_or_default());
}
