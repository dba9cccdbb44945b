//! pqos's time. It prints rates over a nominal interval that it does not state, stamped to the second.

use super::number::shown;

const DAY_S: i64 = 86_400;
const SECOND_US: u64 = 1_000_000;

/// Turns stamps into seconds since the first.
#[derive(Default)]
pub struct Stamps {
    text: Vec<u8>,
    /// The last stamp as seconds, with the days if its date could be read.
    last: Option<i64>,
    pub elapsed_s: u64,
}

impl Stamps {
    /// Returns whether the stamp differs from the last.
    #[inline]
    pub fn read(&mut self, text: &[u8]) -> Result<bool, String> {
        if text == self.text && self.last.is_some() {
            return Ok(false);
        }
        let seconds = std::str::from_utf8(text).ok().and_then(parse).ok_or_else(|| {
            format!(
                "{} is not a time with seconds, such as 2024-03-01 10:00:01; a spreadsheet may have cut it",
                shown(text)
            )
        })?;
        let step = seconds - self.last.replace(seconds).unwrap_or(seconds);
        self.elapsed_s += match step {
            0.. => step,
            // Midnight, in a date that could not be read.
            -86_399..-43_200 => step + DAY_S,
            // The end of summer time, or a clock being set.
            -7200..=-3000 => 1,
            _ => return Err(format!("the time {} goes backwards; sort the rows by time", shown(text))),
        } as u64;
        text.clone_into(&mut self.text);
        Ok(true)
    }
}

/// Only a date that starts with the year is unambiguous. Of others, the time of day is enough.
fn parse(text: &str) -> Option<i64> {
    let words = || text.split([' ', 'T', '\u{202f}']).filter(|word| !word.is_empty());
    let time = words().find(|word| word.contains(':'))?;
    let mut parts = time.split([':', '.', ',', 'Z', '+', '-']).map(|part| part.parse::<u8>().ok().map(i64::from));
    let (hour, minute, second) = (parts.next()??, parts.next()??, parts.next()??);
    let hour = match words().next_back()?.to_ascii_uppercase().as_str() {
        "AM" => hour % 12,
        "PM" => hour % 12 + 12,
        _ => hour,
    };
    let date: Vec<i64> =
        words().next()?.split(['-', '/']).map_while(|part| part.parse::<u16>().ok().map(i64::from)).collect();
    let days = match date[..] {
        [year @ 1970..=9999, month @ 1..=12, day @ 1..=31] => {
            // With years that start in March, the leap day comes last.
            let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
            year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day
        }
        _ => 0,
    };
    (hour < 24 && minute < 60 && second <= 60).then_some(days * DAY_S + hour * 3600 + minute * 60 + second)
}

/// The interval, a multiple of 100 ms, that fits the stamps of the first samples.
pub fn interval_us(stamps_s: &[u64]) -> u64 {
    let runs: Vec<&[u64]> = stamps_s.chunk_by(|a, b| a == b).collect();
    let longest_run = runs.iter().map(|run| run.len()).max().unwrap_or(1);
    let mut steps: Vec<u64> = stamps_s.windows(2).map(|pair| pair[1] - pair[0]).collect();
    steps.sort_unstable();
    let tenths = match steps.get(steps.len().saturating_sub(1) / 2) {
        None => 10.0,
        // The first and the last second are seen only in part.
        Some(_) if longest_run > 1 && runs.len() < 3 => 10.0 / longest_run as f64,
        Some(_) if longest_run > 1 => {
            let whole = &runs[1..runs.len() - 1];
            10.0 * whole.len() as f64 / whole.iter().map(|run| run.len()).sum::<usize>() as f64
        }
        Some(&median) => {
            // Holes in the log are left out, and so is the odd second that drift adds.
            steps.retain(|&step| step <= median + 1);
            let odd = steps.iter().filter(|&&step| step != median).count();
            if odd <= 1 { 10.0 * median as f64 } else { 10.0 * steps.iter().sum::<u64>() as f64 / steps.len() as f64 }
        }
    };
    (tenths.round() as u64).max(1) * SECOND_US / 10
}

/// When a sample's interval ended: one interval after the last, unless its stamp shows that time was lost.
pub fn end_us(previous_end_us: u64, interval_us: u64, stamp_s: u64) -> u64 {
    let (expected, stamped) = (previous_end_us + interval_us, stamp_s * SECOND_US + interval_us);
    if stamped > expected + SECOND_US { stamped } else { expected }
}

/// Notices samples that stop coming at the inferred interval, as where two runs were joined.
#[derive(Default)]
pub struct Pace {
    stamp_s: Option<u64>,
    early_us: i64,
    late_us: i64,
}

impl Pace {
    pub fn follow(&mut self, stamp_s: u64, interval_us: u64) -> Result<(), String> {
        const SECOND: i64 = SECOND_US as i64;
        /// The inferred interval is rounded to 100 ms.
        const ROUNDING: i64 = 60_000;
        let Some(last_s) = self.stamp_s.replace(stamp_s) else { return Ok(()) };
        let (step, interval) = ((stamp_s - last_s) as i64 * SECOND, interval_us as i64);
        // One step counts for a second at most, so that a hole or a clock being set is no change of pace.
        let early = (interval - ROUNDING.max(interval / 10) - step).min(SECOND);
        let late = (step - interval - ROUNDING - interval / 4).min(SECOND);
        self.early_us = (self.early_us + early).max(0);
        self.late_us = if late < 0 && interval >= SECOND { 0 } else { (self.late_us + late).max(0) };
        let how = match (self.early_us > 3 * SECOND / 2, self.late_us > 7 * SECOND / 2) {
            (true, _) => "more",
            (_, true) => "less",
            _ => return Ok(()),
        };
        Err(format!(
            "the interval changes: by here, samples come {how} often than every {} ms; split the file where a new run starts",
            interval_us / 1000
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_found_whatever_the_phase() {
        for tenths in [1, 2, 3, 5, 7, 10, 15, 20, 50] {
            for phase in 0..10 {
                let stamps: Vec<u64> = (0..200).map(|sample| (phase + sample * tenths) / 10).collect();
                assert_eq!(interval_us(&stamps), tenths * 100_000, "{tenths} at {phase}");
                let mut pace = Pace::default();
                assert_eq!(stamps.iter().try_for_each(|&stamp| pace.follow(stamp, tenths * 100_000)), Ok(()));
            }
        }
        assert_eq!(interval_us(&[0, 1, 2, 4, 5, 600, 601]), 1_000_000);
    }

    #[test]
    fn stamps_cross_midnight_in_any_notation() {
        for pair in [["2024-02-29 23:59:59", "2024-03-01T00:00:01"], ["2/29/2024 11:59:59 PM", "3/1/2024 12:00:01 AM"]]
        {
            let mut stamps = Stamps::default();
            pair.iter().for_each(|text| assert_eq!(stamps.read(text.as_bytes()), Ok(true)));
            assert_eq!(stamps.elapsed_s, 2);
        }
        assert!(Stamps::default().read(b"3/1/2024 10:00").unwrap_err().contains("spreadsheet"));
    }
}
