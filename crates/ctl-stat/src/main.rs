//! Counts the part of a program that matters.
#![cfg_attr(not(test), no_main)]

mod compare;
mod counts;
mod export;
mod fatal;
mod list;
mod messages;
mod output;
mod probe;
mod regions;
mod run;
mod selection;
mod stat;
mod sys;

use std::ffi::OsString;

use perftally_cli::{Command, Line, Parsed};
use perftally_report::output::{note, print};

use fatal::Fatal;

/// Called from `sys`. Returns the exit status.
fn run_program(mut args: Vec<OsString>) -> u8 {
    let rest = || args[1..].to_vec();
    let result = match args.first().and_then(|word| word.to_str()) {
        Some("probe") => dispatch(&probe::COMMAND, rest(), probe::main),
        Some("list") => dispatch(&list::COMMAND, rest(), list::main),
        Some("compare") => dispatch(&compare::COMMAND, rest(), compare::main).map_err(|fatal| fatal.with_status(2)),
        Some(regions::EMPTY_REGIONS_FLAG) => regions::run_empty_regions(&rest()),
        first => {
            if first == Some("stat") {
                args.remove(0);
            }
            stat::refuse_perf_subcommands(&args).and_then(|()| dispatch(&stat::COMMAND, args, stat::main))
        }
    };
    result.unwrap_or_else(|fatal| {
        note(&format!("ctl-stat: {}", fatal.message));
        fatal.status
    })
}

fn dispatch<K: Copy + Sync>(
    command: &Command<K>,
    args: Vec<OsString>,
    main: fn(Line<K>) -> Result<u8, Fatal>,
) -> Result<u8, Fatal> {
    match command.parse(args)? {
        Parsed::Run(line) => main(line),
        Parsed::Print(text) => Ok(print(&text).map(|()| 0)?),
    }
}
