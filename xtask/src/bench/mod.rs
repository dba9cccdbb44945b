//! `cargo xtask bench`: runs all three programs on this machine, and reports.

mod baseline;
mod chart;
mod html;
mod measure;
mod options;
mod report;
mod sections;
mod view;

use std::ffi::OsString;
use std::{fs, io};

use perftally_cli::Parsed;
use perftally_report::output::{self, Destination};

pub use self::measure::{MODES, Mode};
pub use self::options::COMMAND;
use self::options::Options;
use self::report::Report;
use crate::failure::Failure;
use crate::lab::Lab;
use crate::workspace;

pub fn main(args: Vec<OsString>) -> Result<(), Failure> {
    let options = match COMMAND.parse(args)? {
        Parsed::Print(text) => return Ok(output::print(&text)?),
        Parsed::Run(line) => Options::resolve(&line)?,
    };
    let page_path = options.html.clone().unwrap_or_else(|| {
        let folder = workspace::target().join("bench");
        // If this fails, preparing the page says why.
        let _ = fs::create_dir_all(&folder);
        folder.join("report.html")
    });
    let page = Destination::prepare(&page_path).map_err(Failure::usage)?;
    let json: Result<Vec<_>, _> = options.json.iter().map(|path| Destination::prepare(path)).collect();
    let json = json.map_err(Failure::usage)?;
    if options.json.contains(&page_path) || json.iter().any(|file| file.replaces(&page_path)) {
        return Err(Failure::usage("the page and the JSON document cannot go to the same place".to_owned()));
    }
    if options.baseline.as_deref().is_some_and(|path| page.replaces(path)) {
        return Err(Failure::usage("the page would overwrite the baseline".to_owned()));
    }
    let saved = options.baseline.as_deref().map(|path| baseline::load(path, options.quick));
    let saved = saved.transpose().map_err(Failure::usage)?;

    let mut report = run(&options)?;
    if let Some(saved) = saved {
        baseline::compare(&saved, &mut report);
    }

    let sections = sections::of(&report);
    let mut written: Vec<_> = json.iter().map(|file| file.write(&report.document())).collect();
    if !json.iter().chain([&page]).any(Destination::is_stdout) {
        written.push(output::print(&view::text(&sections, output::wants_colour(&io::stdout()))));
    }
    let announce = |()| output::note(&format!("This report as a page: {}", page_path.display()));
    written.push(page.write(&html::page(&report, &sections)).map(announce));
    written.into_iter().collect::<Result<(), _>>()?;
    if report.failures.is_empty() { Ok(()) } else { Err(report.failures.join("\n").into()) }
}

fn run(options: &Options) -> Result<Report, Failure> {
    let binaries = options.binaries.clone().map_or_else(workspace::build_release, Ok)?;
    let lab = Lab::new(binaries, options.quick, measure::steps(options))?;
    let report = measure::everything(&lab, options);
    match lab.interruption() {
        Some(signal) => Err(Failure { message: "interrupted; no report".to_owned(), status: 128 + signal }),
        None => Ok(report),
    }
}
