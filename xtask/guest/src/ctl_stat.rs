//! Runs ctl-stat, and picks its output apart. Each command and its output go to the console.

use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum User {
    Root = 0,
    Ordinary = 1000,
}

pub struct Output {
    pub status: Option<i32>,
    pub stdout: String,
    /// Standard error, where reports and advice go.
    pub report: String,
}

impl User {
    /// `line` is split at spaces.
    pub fn attempt(self, line: &str) -> Output {
        println!("{} ctl-stat {line}", if self == User::Root { '#' } else { '$' });
        let mut command = Command::new("/ctl-stat");
        command.args(line.split_whitespace()).uid(self as u32).gid(self as u32);
        let output = command.output().expect("ctl-stat starts");
        let [stdout, report] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        let one_line = serde_json::from_str(&stdout).map(|document: Value| format!("{document}\n"));
        print!("{}{report}", one_line.as_ref().unwrap_or(&stdout));
        Output { status: output.status.code(), stdout, report }
    }

    #[track_caller]
    pub fn run(self, line: &str) -> Output {
        let output = self.attempt(line);
        assert_eq!(output.status, Some(0), "the exit status of ctl-stat {line}");
        output
    }

    /// Counts the workload `steps`, with a document on standard output.
    #[track_caller]
    pub fn count(self, options: &str, steps: &str) -> Output {
        self.run(&format!("--export-json - {options} /init work {steps}"))
    }
}

impl Output {
    #[track_caller]
    pub fn document(&self) -> Value {
        serde_json::from_str(&self.stdout).expect("a JSON document")
    }

    #[track_caller]
    pub fn first_run(&self) -> Value {
        self.document()["runs"][0].take()
    }

    #[track_caller]
    pub fn counters(&self) -> Vec<Value> {
        items(&self.first_run()["counters"]).to_vec()
    }

    #[track_caller]
    pub fn region_counters(&self, label: &str) -> Vec<Value> {
        items(&find(&self.first_run()["regions"], "label", label)["counters"]).to_vec()
    }

    /// The fields of each line of `-x,`.
    pub fn csv_rows(&self) -> Vec<Vec<&str>> {
        self.report.lines().map(|line| line.split(',').collect()).collect()
    }

    #[track_caller]
    pub fn assert_says(&self, text: &str) {
        assert!(self.report.contains(text), "the report does not say '{text}'");
    }
}

#[track_caller]
pub fn items(list: &Value) -> &[Value] {
    let Some(items) = list.as_array() else { panic!("{list} is not a list") };
    items
}

#[track_caller]
pub fn find<'a>(list: &'a Value, key: &str, wanted: &str) -> &'a Value {
    let Some(item) = items(list).iter().find(|item| item[key] == wanted) else { panic!("no {key} is '{wanted}'") };
    item
}

#[track_caller]
pub fn number(object: &Value, key: &str) -> f64 {
    let Some(number) = object[key].as_f64() else { panic!("no {key} in {object}") };
    number
}

/// Returns the error, in percent.
#[track_caller]
pub fn assert_within(percent: f64, measured: f64, truth: u64) -> f64 {
    let error = (measured / truth as f64 - 1.0).abs() * 100.0;
    assert!(error <= percent, "{measured} is {error:.3}% from {truth}, and {percent}% is allowed");
    error
}

/// Returns the figures to report.
#[track_caller]
pub fn assert_count(percent: f64, counter: &Value, truth: u64) -> String {
    let value = number(counter, "value");
    format!("{value:.0} for {truth} ({:.4}% off)", assert_within(percent, value, truth))
}
