//! Running the binary and the model.

use std::io::Write;
use std::process::{Command, Stdio};

use mbm_sim::model::accounting::Accounting;
use mbm_sim::model::engine::{Engine, simulate};
use mbm_sim::model::outcome::Outcome;
use mbm_sim::model::scenario::Scenario;
use mbm_sim::spec::Spec;
use serde_json::Value;

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }

    /// Asserts that the input was refused in one line that holds `cause`.
    #[track_caller]
    pub fn refused(&self, cause: &str) {
        assert_eq!((self.code, self.stdout.as_str()), (2, ""), "{}", self.stderr);
        assert!(self.stderr.contains(cause) && self.stderr.lines().count() == 1, "{}", self.stderr);
    }
}

/// The binary, started in the crate's folder. `args` are split at spaces.
pub fn command(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mbm-sim"));
    command.args(args.split_whitespace()).current_dir(env!("CARGO_MANIFEST_DIR"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn piped(args: &str, input: impl AsRef<[u8]>) -> Ran {
    let mut child = command(args).spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
    // Input that is refused early is not read to its end.
    let feeder = std::thread::spawn(move || drop(stdin.write_all(&input)));
    let output = child.wait_with_output().unwrap();
    feeder.join().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code().expect("not killed"), stdout, stderr }
}

pub fn mbm(args: &str) -> Ran {
    piped(args, "")
}

pub fn scenario(description: &Value) -> Scenario {
    Spec::parse(&description.to_string()).unwrap().resolve(None).unwrap()
}

pub fn outcome_in(mode: Accounting, description: &Value) -> Outcome {
    simulate(&scenario(description), mode, Engine::Fast)
}

pub fn outcome(description: &Value) -> Outcome {
    outcome_in(Accounting::Correct, description)
}
