//! Warnings: said once, and kept for the JSON document.

use perftally_report::output::note;
use perftally_report::text::printable;

/// A client that sends endless junk must not fill memory or the screen.
const MOST_WARNINGS: usize = 200;

#[derive(Default)]
pub struct Messages {
    /// False while standard error carries rows for a program.
    pub is_shown: bool,
    pub is_verbose: bool,
    pub warnings: Vec<String>,
    /// The first warning that fails `--strict`.
    pub loss: Option<String>,
}

impl Messages {
    pub fn warn(&mut self, warning: impl AsRef<str>) {
        let warning = match self.warnings.len() {
            ..MOST_WARNINGS => warning.as_ref(),
            _ => "further warnings are left out",
        };
        if !self.warnings.iter().any(|earlier| earlier == warning) {
            self.show(&format!("ctl-stat: {warning}"));
            self.warnings.push(warning.to_owned());
        }
    }

    /// Warns that something which was asked for is not counted.
    pub fn warn_of_loss(&mut self, warning: impl AsRef<str>) {
        self.loss.get_or_insert_with(|| printable(warning.as_ref()));
        self.warn(warning);
    }

    pub fn show(&self, line: &str) {
        if self.is_shown {
            note(&printable(line));
        }
    }

    pub fn detail(&self, line: &str) {
        if self.is_verbose {
            self.show(line);
        }
    }
}
