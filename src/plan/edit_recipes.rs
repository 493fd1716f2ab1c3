//! Inserting, moving, cloning and erasing recipes, and changing their operands. Use lists follow.

use smallvec::SmallVec;

use super::error::require;
use super::recipe::Operand;
use super::{
    Definition, EditError, Form, Kind, Label, NewRecipe, NodeId, OPERAND_MARK, Plan, Recipe, RecipeId, Use, ValueId,
};
use crate::diagnostic::Span;
use crate::ir::Flags;

/// A place for a recipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum At {
    /// First in the block.
    Start(NodeId),
    /// After the block's phis.
    AfterPhis(NodeId),
    /// Last in the block, but before its branch if it has one.
    BeforeBranch(NodeId),
    /// Last in the block.
    End(NodeId),
    /// Just before the recipe.
    Before(RecipeId),
    /// Just after the recipe.
    After(RecipeId),
}

impl Plan {
    /// The block of a place, and the recipe that follows it there.
    pub(super) fn resolve(&self, at: At) -> Result<(NodeId, Option<RecipeId>), EditError> {
        let block = match at {
            At::Before(recipe) | At::After(recipe) => self.check(recipe).map(|()| self[recipe].block)?,
            At::Start(block) | At::AfterPhis(block) | At::BeforeBranch(block) | At::End(block) => {
                self.check(block).map(|()| block)?
            }
        };
        require(!self[block].is_region(), "a region holds no recipes; name one of its blocks")?;
        let next = match at {
            At::Start(_) => self[block].first,
            At::AfterPhis(_) => self.recipes_in(block).find(|&recipe| !self[recipe].kind.is_phi()),
            At::BeforeBranch(_) => self.branch(block),
            At::End(_) => None,
            At::Before(recipe) => Some(recipe),
            At::After(recipe) => self[recipe].next,
        };
        Ok((block, next))
    }

    /// Adds a recipe.
    pub fn insert(&mut self, at: At, new: NewRecipe) -> Result<RecipeId, EditError> {
        let (block, next) = self.resolve(at)?;
        new.operands.iter().try_for_each(|&operand| self.check(operand))?;
        require(
            !new.kind.is_unknown() || new.kind.is_opaque() || !new.text.is_empty(),
            "an unknown recipe can only be read or cloned",
        )?;
        for label in &new.labels {
            if let Label::Node(from) = label {
                self.check(*from)?;
            }
        }
        Ok(self.insert_unchecked(block, next, new))
    }

    /// Adds a recipe, and gives its result.
    pub fn define(&mut self, at: At, new: NewRecipe) -> Result<ValueId, EditError> {
        require(!new.results.is_empty(), "this kind of recipe has no result; use `insert`")?;
        self.insert(at, new).map(|recipe| self[recipe].results[0])
    }

    pub(crate) fn insert_unchecked(&mut self, block: NodeId, next: Option<RecipeId>, new: NewRecipe) -> RecipeId {
        let NewRecipe { kind, form, flags, traits, operands, labels, results, detail, text, origin } = new;
        let id = self.recipes.insert(Recipe {
            kind,
            form,
            flags,
            traits,
            block,
            previous: None,
            next: None,
            operands: SmallVec::new(),
            results: SmallVec::new(),
            labels,
            detail,
            text,
            span: Span::default(),
            origin,
        });
        for (name, ty) in results {
            let value = self.new_value(&name, Definition::Recipe(id), ty);
            self.recipes[id].results.push(value);
        }
        operands.into_iter().for_each(|value| self.attach(id, value, Span::default()));
        self.link(id, block, next);
        id
    }

    /// A description of `recipe`, from which a changed copy can be inserted.
    pub(crate) fn describe(&self, recipe: RecipeId) -> NewRecipe {
        let original = &self[recipe];
        let result = |&value: &ValueId| {
            let name = &self[value].name;
            let is_numbered =
                name.strip_prefix("vp<%").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
            let without_suffix = name.rfind('>').map_or("", |end| &name[..=end]);
            (if is_numbered { "" } else { without_suffix }.into(), self[value].ty.clone())
        };
        NewRecipe {
            kind: original.kind,
            form: original.form,
            flags: original.flags,
            traits: original.traits,
            operands: original.operands().collect(),
            labels: original.labels.clone(),
            results: original.results.iter().map(result).collect(),
            detail: original.detail.clone(),
            text: original.text.clone(),
            origin: original.origin,
        }
    }

    /// Adds a copy of `recipe`, with the same operands and new results.
    pub fn clone_recipe(&mut self, recipe: RecipeId, at: At) -> Result<RecipeId, EditError> {
        self.check(recipe)?;
        self.insert(at, self.describe(recipe))
    }

