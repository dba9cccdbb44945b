//! A parsed command line, and the settings that several subcommands share.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use perftally_cli::{Arg, Line, UsageError};
use perftally_report::document;
use perftally_report::host::Host;
use perftally_report::output::{self, Destination};
use serde::Serialize;

use crate::flags::Key;

/// Why a subcommand could not do its work. The exit status is 2.
#[derive(Debug)]
pub struct Failure(pub String);

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self(cause)
    }
}

impl From<UsageError> for Failure {
    fn from(error: UsageError) -> Self {
        Self(error.0)
    }
}

pub struct Options {
    flags: Vec<Arg<Key>>,
    /// No subcommand takes more than one.
    pub operand: Option<PathBuf>,
}

impl Options {
    pub fn new(line: Line<Key>) -> Result<Self, Failure> {
        if let Some(extra) = line.operands.get(1) {
            return Err(format!("one file at a time: {extra:?} is a second").into());
        }
        Ok(Self { flags: line.flags, operand: line.operands.into_iter().next().map(PathBuf::from) })
    }

    /// The last one given wins.
    pub fn get(&self, key: Key) -> Option<&Arg<Key>> {
        self.flags.iter().rfind(|arg| arg.key == key)
    }

    pub fn number(&self, key: Key, range: std::ops::RangeInclusive<u64>) -> Result<Option<u64>, UsageError> {
        self.get(key).map(|arg| arg.number(range)).transpose()
    }

    pub fn named<T: FromStr<Err = String>>(&self, key: Key) -> Result<Option<T>, UsageError> {
        self.get(key).map(|arg| arg.text()?.parse().map_err(|cause| arg.invalid(cause))).transpose()
    }

    pub fn path(&self, key: Key) -> Result<Option<PathBuf>, UsageError> {
        self.get(key).map(Arg::path).transpose()
    }
}

/// Where the results go. Every path is checked before the work starts.
pub struct Outputs {
    json: Vec<Destination>,
    /// The picture, or the repaired log.
    pub extra: Option<Destination>,
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    let can_be_replaced = a != Path::new("-") && (a.is_file() || !a.exists());
    can_be_replaced && output::place(a).is_some_and(|place| output::place(b) == Some(place))
}

impl Outputs {
    pub fn prepare(options: &Options, extra: Key) -> Result<Self, Failure> {
        let (json, extra) = (options.path(Key::ExportJson)?, options.path(extra)?);
        let paths: Vec<PathBuf> =
            [&options.operand, &options.path(Key::Output)?, &json, &extra].into_iter().flatten().cloned().collect();
        if let Some((_, twice)) =
            paths.iter().enumerate().find(|(at, path)| paths[..*at].iter().any(|other| is_same_file(path, other)))
        {
            return Err(format!("{} is named twice, and would be overwritten", twice.display()).into());
        }
        let prepare = |path: Option<PathBuf>| path.as_deref().map(Destination::prepare).transpose();
        let mut outputs = Self { json: prepare(json)?.into_iter().collect(), extra: prepare(extra)? };
        if options.get(Key::Json).is_some() && !outputs.json_is_on_stdout() {
            outputs.json.push(Destination::Stdout);
        }
        if outputs.json_is_on_stdout() && outputs.extra.as_ref().is_some_and(Destination::is_stdout) {
            return Err("two outputs cannot share standard output; give one a file".to_owned().into());
        }
        Ok(outputs)
    }

    pub fn json_is_on_stdout(&self) -> bool {
        self.json.iter().any(Destination::is_stdout)
    }

    pub fn write_extra(&self, render: impl FnOnce() -> String) -> Result<(), String> {
        self.extra.as_ref().map_or(Ok(()), |destination| destination.write(&render()))
    }

    pub fn write_json(&self, schema: &str, host: Option<&Host>, body: &impl Serialize) -> Result<(), String> {
        if self.json.is_empty() {
            return Ok(());
        }
        let text = document::render(schema, host, body);
        self.json.iter().try_for_each(|destination| destination.write(&text))
    }

    /// `render` is told whether to use colour. The text gives way to data on standard output.
    pub fn write_text(&self, render: impl FnOnce(bool) -> String) -> Result<(), String> {
        if self.json_is_on_stdout() {
            return Ok(());
        }
        if self.extra.as_ref().is_some_and(Destination::is_stdout) {
            output::note(render(output::wants_colour(&std::io::stderr())).trim_end());
            return Ok(());
        }
        output::print(&render(output::wants_colour(&std::io::stdout())))
    }
}
