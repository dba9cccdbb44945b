//! `--json` and `--export-json` for the subcommands, whose text goes to standard output.

use std::path::Path;

use perftally_cli::{Arg, Flag};
use perftally_report::output::{Destination, print};

use crate::fatal::Fatal;

pub const fn json_flag<K: Copy>(key: K) -> Flag<K> {
    Flag::switch(key, "json", "Print the JSON document in place of the text")
}

pub const fn export_flag<K: Copy>(key: K) -> Flag<K> {
    Flag::value(key, "export-json", "FILE", "Write the JSON document; - is standard output")
}

#[derive(Default)]
pub struct Exports(Vec<Destination>);

impl Exports {
    /// Takes either flag.
    pub fn add<K>(&mut self, arg: &Arg<K>) -> Result<(), Fatal> {
        let destination = if arg.has_value() { Destination::prepare(&arg.path()?)? } else { Destination::Stdout };
        if !(destination.is_stdout() && self.replaces_text()) {
            self.0.push(destination);
        }
        Ok(())
    }

    pub fn replaces_text(&self) -> bool {
        self.0.iter().any(Destination::is_stdout)
    }

    pub fn replaces_file(&self, path: &Path) -> bool {
        self.0.iter().any(|destination| destination.replaces(path))
    }

    /// A failure to print the text does not lose the document.
    pub fn write(&self, text: &str, document: impl FnOnce() -> String) -> Result<(), Fatal> {
        let printed = if self.replaces_text() { Ok(()) } else { print(text) };
        if !self.0.is_empty() {
            let document = document();
            self.0.iter().try_for_each(|destination| destination.write(&document))?;
        }
        Ok(printed?)
    }
}
