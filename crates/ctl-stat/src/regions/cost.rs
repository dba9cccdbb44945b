//! The cost of an empty region, measured by running this program as a workload that has only those.

use std::ffi::OsString;

use perftally_core::ctl::{Client, Server, Spec};
use perftally_region::region;

use super::Origin;
use crate::fatal::Fatal;
use crate::run::{Plan, Runner, Start};

/// Not for users, and not stable.
pub const EMPTY_REGIONS_FLAG: &str = "--internal-empty-regions";
const MARKER_PAIRS: usize = 2000;
const CONTROL_PAIRS: usize = 200;

#[derive(Debug, Clone, Copy)]
pub struct EmptyCost {
    pub origin: Origin,
    /// What one begin and end add to the program.
    pub cost_ns: f64,
    /// The part of that which the region itself reports as wall time.
    pub seen_ns: f64,
}

/// The workload's side.
pub fn run_empty_regions(args: &[OsString]) -> Result<u8, Fatal> {
    if args.first().is_some_and(|origin| origin == Origin::Control.name()) {
        let mut client = Client::connect(&Spec::Auto)?;
        client.begin("all")?;
        (0..CONTROL_PAIRS).try_for_each(|_| client.begin("empty").and_then(|()| client.end("empty")))?;
        client.end("all")?;
    } else {
        let _all = region("all");
        (0..MARKER_PAIRS).for_each(|_| drop(region("empty")));
    }
    Ok(0)
}

/// Measures with the events of `plan`; `None` if that fails.
pub fn measure_empty(origin: Origin, plan: &Plan, runner: &mut Runner) -> Option<EmptyCost> {
    let trial = Plan {
        events: plan.events.clone(),
        command: vec![std::env::current_exe().ok()?.into(), EMPTY_REGIONS_FLAG.into(), origin.name().into()],
        target: plan.target.clone().filter(|target| matches!(target, perftally_core::target::Target::Cpus(_))),
        start: Start::WhenTold,
        has_markers: origin == Origin::Marker,
        ..Plan::default()
    };
    let own_server = if origin == Origin::Control { Some(Server::open(&Spec::Auto).ok()?) } else { None };
    let (server, messages) = (std::mem::replace(&mut runner.server, own_server), std::mem::take(&mut runner.messages));
    let run = runner.run(&trial);
    (runner.server, runner.messages) = (server, messages);
    match &run.ok().filter(|run| run.status() == 0)?.regions[..] {
        [all, empty] => {
            Some(EmptyCost { origin, cost_ns: all.times_ns()[0]? / empty.timed_calls, seen_ns: empty.times_ns()[1]? })
        }
        _ => None,
    }
}
