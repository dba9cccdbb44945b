//! The same command lines through the installed perf and through ctl-stat. Each allowance is a difference
//! that `docs/from-perf.md` lists, or one between perf's own versions.

use serde_json::Value;

use crate::harness::Need::*;
use crate::harness::*;

/// An event whose count is the same in every run.
const EXACT: &str = "mem:0x10000000/8:w:u";

fn both(line: &str) -> [String; 2] {
    let report = |tool: &str| sh(&format!("{tool} stat -o report {line}")).exits(0).file("report");
    // perf 6.12 adds the PMU's name to an event under -A.
    [report("perf").replace(" [software]", ""), report("ctl-stat")]
}

/// A field with its measured digits taken out, and its decimals kept.
fn shape(field: &str) -> String {
    let number = field.trim_end_matches('%');
    match number.parse::<f64>() {
        Ok(_) => {
            format!("N.{}{}", number.split_once('.').map_or(0, |(_, decimals)| decimals.len()), &field[number.len()..])
        }
        Err(_) if field.ends_with("/sec") => "rate".to_owned(),
        Err(_) => field.to_owned(),
    }
}

const LINES: &[&str] = &[
    "-e task-clock,faults,cs,migrations true",
    "-e faults:u,faults:k,minor-faults true",
    "-e '{faults,minor-faults}:u' true",
    "-e faults/name=mine/,software/config=2/ true",
    "-e duration_time,faults true",
    "-e faults --all-user true",
    "-i -e faults true",
    "-r 3 -e task-clock,faults true",
    "-D 1 -e faults sh -c 'sleep 0.3; sleep 0.01'",
    "--timeout 50 -e faults sleep 5",
    "-a -e cpu-clock,cs sleep 0.01",
    "-C 0 -e cpu-clock sleep 0.01",
    "-a -A -e cpu-clock,cs sleep 0.01",
    "-a --per-core -e cpu-clock,cs sleep 0.01",
    "-a --per-die -e cpu-clock sleep 0.01",
    "-a --per-socket -e cpu-clock,cs sleep 0.01",
    "-a --per-node -e cpu-clock sleep 0.01",
    "-a -I 20 --interval-count 2 -e cpu-clock",
    "-a -A -I 20 --interval-count 1 -e cs",
    "-a -I 20 --interval-count 1 --summary -e cs",
    "-a -I 20 --interval-count 1 --summary --no-csv-summary -e cs",
];

#[test]
fn csv_has_the_same_fields() {
    if lacks(&[Perf, WholeCpus]) {
        return;
    }
    for line in LINES {
        let shapes = |csv: String| -> Vec<Vec<String>> {
            rows(&csv).iter().map(|row| row.iter().map(|field| shape(field)).collect()).collect()
        };
        let [theirs, ours] = both(&format!("-x, {line}")).map(shapes);
        assert!(!ours.is_empty());
        assert_eq!(ours, theirs, "{line}");
    }
}

#[test]
fn json_lines_have_the_same_keys() {
    if lacks(&[Perf, WholeCpus]) {
        return;
    }
    for line in LINES {
        let shapes = |text: String| -> Vec<Vec<(String, String)>> {
            // perf before 6.2 writes the metric as a number.
            let member = |(key, value): (&String, &Value)| match value.as_str() {
                Some(text) if key != "metric-value" => (key.clone(), shape(text)),
                _ => (key.clone(), "number".to_owned()),
            };
            let objects = text
                .lines()
                .filter(|line| line.starts_with('{'))
                .map(|line| serde_json::from_str::<Value>(line).unwrap());
            objects.map(|object| object.as_object().unwrap().iter().map(member).collect()).collect()
        };
        let [theirs, ours] = both(&format!("-j {line}")).map(shapes);
        assert!(!ours.is_empty());
        assert_eq!(ours, theirs, "{line}");
    }
}

#[test]
fn text_has_the_same_words() {
    if lacks(&[Perf, WholeCpus]) {
        return;
    }
    // Windows add a line, and the decimals of repeats follow the spread. perf 6.12 has no title over a summary.
    for line in LINES.iter().filter(|line| !["-D ", "-r ", "--summary"].iter().any(|flag| line.contains(flag))) {
        let words = |text: String| -> Vec<Vec<String>> {
            let lines = text
                .lines()
                .skip(1)
                .map(|line| line.split_whitespace().map(|word| shape(&word.to_lowercase())).collect::<Vec<_>>());
            lines.filter(|words| !words.is_empty()).collect()
        };
        let [theirs, ours] = both(line).map(words);
        assert_eq!(ours, theirs, "{line}");
    }
}

#[test]
fn exact_counts_are_equal() {
    if lacks(&[Perf]) {
        return;
    }
    build(&["watched.c"]);
    for (flags, expected) in [
        ("watched", "777"),
        ("-r 3 watched", "777"),
        ("sh -c 'watched; watched; :'", "1554"),
        ("-i sh -c 'watched; :'", "0"),
    ] {
        let counts = both(&format!("-x, -e {EXACT} {flags}")).map(|csv| rows(&csv)[0][0].to_owned());
        assert_eq!(counts, [expected; 2], "{flags}");
    }
}

/// The steps of the example under `--control` in perf-stat(1), with shorter waits.
#[test]
fn the_control_example_of_perfs_manual_works() {
    if lacks(&[WholeCpus]) {
        return;
    }
    let ran = sh(r#"mkfifo ctl ack; exec {commands}<>ctl {acks}<>ack
        ctl-stat stat -D -1 -e cpu-clock -a -I 100 --control fd:$commands,$acks -- sleep 600 &
        await 'grep -q "not counted" .err'; echo enable >&$commands; read -u $acks reply; echo "on $reply"
        await 'grep -q utilized .err'; echo disable >&$commands; read -u $acks reply; echo "off $reply"
        await 'tail -1 .err | grep -q "not counted"'; kill $!; wait $!"#);
    assert_eq!(ran.exits(143).out, "on ack\noff ack\n");
}
