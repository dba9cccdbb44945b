//! Completion scripts for bash, zsh and fish.

use crate::table::{Outline, Spec, Takes};

fn takes_path(flag: &Spec) -> bool {
    matches!(flag.value_name(), Some("FILE" | "DIR"))
}

fn subcommand_words(page: &Outline) -> String {
    page.subcommands.iter().map(Outline::word).collect::<Vec<_>>().join(" ")
}

fn spellings(flag: &Spec) -> Vec<String> {
    flag.short.map(|letter| format!("-{letter}")).into_iter().chain([format!("--{}", flag.long)]).collect()
}

pub(crate) fn bash(page: &Outline) -> String {
    let function = format!("_{}", page.name.replace('-', "_"));
    let mut out = format!("{function}() {{\n");
    out += "  local cur=${COMP_WORDS[COMP_CWORD]} prev=${COMP_WORDS[COMP_CWORD - 1]} flags words=\n";
    out += "  case ${COMP_WORDS[1]} in\n";
    for subcommand in &page.subcommands {
        out += &bash_case(subcommand.word(), subcommand);
    }
    out += &bash_case("*", page);
    out += "  esac\n";
    out += &format!("  [[ $COMP_CWORD -eq 1 ]] && words='{}'\n", subcommand_words(page));
    out += "  [[ $cur == -* ]] && words=$flags\n";
    out += "  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$cur\")\n";
    out + &format!("}}\ncomplete -o bashdefault -o default -F {function} {}\n", page.name)
}

fn bash_case(pattern: &str, page: &Outline) -> String {
    let flags: Vec<String> = page.flags().flat_map(spellings).collect();
    let mut out = format!("    {pattern})\n      flags='{}'\n", flags.join(" "));
    for flag in page.flags().filter(|flag| !flag.choices.is_empty()) {
        let tests: Vec<String> = spellings(flag).iter().map(|name| format!("$prev == '{name}'")).collect();
        out += &format!("      [[ {} ]] && words='{}'\n", tests.join(" || "), flag.choices.join(" "));
    }
    out + "      ;;\n"
}

pub(crate) fn zsh(page: &Outline) -> String {
    let mut out = format!("#compdef {}\n\ncase $words[2] in\n", page.name);
    for subcommand in &page.subcommands {
        out += &format!("  {})\n    shift words\n    (( CURRENT-- ))\n", subcommand.word());
        out += &zsh_arguments(subcommand);
    }
    out += "  *)\n";
    if !page.subcommands.is_empty() {
        out += &format!("    (( CURRENT == 2 )) && compadd {}\n", subcommand_words(page));
    }
    out + &zsh_arguments(page) + "esac\n"
}

fn zsh_arguments(page: &Outline) -> String {
    let mut out = "    _arguments -s -S \\\n".to_owned();
    for flag in page.flags() {
        let help = flag.help.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('\'', "'\\''");
        let action = match flag.choices {
            [] if takes_path(flag) => "_files".to_owned(),
            [] => " ".to_owned(),
            words => format!("({})", words.join(" ")),
        };
        for name in spellings(flag) {
            let is_long = name.starts_with("--");
            let (joint, value) = match flag.takes {
                Takes::Nothing => ("", String::new()),
                Takes::Value(_) => (if is_long { "=" } else { "+" }, format!(":value:{action}")),
                Takes::Optional(_) => (if is_long { "=-" } else { "-" }, format!("::value:{action}")),
            };
            out += &format!("      '*{name}{joint}[{help}]{value}' \\\n");
        }
    }
    let operands = if page.runs_a_command { "*::command:_normal" } else { "*:file:_files" };
    out + &format!("      '{operands}'\n    ;;\n")
}

pub(crate) fn fish(page: &Outline) -> String {
    let quote = |text: &str| format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"));
    let mut out = String::new();
    let mut pages = vec![(page, format!("not __fish_seen_subcommand_from {}", subcommand_words(page)))];
    for subcommand in &page.subcommands {
        let (word, about) = (subcommand.word(), quote(subcommand.about));
        out += &format!("complete -c {} -n __fish_use_subcommand -a {word} -d {about}\n", page.name);
        pages.push((subcommand, format!("__fish_seen_subcommand_from {word}")));
    }
    for (part, condition) in pages {
        for flag in part.flags() {
            out += &format!("complete -c {} -n '{condition}' -l {}", page.name, flag.long);
            if let Some(letter) = flag.short {
                out += &format!(" -s {letter}");
            }
            if let Takes::Value(_) = flag.takes {
                out += if takes_path(flag) { " -r" } else { " -x" };
            }
            if !flag.choices.is_empty() {
                out += &format!(" -a '{}'", flag.choices.join(" "));
            }
            out += &format!(" -d {}\n", quote(flag.help));
        }
    }
    out
}
