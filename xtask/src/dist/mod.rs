//! `cargo xtask dist`: one archive, laid out as an installation prefix.

mod build;
mod notices;
mod stage;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};

use perftally_cli::{Command, Parsed};
use perftally_report::output::{self, cause};

use crate::failure::Failure;
use crate::workspace;
use stage::Stage;

pub const COMMAND: Command<()> = Command {
    examples: &[("Install for one user", "tar -xf \"$(cargo xtask dist)\" -C ~/.local --strip-components=1")],
    notes: &["Prints the path of the archive. Needs strip, GNU tar and the static C library."],
    ..Command::new("xtask dist", "Makes an archive of static programs, the marker library, man pages and completions")
};

const PROGRAMS: [&str; 3] = ["ctl-stat", "messaging", "mbm-sim"];
const LIBRARY: &str = "perftally-region";
const DOCUMENTS: &str = "share/doc/perftally";

/// Files and folders of the checkout, and the folder that each goes into.
const COPIED: [(&str, &str); 8] = [
    ("crates/region/include/perftally.h", "include"),
    ("scripts/perftally.sh", "share/perftally"),
    ("scripts/perftally.py", "share/perftally"),
    ("scripts/pick_groups.py", "share/perftally"),
    ("README.md", DOCUMENTS),
    ("docs", DOCUMENTS),
    ("LICENSE-MIT", DOCUMENTS),
    ("LICENSE-APACHE", DOCUMENTS),
];

pub fn main(args: Vec<OsString>) -> Result<(), Failure> {
    match COMMAND.parse(args)? {
        Parsed::Print(text) => return Ok(output::print(&text)?),
        Parsed::Run(line) if line.operands.is_empty() => {}
        Parsed::Run(_) => return Err(Failure::usage("dist takes no operand".to_owned())),
    }
    let target = build::host_target()?;
    let name = format!("perftally-{}-{target}", env!("CARGO_PKG_VERSION"));
    let stage = Stage::new(&workspace::target().join("dist"), &name)?;
    for (source, folder) in COPIED {
        stage.copy(&workspace::root().join(source), folder)?;
    }
    stage.write(&format!("{DOCUMENTS}/THIRD-PARTY-LICENSES"), &notices::collect(&target)?)?;
    let programs = build::static_programs(&target)?;
    for program in PROGRAMS {
        add_program(&stage, &programs, program)?;
    }
    for library in build::libraries()? {
        stage.copy_stripped(&library, "lib", "--strip-debug")?;
    }
    Ok(output::print(&format!("{}\n", stage.pack()?.display()))?)
}

fn add_program(stage: &Stage, built: &Path, name: &str) -> Result<(), String> {
    let program = stage.copy_stripped(&built.join(name), "bin", "--strip-all")?;
    for (kind, path) in [
        ("man", format!("share/man/man1/{name}.1")),
        ("bash", format!("share/bash-completion/completions/{name}")),
        ("zsh", format!("share/zsh/site-functions/_{name}")),
        ("fish", format!("share/fish/vendor_completions.d/{name}.fish")),
    ] {
        stage.write(&path, &stdout_of(process::Command::new(&program).args(["--generate", kind]))?)?;
    }
    Ok(())
}

/// Runs a tool, whose messages go to the user.
fn stdout_of(command: &mut process::Command) -> Result<String, String> {
    let name = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| format!("cannot run {name}: {}", cause(&error)))?;
    if !output.status.success() {
        return Err(format!("{name} failed ({})", output.status));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// A folder's entries, sorted.
fn entries(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let listed = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = listed.map_err(|error| format!("cannot list {}: {}", folder.display(), cause(&error)))?;
    paths.sort();
    Ok(paths)
}
