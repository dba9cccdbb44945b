//! The flag tables of all the subcommands.

use perftally_cli::{Command, Flag, Section};

use crate::model::accounting::Accounting;
use crate::model::engine::Engine;
use crate::model::generate::Pattern;
use crate::model::policy::{Kind, Order};

#[derive(Clone, Copy, PartialEq)]
pub enum Key {
    Cpu,
    Rmids,
    Resctrl,
    Domains,
    LlcMib,
    Counters,
    Groups,
    Traffic,
    BurstMs,
    DutyPercent,
    LifetimeMs,
    DurationMs,
    Seed,
    Policy,
    SliceMs,
    Order,
    ReadEveryMs,
    Accounting,
    Engine,
    Slices,
    TargetError,
    Trials,
    Jobs,
    Repair,
    Count,
    IntervalMs,
    Output,
    Json,
    ExportJson,
    Svg,
}

const JSON: Flag<Key> = Flag::switch(Key::Json, "json", "Print a JSON document in place of the text");
const EXPORT_JSON: Flag<Key> =
    Flag::value(Key::ExportJson, "export-json", "FILE", "Write the JSON document; - is standard output");
const ORDER: Flag<Key> =
    Flag::value(Key::Order, "order", "ORDER", "In which order user space rotates (default: fixed)")
        .choices(Order::NAMES);

const MACHINE: Section<Key> = Section {
    title: "Machine",
    flags: &[
        Flag::value(Key::Cpu, "cpu", "NAME", "A CPU preset, such as skylake or 9654; `mbm-sim cpus` lists them"),
        Flag::value(
            Key::Rmids,
            "rmids",
            "N",
            "The number of RMIDs. Alone, it gives exact counters and no cache (default: 256)",
        ),
        Flag::value(Key::Resctrl, "resctrl", "DIR", "Take the machine from a resctrl tree"),
        Flag::value(Key::Domains, "domains", "N", "L3 domains (default: 2 with --cpu, else 1)"),
        Flag::value(
            Key::LlcMib,
            "llc-mib",
            "N",
            "Cache in each domain; 0 leaves the cache out (default with --cpu: 32 or more)",
        ),
        Flag::value(Key::Counters, "counters", "N", "Assignable counters (ABMC) in each domain"),
    ],
};

const TRAFFIC: Section<Key> = Section {
    title: "Traffic",
    flags: &[
        Flag::value(Key::Groups, "groups", "N", "Generate this many groups"),
        Flag::value(Key::Traffic, "traffic", "PATTERN", "What they do (default: bursty)").choices(Pattern::NAMES),
        Flag::value(Key::BurstMs, "burst-ms", "N", "The mean length of a burst (default: 2000)"),
        Flag::value(Key::DutyPercent, "duty-percent", "N", "The share of time spent in bursts (default: 20)"),
        Flag::value(Key::LifetimeMs, "lifetime-ms", "N", "Replace each group by a new one after this mean time"),
        Flag::value(Key::DurationMs, "duration-ms", "N", "The time to simulate (default: the input's, or ten minutes)"),
        Flag::value(Key::Seed, "seed", "N", "The seed of all that is random (default: 1)"),
    ],
};

const ROTATION: Section<Key> = Section {
    title: "Rotation",
    flags: &[
        Flag::value(Key::Policy, "policy", "NAME", "Who gets an RMID (default: the script, or perf-rotation)")
            .choices(Kind::NAMES),
        Flag::value(
            Key::SliceMs,
            "slice-ms",
            "N",
            "The time between swaps (default: 250 for perf-rotation, else 1000, and less for a short log)",
        ),
        ORDER,
        Flag::value(
            Key::ReadEveryMs,
            "read-every-ms",
            "N",
            "How often every group is read; 0 for only at its end (default: 20 times in all)",
        ),
        Flag::value(Key::Engine, "engine", "NAME", "reference steps through every millisecond, to check the default")
            .choices(Engine::NAMES),
    ],
};

const INPUT_NOTE: &str = "INPUT is a scenario in JSON or any log that `mbm-sim check` reads; - is standard input. Flags \
    override a scenario's settings. With neither INPUT nor --groups, a built-in example runs.";
const MODEL_NOTE: &str =
    "The model follows the kernel's source and the vendors' manuals. It has not been validated on RDT hardware.";

pub const RUN: Command<Key> = Command {
    usage: &["[INPUT] [OPTIONS]"],
    sections: &[
        MACHINE,
        TRAFFIC,
        ROTATION,
        Section {
            title: "Accounting and output",
            flags: &[
                Flag::value(
                    Key::Accounting,
                    "accounting",
                    "MODE",
                    "How counts survive a change of RMID (default: correct)",
                )
                .choices(Accounting::NAMES),
                JSON,
                EXPORT_JSON,
                Flag::value(Key::Svg, "svg", "FILE", "Draw who held an RMID when, and true against reported bytes"),
            ],
        },
    ],
    examples: &[
        ("The built-in example, as Linux 4.6 counted it", "mbm-sim run --accounting upstream"),
        ("300 containers that take turns on a Skylake", "mbm-sim run --cpu skylake --groups 300 --policy move-tasks"),
        ("Replay a trace with few RMIDs, and draw it", "mbm-sim run trace.csv --rmids 6 --svg rmids.svg"),
    ],
    notes: &[INPUT_NOTE, MODEL_NOTE],
    ..Command::new("mbm-sim run", "Simulate a machine, and give every wrong byte its cause")
};

