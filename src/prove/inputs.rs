//! The inputs as variables.

use super::Unproved;
use super::booleans::MARGIN;
use super::memory::Origins;
use super::symbols::Symbols;
use super::terms::{Node, Term};
use crate::interpret::{Effort, Pair};
use crate::semantics::Domain;

/// A variable for each input and each global's address, with the objects that it may point into.
pub(super) struct Inputs {
    pub arguments: Vec<(Term, Origins)>,
    pub globals: Vec<(Term, Origins)>,
    /// Where a pointer that is loaded may point.
    pub shared: Origins,
}

impl Inputs {
    /// Also assumes what holds for every input.
    pub fn new(pair: &Pair, effort: Effort, symbols: &mut Symbols) -> Result<Inputs, Unproved> {
        let (terms, bits, count) = (&mut symbols.terms, pair.globals.space.pointer_bits, pair.globals.all.len());
        let pointers: Vec<_> = (0..pair.roles.len()).filter(|&index| pair.roles[index].ty.is_pointer()).collect();
        let is_usual =
            pointers.iter().all(|&index| pair.roles[index].ty.bits() == bits) && !pair.globals.space.big_endian;
        if count + pointers.len() >= Origins::BITS as usize || !is_usual {
            return Err(Unproved::Unsupported(
                "a big-endian target, pointers of two sizes, or so many pointers".into(),
            ));
        }
        let mut variable = |name: String, bits: u8, is_pointer: bool| {
            let variable = terms.intern(Node::Variable(name.into()), bits);
            if is_pointer {
                let least = 4 * MARGIN as u128;
                for (end, is_least) in [(least, true), ((1 << (bits - 1)) - least, false)] {
                    let end = terms.constant(end, bits);
                    let holds =
                        if is_least { terms.less(false, end, variable) } else { terms.less(false, variable, end) };
                    terms.assume(holds);
                }
                terms.pointers.insert(variable);
            }
            variable
        };
        let globals: Vec<_> =
            (0..count).map(|index| (variable(format!("global.{index}"), bits, true), 2 << index)).collect();
        let visible = pair.globals.all.values().zip(&globals).filter(|(global, _)| global.is_visible);
        let shared = visible.fold(1, |all, (_, global)| all | global.1);
        let mut arguments = Vec::new();
        for (index, role) in pair.roles.iter().enumerate() {
            let may_overlap =
                pair.roles.iter().any(|it| it.leader == role.leader && it.may_overlap) && effort.may_overlap;
            let own = 2 << (count + pointers.iter().position(|&it| it == role.leader).unwrap_or(0));
            let origins = if !role.ty.is_pointer() {
                Origins::MAX
            } else if may_overlap {
                shared
            } else {
                own
            };
            arguments.push((variable(format!("input.{index}"), role.ty.bits(), role.ty.is_pointer()), origins));
        }
        for (&(iteration, _), _) in arguments.iter().zip(&pair.roles).filter(|(_, role)| role.is_iteration) {
            let minus_one = terms.constant(u128::MAX, terms.bits(iteration));
            let counts = terms.less(true, minus_one, iteration);
            terms.assume(counts);
        }
        let alignments = pair.globals.all.values().map(|global| global.align.unwrap_or(4).into());
        let alignments = alignments.chain(pair.roles.iter().map(|role| role.known.zeros));
        for (&(variable, _), zeros) in globals.iter().chain(&arguments).zip(alignments) {
            let low = zeros.min(12).min(u32::from(symbols.terms.bits(variable)) - 1) as u8;
            // An access asks about just its own low bits.
            for low in 1..=low {
                let is_misaligned = symbols.is_misaligned(variable, low);
                symbols.fail_if(is_misaligned);
            }
        }
        Ok(Inputs { arguments, globals, shared })
    }
}
