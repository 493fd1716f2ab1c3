//! What debug information says of a loop and of the values that a message names.

use super::Loop;

impl Loop<'_> {
    /// ` (file.c:3:5)`, or nothing without debug information.
    #[cfg(feature = "cli")]
    pub(crate) fn place_in_source(&self) -> String {
        self.source_place().map_or_else(String::new, |it| format!(" ({}:{}:{})", it.file, it.line, it.column))
    }

    /// `message`, and after it the variable or the line of each `` `%value` `` in it.
    pub(crate) fn in_source_terms(&self, message: &str) -> String {
        let function = self.function();
        let variables = self.prepared.variables.get_or_init(|| self.module.variable_names(function));
        let mut legend = Vec::new();
        for name in message.split('`').skip(1).step_by(2) {
            let Some(value) = self.prepared.named(name) else { continue };
            let place = function.inst(value).and_then(|inst| self.module.source_place(function, inst));
            let entry = match (variables.get(&value), place) {
                (Some(variable), _) if *variable != name[1..] => format!("`{name}` is `{variable}`"),
                (None, Some(place)) => format!("`{name}` is at {}:{}:{}", place.file, place.line, place.column),
                _ => continue,
            };
            if !legend.contains(&entry) {
                legend.push(entry);
            }
        }
        if legend.is_empty() { message.into() } else { format!("{message} ({})", legend.join(", ")) }
    }
}
