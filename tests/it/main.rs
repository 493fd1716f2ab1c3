//! Integration tests, in one binary so that they link once.

mod audit;
mod command;
mod corpus;
mod dominance;
mod edits;
mod equivalence;
mod faults;
mod gate;
mod hunt;
mod ir_oracle;
mod mutants;
mod native;
mod own_graph;
mod passes;
mod pictures;
mod planning;
mod promises;
mod proofs;
mod random_c;
mod real_ir;
mod reduction;
mod refinement;
mod support;
mod text;
mod wrong_code;
