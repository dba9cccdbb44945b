//! The text of `--help`.

use crate::table::Outline;

const WIDTH: usize = 100;
const DESCRIPTION_COLUMN: usize = 32;

pub(crate) fn render(page: &Outline) -> String {
    let mut out = wrap(&format!("{} - {}", page.name, page.about), 0);
    out += "\nUsage:\n";
    for usage in page.usage {
        out += &format!("  {} {usage}\n", page.name);
    }
    if !page.subcommands.is_empty() {
        out += "\nSubcommands (each has its own --help):\n";
        for subcommand in &page.subcommands {
            out += &entry(subcommand.word(), subcommand.about);
        }
    }
    for (title, flags) in &page.sections {
        out += &format!("\n{title}:\n");
        for flag in flags {
            out += &entry(&flag.synopsis(), &flag.description());
        }
    }
    if !page.examples.is_empty() {
        out += "\nExamples:\n";
        for (purpose, line) in page.examples {
            out += &format!("  # {purpose}\n  {line}\n");
        }
    }
    for note in page.notes {
        out += &format!("\n{}", wrap(note, 0));
    }
    out
}

fn entry(term: &str, description: &str) -> String {
    let description = wrap(description, DESCRIPTION_COLUMN);
    let room = DESCRIPTION_COLUMN - 2;
    if term.len() < room {
        format!("  {term:room$}{description}")
    } else {
        format!("  {term}\n{:DESCRIPTION_COLUMN$}{description}", "")
    }
}

/// Breaks `text`, which starts at column `indent`, into lines that keep that indent.
fn wrap(text: &str, indent: usize) -> String {
    let mut out = String::new();
    let mut column = indent;
    for word in text.split_whitespace() {
        if column > indent && column + 1 + word.len() > WIDTH {
            out += &format!("\n{:indent$}", "");
            column = indent;
        } else if column > indent {
            out.push(' ');
            column += 1;
        }
        out += word;
        column += word.len();
    }
    out + "\n"
}
