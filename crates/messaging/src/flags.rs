//! The flag table.

use perftally_cli::{Command, Flag, Section};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Key {
    Groups,
    Fds,
    Loops,
    Size,
    Threads,
    Process,
    Pipe,
    Inet,
    Fifo,
    Repeat,
    Warmup,
    Latency,
    Verify,
    Control,
    StallTimeout,
    Format,
    Json,
    ExportJson,
    Trace,
    TraceInterval,
    Baseline,
    Margin,
}

const LOAD: &[Flag<Key>] = &[
    Flag::value(Key::Groups, "groups", "N", "Groups of senders and receivers (10)").short('g').aliases(&["group"]),
    Flag::value(Key::Fds, "fds", "N", "Receivers in a group, and as many senders (20); -f WORD is --format").short('f'),
    Flag::value(Key::Loops, "loops", "N", "Messages from each sender to each receiver of its group (100)")
        .short('l')
        .aliases(&["nr_loops"]),
    Flag::value(Key::Size, "datasize", "BYTES", "Size of a message (100)").short('s').aliases(&["size"]),
    Flag::switch(Key::Threads, "threads", "Workers are threads; -t means the same").short('T').aliases(&["thread"]),
    Flag::switch(Key::Threads, "threads", "").short('t').hidden(),
    Flag::switch(Key::Process, "process", "Workers are processes (the default)").short('P'),
    Flag::switch(Key::Pipe, "pipe", "Use pipes instead of Unix sockets").short('p'),
    Flag::switch(Key::Inet, "inet", "Use TCP on 127.0.0.1 instead of Unix sockets").short('i'),
    Flag::switch(Key::Fifo, "fifo", "Run the supervising thread, not the workers, under SCHED_FIFO").short('F'),
];

const MEASURING: &[Flag<Key>] = &[
    Flag::value(Key::Repeat, "repeat", "N", "Measured runs (1, or 10 with --baseline)").short('r').aliases(&["runs"]),
    Flag::value(Key::Warmup, "warmup", "N", "Runs to make first and leave out (0)"),
    Flag::switch(Key::Latency, "latency", "Time each message from send to receive"),
    Flag::switch(Key::Verify, "verify", "Check the contents and order of the messages"),
    Flag::value(
        Key::Control,
        "control",
        "SPEC",
        "Enable counters for the message phase: fd:CTL[,ACK] or fifo:CTL[,ACK]",
    ),
    Flag::value(Key::StallTimeout, "stall-timeout", "SECONDS", "End a run in which nothing moves for this long (10)"),
];

const RESULTS: &[Flag<Key>] = &[
    Flag::value(Key::Format, "format", "NAME", "What to print").choices(&["default", "simple", "hackbench", "json"]),
    Flag::switch(Key::Json, "json", "Print JSON instead of text"),
    Flag::value(Key::ExportJson, "export-json", "FILE", "Write the result as JSON; - is standard output"),
    Flag::value(Key::Trace, "trace", "FILE", "Write each group's traffic over time, in the last run, as CSV"),
    Flag::value(Key::TraceInterval, "trace-interval", "MS", "Length of the trace's intervals (10)"),
    Flag::value(Key::Baseline, "baseline", "FILE", "Compare with a result saved by --export-json"),
    Flag::value(Key::Margin, "margin", "PERCENT", "Differences within this are called the same (1%)"),
];

pub const MESSAGING: Command<Key> = Command {
    usage: &["[OPTIONS]", "[-pipe] GROUPS [process|thread] [LOOPS]"],
    sections: &[
        Section { title: "Load", flags: LOAD },
        Section { title: "Measuring", flags: MEASURING },
        Section { title: "Results", flags: RESULTS },
    ],
    examples: &[
        ("Threads over pipes, ten times", "messaging -T -p -r 10"),
        ("See how the cost grows with the load", "messaging -g 1,2,4,8"),
        ("Count the message phase alone", "ctl-stat --control auto messaging"),
        ("Save a result", "messaging -r 10 --export-json before.json"),
        ("Compare with it, say on another kernel", "messaging --baseline before.json"),
    ],
    notes: &[
        "-g, -f, -l and -s take a list, such as 1,2,4; every combination is run.",
        "Exit status: 0 every message arrived; 1 the run failed; 2 usage; 128+N interrupted by signal N.",
    ],
    ..Command::new("messaging", "Loads the scheduler and IPC as hackbench does, and explains the time")
};
