//! Turns one of resctrl's running counts into bytes per interval.

use perftally_report::text::grouped;

use super::findings::Fault;
use super::recording::Reading;

/// One event of one group in one domain.
#[derive(Default)]
pub struct Count {
    last: Option<Level>,
    /// The last sample had no number, so a difference spans more than one interval.
    is_stale: bool,
    last_delta: Option<u64>,
    fall: Option<Fall>,
    failure: Option<Fault>,
}

/// A control group's count includes those of its monitor groups.
#[derive(Clone, Copy)]
struct Level {
    whole: u64,
    children: u64,
}

impl Level {
    fn own(self) -> i128 {
        i128::from(self.whole) - i128::from(self.children)
    }
}

/// A fall to nothing. Only a later sample shows whether it was a reset or a failed read.
#[derive(Clone, Copy)]
struct Fall {
    line: u64,
    from: i128,
    to: i128,
}

#[derive(Debug, PartialEq)]
pub enum Delta {
    Known(u64),
    AtLeast(u64),
}

/// Takes a fault's kind, its line, and what happened to the count.
pub type Report<'a> = &'a mut dyn FnMut(Fault, u64, &dyn Fn() -> String);

impl Count {
    /// `children` is the part of the reading that is not the group's own, if that is known.
    pub fn next(&mut self, line: u64, reading: &Reading, children: Option<u64>, report: Report) -> Delta {
        let whole = match reading {
            Reading::Bytes(whole) => *whole,
            Reading::Word(word) => {
                let kind = if word == "Unassigned" { Fault::Unassigned } else { Fault::Unavailable };
                if self.failure.replace(kind) != Some(kind) {
                    report(kind, line, &|| format!("reads {word:?}"));
                }
                self.is_stale = true;
                return Delta::AtLeast(0);
            }
        };
        self.failure = None;
        // Less than the children hold means that the read skipped one, which is no baseline.
        let Some(children) = children.filter(|&children| children <= whole || self.last.is_some()) else {
            self.is_stale = true;
            return Delta::AtLeast(0);
        };
        let level = Level { whole, children };
        let is_stale = std::mem::take(&mut self.is_stale);
        let Some(last) = self.last.replace(level) else { return Delta::AtLeast(0) };
        let (before, now) = (last.own(), level.own());
        let bytes = |difference: i128| difference.clamp(0, u64::MAX.into()) as u64;

        if let Some(fall) = self.fall {
            if now == fall.to {
                return Delta::AtLeast(0);
            }
            if now >= fall.from {
                // A group that was reset young can pass its old count in one ordinary interval.
                if self.last_delta.is_some_and(|usual| now <= 2 * i128::from(usual)) {
                    self.finish(report);
                } else {
                    self.fall = None;
                    report(Fault::UnavailableAsZero, fall.line, &|| {
                        let [from, to, moved] = [fall.from, fall.to, now - fall.from].map(grouped);
                        format!("went from {from} to {to} and back; at least {moved} bytes moved in the gap")
                    });
                }
                return Delta::AtLeast(bytes(now - fall.from));
            }
            self.finish(report);
        }
        if now < before && level.children < last.children {
            // A child left, and the parent's own bytes cannot be told from the skew between their reads.
            return Delta::AtLeast(0);
        }
        if whole < last.whole && now < before {
            self.fall = Some(Fall { line, from: before, to: now });
            if whole != 0 && children == 0 {
                self.finish(report);
            }
            return Delta::AtLeast(0);
        }
        if before - now > i128::from(children.abs_diff(last.children) / 20) {
            // More than the skew between the reads: this one may have skipped a child.
            self.last = None;
            return Delta::AtLeast(0);
        }
        if is_stale {
            return Delta::AtLeast(bytes(now - before));
        }
        Delta::Known(*self.last_delta.insert(bytes(now - before)))
    }

    /// A fall that never came back was a reset.
    pub fn finish(&mut self, report: Report) {
        if let Some(Fall { line, from, to }) = self.fall.take() {
            report(Fault::Reset, line, &|| {
                format!("fell from {} to {}; the bytes between are unknown", grouped(from), grouped(to))
            });
        }
    }
}