    /// Moves a recipe, within its block or to another.
    pub fn move_recipe(&mut self, recipe: RecipeId, at: At) -> Result<(), EditError> {
        self.check(recipe)?;
        let (block, next) = self.resolve(at)?;
        if next != Some(recipe) {
            self.unlink(recipe);
            self.link(recipe, block, next);
        }
        Ok(())
    }

    /// Erases a recipe whose results nothing else uses.
    pub fn erase(&mut self, recipe: RecipeId) -> Result<(), EditError> {
        self.erase_all(&[recipe])
    }

    /// Erases recipes whose results only they use, such as a dead phi and its increment.
    pub fn erase_all(&mut self, recipes: &[RecipeId]) -> Result<(), EditError> {
        recipes.iter().try_for_each(|&recipe| self.check(recipe))?;
        let mut doomed = SmallVec::<[RecipeId; 4]>::from_slice(recipes);
        doomed.sort_unstable();
        doomed.dedup();
        for &result in doomed.iter().flat_map(|&recipe| &self[recipe].results) {
            let survives = |used: &Use| doomed.binary_search(&used.recipe).is_err();
            if self[result].uses.iter().any(survives) || self.declarations.iter().any(|it| it.value == result) {
                let name = &self[result].name;
                return Err(EditError::StillUsed(if name.is_empty() {
                    "the result".into()
                } else {
                    format!("`{name}`")
                }));
            }
        }
        doomed.iter().for_each(|&recipe| self.truncate_operands(recipe, 0));
        for recipe in doomed {
            self.unlink(recipe);
            for result in self.recipes.remove(recipe).into_iter().flat_map(|erased| erased.results) {
                self.values.remove(result);
            }
        }
        Ok(())
    }

    /// Changes one operand.
    pub fn set_operand(&mut self, recipe: RecipeId, index: usize, value: ValueId) -> Result<(), EditError> {
        self.check(recipe).and(self.check(value))?;
        let count = self[recipe].operands.len();
        if index >= count {
            return Err(EditError::NoSuchOperand { index, count });
        }
        self.source = None;
        self.release(recipe, index);
        let uses = &mut self.values[value].uses;
        self.recipes[recipe].operands[index] = Operand { value, slot: uses.len() as u32, span: Span::default() };
        uses.push(Use { recipe, index });
        Ok(())
    }

    /// Adds an operand at the end, such as a mask or a header phi's back-edge value.
    pub fn push_operand(&mut self, recipe: RecipeId, value: ValueId) -> Result<(), EditError> {
        self.check(recipe).and(self.check(value))?;
        require(self[recipe].labels.is_empty(), "this phi's operands have labels; use `push_incoming`")?;
        let Recipe { kind, text, .. } = &mut self.recipes[recipe];
        match text.rfind(OPERAND_MARK) {
            _ if *kind == Kind::IrPhi || text.is_empty() => {}
            _ if *kind == Kind::Blend => text.clear(),
            Some(last) => text.insert_str(last + 1, ", \u{2}"),
            None => text.push_str(" \u{2}"),
        }
        self.source = None;
        self.attach(recipe, value, Span::default());
        Ok(())
    }

    /// Adds an operand to a phi, labelled with the block that it comes from.
    pub fn push_incoming(&mut self, phi: RecipeId, value: ValueId, from: NodeId) -> Result<(), EditError> {
        self.check(phi).and(self.check(value)).and(self.check(from))?;
        let is_labelled = self[phi].kind.is_phi() && self[phi].labels.len() == self[phi].operands.len();
        require(is_labelled, "this is not a phi with labels; use `push_operand`")?;
        self.forget_text(phi);
        self.attach(phi, value, Span::default());
        self.recipes[phi].labels.push(Label::Node(from));
        Ok(())
    }

    /// Makes every use of `old` a use of `new`, the declared trip count included.
    pub fn replace_uses(&mut self, old: ValueId, new: ValueId) -> Result<(), EditError> {
        self.replace_uses_where(old, new, |_| true)?;
        // A line of any kind that names a recipe's result is a use of it.
        let is_result = self.defining_recipe(old).is_some();
        self.declarations
            .iter_mut()
            .filter(|it| it.value == old && (is_result || it.symbol == Some(super::Symbol::TripCount)))
            .for_each(|it| it.value = new);
        self.source = None;
        Ok(())
    }

    /// Makes the uses of `old` for which `choose` is true uses of `new`.
    pub fn replace_uses_where(
        &mut self,
        old: ValueId,
        new: ValueId,
        choose: impl FnMut(&Use) -> bool,
    ) -> Result<(), EditError> {
        self.check(old).and(self.check(new))?;
        let chosen: SmallVec<[Use; 4]> = self[old].uses.iter().copied().filter(choose).collect();
        chosen.into_iter().try_for_each(|used| self.set_operand(used.recipe, used.index, new))
    }

