//! The man page, in roff. Subcommands are sections of their program's page.

use crate::table::Outline;

pub(crate) fn render(page: &Outline) -> String {
    let version = env!("CARGO_PKG_VERSION");
    let mut out = format!(".TH {} 1 \"\" \"perftally {version}\"\n.nh\n.ad l\n", escape(&page.name.to_uppercase()));
    out += &format!(".SH NAME\n{} \\- {}\n", escape(page.name), escape(page.about));
    let synopses: Vec<String> = [page].into_iter().chain(&page.subcommands).map(synopsis).collect();
    out += &format!(".SH SYNOPSIS\n{}", synopses.join(".br\n"));
    out += &format!(".SH OPTIONS\n{}", body(page));
    for subcommand in &page.subcommands {
        out += &format!(".SH \"{}\"\n", escape(&subcommand.name.to_uppercase()));
        out += &format!("{}.PP\n{}\n{}", synopsis(subcommand), escape(subcommand.about), body(subcommand));
    }
    out + ".SH \"SEE ALSO\"\nThe manual: \\fIdocs\\fR in the source, or \\fIshare/doc/perftally\\fR in the archive.\n"
}

fn synopsis(page: &Outline) -> String {
    let lines: Vec<String> =
        page.usage.iter().map(|usage| format!("\\fB{}\\fR {}\n", escape(page.name), escape(usage))).collect();
    lines.join(".br\n")
}

fn body(page: &Outline) -> String {
    let mut out = String::new();
    for (title, flags) in &page.sections {
        out += &format!(".SS \"{}\"\n", escape(title));
        for flag in flags {
            out += &format!(".TP\n\\fB{}\\fR\n{}\n", escape(flag.synopsis().trim()), escape(&flag.description()));
        }
    }
    if !page.examples.is_empty() {
        out += ".SS Examples\n";
    }
    for (purpose, line) in page.examples {
        out += &format!(".TP\n{}\n\\fB{}\\fR\n", escape(purpose), escape(line));
    }
    if !page.notes.is_empty() {
        out += ".SS Notes\n";
    }
    let notes: Vec<String> = page.notes.iter().map(|note| escape(note) + "\n").collect();
    out + &notes.join(".PP\n")
}

fn escape(text: &str) -> String {
    let text = text.replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq").replace('"', "\\(dq");
    if text.starts_with('.') { format!("\\&{text}") } else { text }
}