pub const COMPARE: Command<Key> = Command {
    usage: &["[INPUT] [OPTIONS]"],
    sections: &[
        MACHINE,
        TRAFFIC,
        ROTATION,
        Section {
            title: "Output",
            flags: &[
                JSON,
                EXPORT_JSON,
                Flag::value(Key::Svg, "svg", "FILE", "Draw who held an RMID when, and what each mode reports"),
            ],
        },
    ],
    examples: &[
        ("The built-in example", "mbm-sim compare"),
        ("A trace with few RMIDs", "mbm-sim compare trace.csv --rmids 6"),
    ],
    notes: &[INPUT_NOTE, MODEL_NOTE],
    ..Command::new("mbm-sim compare", "Run one scenario in all four accounting modes")
};

pub const PLAN: Command<Key> = Command {
    usage: &["[LOG] [OPTIONS]"],
    sections: &[
        MACHINE,
        TRAFFIC,
        Section {
            title: "Planning",
            flags: &[
                Flag::value(
                    Key::TargetError,
                    "target-error",
                    "PERCENT%",
                    "The error that 95% of groups must stay within (default: 10%)",
                ),
                Flag::value(
                    Key::Slices,
                    "slices-ms",
                    "LIST",
                    "The slices to try, such as 250,1000 (default: 100 to 30000)",
                ),
                ORDER,
                Flag::value(Key::Trials, "trials", "N", "Seeded trials of each option (default: 5)"),
                Flag::value(
                    Key::Jobs,
                    "jobs",
                    "N",
                    "Threads; the answer is the same with any number (default: every core)",
                )
                .short('j'),
            ],
        },
        Section {
            title: "Output",
            flags: &[JSON, EXPORT_JSON, Flag::value(Key::Svg, "svg", "FILE", "Draw error against slice")],
        },
    ],
    examples: &[
        ("600 containers on an EPYC Genoa", "mbm-sim plan --cpu genoa --groups 600"),
        (
            "600 groups like those in a recording, on this machine",
            "mbm-sim plan day.jsonl --groups 600 --resctrl /sys/fs/resctrl",
        ),
    ],
    notes: &[
        "LOG is any log that `mbm-sim check` reads, or a scenario. With --groups, a log's groups are repeated, each copy \
         shifted in time. With neither, plan assumes 600 groups.",
        "Exit status: 0; 1 if no available option meets the target; 2 for input that cannot be used.",
        MODEL_NOTE,
    ],
    ..Command::new("mbm-sim plan", "Find the error of each way to share RMIDs, and recommend one")
};

pub const CHECK: Command<Key> = Command {
    usage: &["LOG [OPTIONS]"],
    sections: &[Section {
        title: "Output",
        flags: &[
            Flag::value(
                Key::Repair,
                "repair",
                "FILE",
                "Write the corrected series as a trace CSV, with gaps left empty",
            ),
            JSON,
            EXPORT_JSON,
        ],
    }],
    examples: &[("Check a pqos log and repair it", "mbm-sim check pqos.csv --repair clean.csv")],
    notes: &[
        "LOG is pqos's text or CSV, the output of `perf stat -I -x`, a CSV of time_s,group,bytes, or a recording from \
         `mbm-sim record`; - is standard input.",
        "Exit status: 0 for a clean log; 1 if it has faults; 2 if it cannot be read.",
    ],
    ..Command::new("mbm-sim check", "Name the faults in a log of memory bandwidth")
};

pub const RECORD: Command<Key> = Command {
    usage: &["[RESCTRL_DIR] [OPTIONS]"],
    sections: &[Section {
        title: "Options",
        flags: &[
            Flag::value(Key::Count, "count", "N", "Stop after N samples (default: when interrupted)").short('n'),
            Flag::value(Key::IntervalMs, "interval-ms", "N", "The time between samples (default: 1000)").short('I'),
            Flag::value(Key::Output, "output", "FILE", "Write the recording to a new file; - is standard output")
                .short('o'),
            Flag::switch(Key::Json, "json", "At the end, print each group's last counts as a JSON document"),
            EXPORT_JSON,
        ],
    }],
    examples: &[
        ("Watch each group's bandwidth", "mbm-sim record"),
        ("Record ten minutes", "mbm-sim record --count 600 -o day.jsonl"),
    ],
    notes: &[
        "RESCTRL_DIR is /sys/fs/resctrl by default, and is only read. Without -o, the recording goes to standard \
        output unless that is a terminal or takes the JSON document.",
    ],
    ..Command::new("mbm-sim record", "Sample a resctrl tree into JSON lines, and show live bandwidth")
};

pub const CPUS: Command<Key> = Command {
    sections: &[Section { title: "Output", flags: &[JSON, EXPORT_JSON] }],
    examples: &[("The presets as a table", "mbm-sim cpus")],
    ..Command::new("mbm-sim cpus", "List the CPU presets")
};

pub const PROGRAM: Command<Key> = Command {
    usage: &["SUBCOMMAND [OPTIONS]"],
    subcommands: &[&RUN, &COMPARE, &PLAN, &CHECK, &RECORD, &CPUS],
    examples: &[
        ("See how recycling an RMID went wrong", "mbm-sim compare"),
        ("600 containers on this CPU: how should they take turns?", "mbm-sim plan --cpu skylake --groups 600"),
        ("Why does this log have an exabyte spike?", "mbm-sim check pqos.csv"),
    ],
    notes: &[
        "Exit status: 0; 1 when check finds faults or plan cannot meet its target; 2 for input that cannot be used.",
        MODEL_NOTE,
    ],
    ..Command::new("mbm-sim", "Memory-bandwidth monitoring when RMIDs are scarce: simulate, plan, check and record")
};
