//! Integration tests, in one binary so that they link once.

mod command;
mod corpus;
mod dominance;
mod edits;
mod equivalence;
mod ir_oracle;
mod pictures;
mod planning;
mod real_ir;
mod reduction;
mod support;
mod text;
