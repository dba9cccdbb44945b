//! A kernel and machines for tests.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::os::fd::RawFd;
use std::rc::Rc;

use nix::errno::Errno;
use tempfile::TempDir;

use crate::count::Reading;
use crate::event::{self, Attr, Event};
use crate::kernel::{Counter, Kernel, Request, Subject};
use crate::machine::Machine;

/// One call of `perf_event_open`.
#[derive(Clone, Copy)]
pub struct Call {
    pub request: Request,
    pub sampling: bool,
    /// How many counters are in the group that it joins.
    pub group_size: usize,
}

#[derive(Default)]
pub struct State {
    /// Each open counter's request and leader.
    pub open: BTreeMap<RawFd, (Request, Option<RawFd>)>,
    pub calls: Vec<Call>,
    /// By `config`.
    pub readings: BTreeMap<u64, Reading>,
    pub group_reads_fail: bool,
    pub reads: usize,
}

type Rule = dyn Fn(&Call) -> Result<(), Errno>;

pub struct Scripted {
    rule: Box<Rule>,
    pub state: Rc<RefCell<State>>,
}

impl Scripted {
    pub fn new(rule: impl Fn(&Call) -> Result<(), Errno> + 'static) -> Scripted {
        Scripted { rule: Box::new(rule), state: Rc::default() }
    }

    pub fn set(&self, config: u64, value: u64, enabled_ns: u64, running_ns: u64) {
        self.state.borrow_mut().readings.insert(config, Reading { value, enabled_ns, running_ns });
    }
}

impl Kernel for Scripted {
    fn open(&self, request: &Request, leader: Option<&dyn Counter>) -> Result<Box<dyn Counter>, Errno> {
        let mut state = self.state.borrow_mut();
        let leader = leader.map(Counter::descriptor);
        let group_size = leader.map_or(0, |_| 1 + state.open.values().filter(|(_, own)| *own == leader).count());
        let call = Call { request: *request, sampling: false, group_size };
        state.calls.push(call);
        (self.rule)(&call)?;
        let id = state.calls.len() as RawFd;
        state.open.insert(id, (*request, leader));
        Ok(Box::new(Open { id, state: self.state.clone() }))
    }

    fn sample(&self, attr: &Attr, _: &mut dyn FnMut() -> bool) -> Result<bool, Errno> {
        (self.rule)(&Call { request: Request::new(*attr, Subject::Thread(0)), sampling: true, group_size: 0 })?;
        Ok(true)
    }
}

struct Open {
    id: RawFd,
    state: Rc<RefCell<State>>,
}

impl Counter for Open {
    fn descriptor(&self) -> RawFd {
        self.id
    }

    fn enable(&self) -> Result<(), Errno> {
        self.state.borrow_mut().open.get_mut(&self.id).unwrap().0.disabled = false;
        Ok(())
    }

    fn read(&self, words: &mut [u64]) -> Result<usize, Errno> {
        let mut state = self.state.borrow_mut();
        state.reads += 1;
        let reading = |request: &Request| state.readings.get(&request.attr.config[0]).copied().unwrap_or_default();
        let own = state.open[&self.id].0;
        let members: Vec<Reading> = state
            .open
            .values()
            .filter(|(_, leader)| *leader == Some(self.id))
            .map(|(request, _)| reading(request))
            .collect();
        let answer = match own.group_read {
            true if state.group_reads_fail => return Err(Errno::ECHILD),
            true => [members.len() as u64 + 1, members[0].enabled_ns, members[0].running_ns, 0]
                .into_iter()
                .chain(members.iter().map(|member| member.value))
                .collect(),
            false => vec![reading(&own).value, reading(&own).enabled_ns, reading(&own).running_ns],
        };
        words[..answer.len()].copy_from_slice(&answer);
        Ok(answer.len())
    }

    fn set_filter(&self, _: &str) -> Result<(), Errno> {
        Ok(())
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.state.borrow_mut().open.remove(&self.id);
    }
}

/// A machine made from lines of `path: contents`. `@` stands for the folder of the PMUs.
pub struct Fixture {
    pub machine: Machine,
    root: TempDir,
}

impl Fixture {
    pub fn new(files: &str) -> Fixture {
        let root = tempfile::tempdir().unwrap();
        let fixture = Fixture { machine: Machine::at(root.path()), root };
        fixture.add(files);
        fixture
    }

    pub fn add(&self, files: &str) {
        for line in files.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (path, contents) = line.split_once(": ").unwrap();
            let path = self.root.path().join(path.replace('@', "sys/bus/event_source/devices/"));
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, contents.replace("\\n", "\n") + "\n").unwrap();
        }
    }

    pub fn events(&self, list: &str) -> Vec<Event> {
        self.try_events(list).unwrap()
    }

    pub fn try_events(&self, list: &str) -> Result<Vec<Event>, String> {
        let mut events = Vec::new();
        event::parse(list, &self.machine, &mut events).map_err(|error| error.to_string())?;
        Ok(events)
    }
}

pub const AMD: &str = include_str!("../fixtures/amd.txt");
pub const HYBRID: &str = include_str!("../fixtures/intel-hybrid.txt");
pub const TWO_SOCKETS: &str = include_str!("../fixtures/two-socket-uncore.txt");
