//! The markers beside two bare reads, a perf control window, PAPI's regions and empty calls.

use std::ffi::OsStr;

use super::ctl_stat::{EVENTS, Windows, perf};
use super::{Goal, Pairs, Ratio, Unit, attempt, c_program, printed_number};
use crate::lab::Lab;
use crate::workspace;

const PAPI_EVENTS: &str = "perf::TASK-CLOCK,perf::CONTEXT-SWITCHES,perf::CPU-MIGRATIONS,perf::PAGE-FAULTS";
const PAIRS: &str = "20000";

pub fn measure(lab: &Lab) -> Result<Vec<Ratio>, String> {
    let (include, library) = (workspace::root().join("crates/region/include"), lab.binary("libperftally_region.a"));
    let linking: [&OsStr; 5] =
        ["-I".as_ref(), include.as_ref(), library.as_ref(), "-pthread".as_ref(), "-ldl".as_ref()];
    let program = c_program!(lab, "pairs", &linking)?;
    let alone = |arguments: [&str; 2]| printed_number(lab, lab.command(&program).args(arguments));
    let counted = |events: &str, arguments: [&str; 2]| {
        let mut command = lab.command(lab.binary("ctl-stat"));
        printed_number(
            lab,
            command.args(["--regions", "--quiet", "--no-aslr", "-e", events]).arg(&program).args(arguments),
        )
    };
    // An ordinary user's markers would add a call of getrusage for context switches, and the bare reads would not.
    let is_whole = lab.run(lab.command(lab.binary("ctl-stat")).args(["--strict", "-e", EVENTS, "true"])).is_ok();
    let events = if is_whole { EVENTS.to_owned() } else { EVENTS.replace(',', ":u,") + ":u" };
    let markers = || counted(&events, ["markers", PAIRS]);
    let counters = alone(["reads", "1"]);
    let (windows, papi) = (Windows::new(lab)?, Papi::new(lab));
    let count = |full: usize| if lab.quick { 4 } else { full };
    let goal = |name: &str, peer, target| Goal::new(format!("regions: {name}"), peer, Unit::Ns).at_most(target);
    let many = if lab.quick { "100000" } else { "10000000" };
    let memory = Goal::new(format!("regions: memory after {many} calls"), "1000 calls", Unit::Bytes).at_most(1.0);
    Ok(vec![
        attempt(lab, goal("begin and end", "two group reads", 1.2), &counters, |_| {
            Pairs::measure(count(40), markers, || alone(["reads", PAIRS]))
        })?,
        attempt(lab, goal("begin and end", "perf window", 0.1), &perf(lab), |perf| {
            Pairs::measure(count(10), markers, || windows.time(perf))
        })?,
        attempt(lab, goal("begin and end", "PAPI", 1.0), &papi, |papi| {
            Pairs::measure(count(10), markers, || papi.time())
        })?,
        attempt(lab, goal("begin and end without ctl-stat", "two empty calls", 2.0), &Ok(()), |()| {
            Pairs::measure(count(20), || alone(["markers", "20000000"]), || alone(["calls", "20000000"]))
        })?,
        attempt(lab, memory, &Ok(()), |()| {
            Ok(Pairs {
                ours: vec![counted(&events, ["memory", many])?],
                theirs: vec![counted(&events, ["memory", "1000"])?],
            })
        })?,
    ])
}

struct Papi<'a> {
    lab: &'a Lab,
    program: std::path::PathBuf,
}

impl<'a> Papi<'a> {
    fn new(lab: &'a Lab) -> Result<Papi<'a>, String> {
        let source = concat!("#define PAPI\n", include_str!("programs/common.h"), include_str!("programs/pairs.c"));
        let program =
            lab.compile_c("papi", source, &["-lpapi".as_ref()]).map_err(|_| "PAPI's headers are not installed")?;
        let papi = Papi { lab, program };
        papi.time().map_err(|cause| format!("PAPI cannot count here: {cause}"))?;
        Ok(papi)
    }

    /// Fewer pairs than ours, since PAPI keeps each one and writes them all out at the end.
    fn time(&self) -> Result<f64, String> {
        let mut command = self.lab.command(&self.program);
        command
            .args(["markers", "2000"])
            .env("PAPI_EVENTS", PAPI_EVENTS)
            .env("PAPI_OUTPUT_DIRECTORY", self.lab.scratch("papi-output"));
        printed_number(self.lab, &mut command)
    }
}
