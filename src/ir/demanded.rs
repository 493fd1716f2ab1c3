//! Which bits of an integer the rest of its function uses.

use rustc_hash::FxHashMap;

use super::{Function, Inst, InstId, Opcode, Type, Value};

fn ones(ty: &Type) -> u128 {
    match *ty {
        Type::Int(bits @ 1..=128) => u128::MAX >> (128 - bits),
        _ => u128::MAX,
    }
}

impl Function {
    /// By instruction. Flags such as `nsw` do not count as uses, as they do not for LLVM.
    pub(crate) fn demanded_bits(&self) -> FxHashMap<InstId, u128> {
        let mut demanded = FxHashMap::<InstId, u128>::default();
        let mut work: Vec<InstId> = self.inst_ids().filter(|&id| self[id].opcode != Opcode::DebugRecord).collect();
        while let Some(user) = work.pop() {
            let of_result = demanded.get(&user).copied().unwrap_or(0);
            for (index, operand) in self[user].operands.iter().enumerate() {
                let (Value::Inst(id), true) = (operand.value, operand.ty.is_int()) else { continue };
                let bits = self.demanded_of_operand(&self[user], index, of_result) & ones(&operand.ty);
                let known = demanded.entry(id).or_default();
                if bits & !*known != 0 {
                    *known |= bits;
                    work.push(id);
                }
            }
        }
        demanded
    }

    fn demanded_of_operand(&self, user: &Inst, index: usize, of_result: u128) -> u128 {
        let other = user.operands.get(index ^ 1).and_then(|it| self.constant(it.value)?.as_int()).map(|it| it as u128);
        let shift = other.filter(|&by| index == 0 && by < 128);
        let up_to_highest = u128::MAX.checked_shr(of_result.leading_zeros()).unwrap_or(0);
        let own = ones(&user.operands[index].ty);
        let sign = own - (own >> 1);
        match (user.opcode, shift) {
            _ if !matches!(user.ty, Type::Int(..=128)) => u128::MAX,
            (Opcode::Trunc | Opcode::ZExt | Opcode::Xor | Opcode::Phi | Opcode::Freeze, _) => of_result,
            (Opcode::Select, _) if index > 0 => of_result,
            (Opcode::SExt, _) if of_result & !own != 0 => of_result | sign,
            (Opcode::SExt, _) => of_result,
            (Opcode::And, _) => of_result & other.unwrap_or(u128::MAX),
            (Opcode::Or, _) => of_result & !other.unwrap_or(0),
            (Opcode::Add | Opcode::Sub | Opcode::Mul, _) => up_to_highest,
            (Opcode::Shl, Some(by)) if user.flags.is_empty() => of_result >> by,
            (Opcode::LShr, Some(by)) if user.flags.is_empty() => of_result << by,
            (Opcode::AShr, Some(by)) if user.flags.is_empty() => of_result << by | sign,
            _ => u128::MAX,
        }
    }
}