    /// Changes an IR operation's flags.
    pub fn set_flags(&mut self, recipe: RecipeId, flags: Flags) -> Result<(), EditError> {
        self.restyle(recipe, |recipe| recipe.flags = flags)
    }

    /// Changes an IR operation's form. A store's operands are put in the order that the new form takes.
    pub fn set_form(&mut self, recipe: RecipeId, form: Form) -> Result<(), EditError> {
        self.check(recipe)?;
        let access = self[recipe].address().zip(self[recipe].stored_value());
        self.restyle(recipe, |recipe| recipe.form = form)?;
        if let Some((address, value)) = access {
            let address_index = usize::from(form != Form::Widen);
            self.set_operand(recipe, address_index, address)?;
            self.set_operand(recipe, 1 - address_index, value)?;
        }
        Ok(())
    }

    fn restyle(&mut self, recipe: RecipeId, change: impl FnOnce(&mut Recipe)) -> Result<(), EditError> {
        self.check(recipe)?;
        require(self[recipe].opcode().is_some(), "only an IR operation has a form and flags to change")?;
        change(&mut self.recipes[recipe]);
        self.forget_text(recipe);
        Ok(())
    }

    /// The recipe prints in the standard way from now on. A wrapped phi's text is its IR, and stays.
    pub(crate) fn forget_text(&mut self, recipe: RecipeId) {
        self.source = None;
        if self[recipe].kind != Kind::IrPhi {
            self.recipes[recipe].text.clear();
        }
    }

    /// Keeps the operands, and their labels, whose index passes `keep`.
    pub(crate) fn retain_operands(&mut self, recipe: RecipeId, keep: impl Fn(usize) -> bool) {
        let kept: SmallVec<[ValueId; 4]> =
            self[recipe].operands().enumerate().filter(|it| keep(it.0)).map(|it| it.1).collect();
        let mut indices = 0..;
        self.recipes[recipe].labels.retain(|_| indices.next().is_some_and(&keep));
        self.truncate_operands(recipe, 0);
        kept.into_iter().for_each(|value| self.attach(recipe, value, Span::default()));
        self.forget_text(recipe);
    }

    /// Drops the last operand, and its mark in the remembered text.
    pub(crate) fn pop_operand(&mut self, recipe: RecipeId) {
        self.source = None;
        self.truncate_operands(recipe, self[recipe].operands.len().saturating_sub(1));
        let text = &mut self.recipes[recipe].text;
        if let Some(last) = text.rfind(OPERAND_MARK) {
            text.replace_range(text[..last].trim_end_matches([',', ' ']).len()..=last, "");
        }
    }

    pub(crate) fn attach(&mut self, recipe: RecipeId, value: ValueId, span: Span) {
        let (operands, uses) = (&mut self.recipes[recipe].operands, &mut self.values[value].uses);
        operands.push(Operand { value, slot: uses.len() as u32, span });
        uses.push(Use { recipe, index: operands.len() - 1 });
    }

    fn truncate_operands(&mut self, recipe: RecipeId, len: usize) {
        (len..self[recipe].operands.len()).for_each(|index| self.release(recipe, index));
        self.recipes[recipe].operands.truncate(len);
    }

    /// Takes an operand out of its value's use list.
    fn release(&mut self, recipe: RecipeId, index: usize) {
        let Operand { value, slot, .. } = self[recipe].operands[index];
        let uses = &mut self.values[value].uses;
        uses.swap_remove(slot as usize);
        if let Some(moved) = uses.get(slot as usize) {
            self.recipes[moved.recipe].operands[moved.index].slot = slot;
        }
    }

    pub(super) fn link(&mut self, recipe: RecipeId, block: NodeId, next: Option<RecipeId>) {
        self.source = None;
        let before_next = next.map_or(&mut self.nodes[block].last, |next| &mut self.recipes[next].previous);
        let previous = before_next.replace(recipe);
        *previous.map_or(&mut self.nodes[block].first, |previous| &mut self.recipes[previous].next) = Some(recipe);
        let linked = &mut self.recipes[recipe];
        (linked.block, linked.previous, linked.next) = (block, previous, next);
    }

    pub(super) fn unlink(&mut self, recipe: RecipeId) {
        self.source = None;
        let Recipe { block, previous, next, .. } = self[recipe];
        *previous.map_or(&mut self.nodes[block].first, |previous| &mut self.recipes[previous].next) = next;
        *next.map_or(&mut self.nodes[block].last, |next| &mut self.recipes[next].previous) = previous;
    }
}
