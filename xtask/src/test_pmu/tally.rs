//! Reads the guest's console. The guest names its tests first, so that one which never reports is a failure.

use std::mem;

/// Starts the lines `plan NAME...`, `pass NAME FIGURES` and `fail NAME REASON`.
const MARK: &str = "@test ";
const CONSOLE_LINES_SHOWN: usize = 30;

#[derive(Default)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    /// `None` until this boot's plan arrives.
    awaited: Option<Vec<String>>,
    /// What the console has said since the last result, and has not been shown.
    console: Vec<String>,
}

impl Tally {
    /// Returns the text to show for this line.
    pub fn read(&mut self, line: &str, is_verbose: bool) -> String {
        let record = line.split_once(MARK).map_or("", |(_, record)| record);
        let (verb, rest) = record.split_once(' ').unwrap_or((record, ""));
        let (name, detail) = rest.split_once(' ').unwrap_or((rest, ""));
        match verb {
            "plan" => self.awaited = Some(rest.split_whitespace().map(str::to_owned).collect()),
            "pass" if self.stop_awaiting(name) => {
                self.passed += 1;
                self.console.clear();
                return format!("ok      {name}: {detail}\n");
            }
            "fail" if self.stop_awaiting(name) => return self.fail(name, detail),
            _ if is_verbose => return format!("      | {line}\n"),
            _ => self.console.push(line.to_owned()),
        }
        String::new()
    }

    /// Fails whatever did not report, and returns the text to show.
    pub fn end_boot(&mut self, boot: &str, mishap: Option<String>) -> String {
        let reason = mishap.as_deref().unwrap_or("the machine stopped");
        let text = match self.awaited.take() {
            None => self.fail(boot, &format!("no test started: {reason}")),
            Some(names) if names.is_empty() && mishap.is_some() => self.fail(boot, reason),
            Some(names) => names.iter().map(|name| self.fail(name, &format!("did not report: {reason}"))).collect(),
        };
        self.console.clear();
        text
    }

    fn stop_awaiting(&mut self, name: &str) -> bool {
        let Some(names) = &mut self.awaited else { return false };
        names.extract_if(.., |awaited| awaited == name).count() > 0
    }

    fn fail(&mut self, name: &str, reason: &str) -> String {
        self.failed += 1;
        let console = mem::take(&mut self.console);
        let last_lines = &console[console.len().saturating_sub(CONSOLE_LINES_SHOWN)..];
        last_lines.iter().fold(format!("FAILED  {name}: {reason}\n"), |text, line| format!("{text}      | {line}\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn boot(console: &str, mishap: Option<&str>) -> ((usize, usize), String) {
        let mut tally = Tally::default();
        let mut text: String = console.lines().map(|line| tally.read(line, false)).collect();
        text += &tally.end_boot("boot", mishap.map(str::to_owned));
        ((tally.passed, tally.failed), text)
    }

    #[test]
    fn only_a_failure_shows_its_console() {
        let (totals, text) = boot("@test plan a b\nfrom a\n@test pass a 5 turns\nfrom b\n@test fail b too few", None);
        assert_eq!(totals, (1, 1));
        assert_eq!(text, "ok      a: 5 turns\nFAILED  b: too few\n      | from b\n");
    }

    #[test]
    fn a_test_that_never_reports_fails() {
        let (totals, text) = boot("@test plan a b c\n@test pass a\n@test pass a\nKernel panic", None);
        assert_eq!(totals, (1, 2));
        assert!(text.contains("b: did not report") && text.contains("Kernel panic"), "{text}");
    }

    #[test]
    fn a_boot_fails_if_it_never_starts_or_never_ends() {
        assert_eq!(boot("", None).0, (0, 1));
        assert_eq!(boot("@test plan a\n@test pass a", Some("timed out")).0, (1, 1));
        assert_eq!(boot("@test plan", None).0, (0, 0));
    }
}
