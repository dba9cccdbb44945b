//! `scripts/pick_groups.py`, on the built program and on documents whose answer is known.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

/// The exit status and the answer.
fn pick(args: &str) -> (i32, String) {
    let programs = Path::new(env!("CARGO_BIN_EXE_messaging")).parent().unwrap();
    let output = Command::new("python3")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/pick_groups.py"))
        .args(args.split(' '))
        .env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()))
        .output()
        .expect("python3 is installed");
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn it_measures_with_the_real_program() {
    assert_eq!(pick("--p99-ms 1e9 --groups 1,3,2 -- -f 2 -l 5"), (0, "3\n".to_owned()));
    assert_eq!(pick("--p99-ms 0 --groups 1 -- -f 2 -l 5"), (1, String::new()));
    for misuse in ["--p99-ms 1 --groups 0", "--p99-ms nan --groups 1", "--p99-ms=-1 --groups 1"] {
        assert_eq!(pick(misuse), (2, String::new()), "{misuse}");
    }
}

#[test]
fn it_stops_at_the_first_count_that_may_miss_the_limit() {
    let result = |groups: u32, high_ms: f64| -> Value {
        let p99 = json!({"median": 0.5e6, "median_interval": {"low": 0.1e6, "high": high_ms * 1e6}});
        json!({"config": {"groups": groups}, "summary": {"latency.p99_ns": p99}})
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    let sweep = json!({"results": [result(1, 1.0), result(2, 2.0), result(4, 9.0), result(8, 3.0)]});
    std::fs::write(&file, sweep.to_string()).unwrap();
    for (limit_ms, answer) in [(1, "1\n"), (5, "2\n"), (9, "8\n")] {
        assert_eq!(pick(&format!("--p99-ms {limit_ms} --saved {}", file.path().display())), (0, answer.to_owned()));
    }
}
