//! `mbm-sim record`

use std::fs::{File, OpenOptions};
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use perftally_report::host::Host;
use perftally_report::output::{cause, note};
use serde::Serialize;
use serde_json::{Value, json};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::Verdict;
use super::live::{Live, Summed};
use crate::describe::plural;
use crate::flags::Key;
use crate::logs::recording::{self, GroupSample};
use crate::options::{Failure, Options, Outputs};
use crate::resctrl::{self, Tree};

pub fn main(options: &Options) -> Result<Verdict, Failure> {
    let count = options.number(Key::Count, 1..=u64::MAX)?.unwrap_or(u64::MAX);
    let interval_ms = options.number(Key::IntervalMs, 1..=86_400_000)?.unwrap_or(1000);
    let outputs = Outputs::prepare(options, Key::Svg)?;
    let root = options.operand.clone().unwrap_or_else(|| PathBuf::from(resctrl::MOUNT_POINT));
    let tree = Tree::open(&root)?;
    let mut stop = Stop::new().map_err(|error| format!("cannot catch signals: {}", cause(&error)))?;
    let (host, started, started_at) = (Host::detect(), Instant::now(), SystemTime::now());
    let mut samples = take_sample(&tree, 0, Duration::ZERO)?;
    require_bandwidth(&samples, &root)?;

    let mut sink = Sink::open(options, &outputs)?;
    let mut live = Live::start(sink.as_ref().is_some_and(Sink::is_stdout) || outputs.json_is_on_stdout());
    let header = json!({
        "schema": recording::SCHEMA,
        "host": host,
        "started_unix_ms": started_at.duration_since(SystemTime::UNIX_EPOCH).ok().map(|since| since.as_millis() as u64),
        "interval_ms": interval_ms,
        "resctrl": tree.info,
    });
    let mut text = json_line(&header);
    let mut taken = 0;
    loop {
        taken += 1;
        text.extend(samples.iter().flat_map(json_line));
        if !sink.as_mut().map_or(Ok(true), |sink| sink.append(&text))? {
            return Ok(Verdict::Good);
        }
        text.clear();
        live.show(&samples);
        // Samples stay on the grid of the interval, and a turn that is missed is skipped.
        let next_ms = (started.elapsed().as_millis() as u64 / interval_ms + 1) * interval_ms;
        if taken == count || stop.comes_before(started + Duration::from_millis(next_ms)) {
            break;
        }
        samples = take_sample(&tree, taken, started.elapsed())?;
    }
    let groups: Vec<Value> = samples.iter().map(last_counts).collect();
    outputs.write_json(
        "mbm-sim-record/1",
        Some(&host),
        &json!({"resctrl": tree.info, "samples": taken, "groups": groups}),
    )?;
    if let Some(Sink { file: Some(_), name, .. }) = sink.filter(|_| io::stderr().is_terminal()) {
        note(&format!("{} written to {name}", plural(taken as usize, "sample")));
    }
    Ok(Verdict::Good)
}

fn take_sample(tree: &Tree, sample: u64, elapsed: Duration) -> Result<Vec<GroupSample<'static>>, String> {
    let time_s = elapsed.as_micros() as f64 / 1e6;
    let line = |group: resctrl::Group| GroupSample {
        sample,
        time_s,
        group: group.name.into(),
        parent: group.parent,
        domains: group.domains,
    };
    Ok(tree.sample()?.into_iter().map(line).collect())
}

/// A recording with nothing to count, or with every file denied, would only look like one.
fn require_bandwidth(samples: &[GroupSample], root: &Path) -> Result<(), String> {
    let domains = samples.iter().flat_map(|sample| &sample.domains);
    let readings: Vec<_> = domains.flat_map(|domain| domain.readings().into_iter().take(2).flatten()).collect();
    let denied = recording::Reading::Word(cause(&io::Error::from_raw_os_error(EACCES)));
    match readings.iter().all(|reading| *reading == denied) {
        true if readings.is_empty() => Err(format!(
            "{} has no mbm_total_bytes or mbm_local_bytes: this CPU does not count bandwidth",
            root.display()
        )),
        true => Err(format!("cannot read the counts in {}: Permission denied", root.display())),
        false => Ok(()),
    }
}

const EACCES: i32 = 13;

fn json_line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("a sample has only text keys");
    line.push(b'\n');
    line
}

fn last_counts(sample: &GroupSample) -> Value {
    let [total, local, occupancy] = [0, 1, 2].map(|event| Summed::of(sample, event));
    json!({"name": sample.group, "parent": sample.parent, "domains": sample.domains.len(), "total": total, "local": local, "occupancy": occupancy})
}

/// Where the lines go. Each sample is one write, so a killed recording is whole up to its last line.
struct Sink {
    /// `None` is standard output.
    file: Option<File>,
    name: String,
    whole_bytes: u64,
}

impl Sink {
    fn open(options: &Options, outputs: &Outputs) -> Result<Option<Self>, Failure> {
        let stdout = Self { file: None, name: "standard output".to_owned(), whole_bytes: 0 };
        let path = match options.path(Key::Output)? {
            None => return Ok(Some(stdout).filter(|_| !io::stdout().is_terminal() && !outputs.json_is_on_stdout())),
            Some(path) if path != Path::new("-") => path,
            Some(_) if outputs.json_is_on_stdout() => {
                return Err("two outputs cannot share standard output".to_owned().into());
            }
            Some(_) => return Ok(Some(stdout)),
        };
        let name = path.display().to_string();
        // What was recorded cannot be measured again.
        if path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0) {
            return Err(format!("{name} exists; remove it, or record to another file").into());
        }
        let file = OpenOptions::new().append(true).create(true).open(&path);
        let file = file.map_err(|error| format!("cannot write {name}: {}", cause(&error)))?;
        Ok(Some(Self { file: Some(file), name, whole_bytes: 0 }))
    }

    fn is_stdout(&self) -> bool {
        self.file.is_none()
    }

    /// False if the reader has left.
    fn append(&mut self, text: &[u8]) -> Result<bool, String> {
        let written = match &mut self.file {
            // On a full disk, the part of a sample that did fit is taken back.
            Some(file) => file.write_all(text).inspect_err(|_| drop(file.set_len(self.whole_bytes))),
            None => io::stdout().write_all(text).and_then(|()| io::stdout().flush()),
        };
        self.whole_bytes += text.len() as u64;
        match written {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            Err(error) => Err(format!("cannot write {}: {}", self.name, cause(&error))),
        }
    }
}

/// Sleeps until a deadline, or until the user asks to stop.
struct Stop(UnixStream);

impl Stop {
    fn new() -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        let asked = std::sync::Arc::default();
        for signal in [SIGINT, SIGTERM] {
            // A second signal ends a recording that is stuck on a full pipe.
            signal_hook::flag::register_conditional_default(signal, std::sync::Arc::clone(&asked))?;
            signal_hook::flag::register(signal, std::sync::Arc::clone(&asked))?;
            signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
        }
        Ok(Self(reader))
    }

    fn comes_before(&mut self, deadline: Instant) -> bool {
        loop {
            let left = deadline.saturating_duration_since(Instant::now()).max(Duration::from_micros(1));
            match self.0.set_read_timeout(Some(left)).and_then(|()| self.0.read(&mut [0])) {
                Ok(_) => return true,
                Err(_) if Instant::now() >= deadline => return false,
                Err(_) => {}
            }
        }
    }
}
