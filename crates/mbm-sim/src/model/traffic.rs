//! The bytes that a group truly moves, as a function of time.

use super::PerEvent;

/// Bytes spread evenly over `from_ms..to_ms`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Segment {
    pub from_ms: u64,
    pub to_ms: u64,
    pub bytes: PerEvent<u64>,
}

impl Segment {
    pub fn at_rate(from_ms: u64, to_ms: u64, bytes_per_s: PerEvent<u64>) -> Self {
        Self { from_ms, to_ms, bytes: bytes_per_s.map(|rate| scale(rate, to_ms - from_ms, 1000)) }
    }

    /// The bytes moved before `at_ms`, rounded down.
    pub fn bytes_before(&self, at_ms: u64) -> PerEvent<u64> {
        if at_ms <= self.from_ms {
            return [0; 2];
        }
        let elapsed = at_ms.min(self.to_ms) - self.from_ms;
        self.bytes.map(|bytes| scale(bytes, elapsed, self.to_ms - self.from_ms))
    }
}

/// `value * numerator / denominator`, rounded down and saturating.
pub fn scale(value: u64, numerator: u64, denominator: u64) -> u64 {
    match value.checked_mul(numerator) {
        Some(product) => product / denominator,
        None => (u128::from(value) * u128::from(numerator) / u128::from(denominator)).try_into().unwrap_or(u64::MAX),
    }
}

/// Segments in order of time, none empty and none overlapping.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Traffic(Vec<Segment>);

impl Traffic {
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// Adds bytes that ended at `to_ms`. A segment shorter than the clock's 1 ms joins its neighbour.
    pub fn push(&mut self, segment: Segment) {
        if segment.bytes == [0; 2] {
            return;
        }
        let end = self.0.last().map_or(0, |last| last.to_ms);
        match self.0.last_mut() {
            Some(last) if segment.to_ms <= end => {
                last.bytes = [0, 1].map(|event| last.bytes[event].saturating_add(segment.bytes[event]));
            }
            _ => {
                let to_ms = segment.to_ms.max(1);
                self.0.push(Segment { from_ms: segment.from_ms.clamp(end, to_ms - 1), to_ms, ..segment });
            }
        }
    }

    /// Rates over `(from_ms, to_ms)` in any order. Where they overlap they add up.
    pub fn from_rates(rates: &[(u64, u64, PerEvent<u64>)]) -> Self {
        let mut edges: Vec<_> = rates.iter().flat_map(|&(from, to, rate)| [(from, 1, rate), (to, -1, rate)]).collect();
        edges.sort_by_key(|edge| edge.0);
        let (mut traffic, mut since, mut level) = (Self::default(), 0, [0_i128; 2]);
        for (at_ms, sign, rate) in edges {
            if at_ms > since {
                traffic.push(Segment::at_rate(since, at_ms, level.map(|sum| sum.try_into().unwrap_or(u64::MAX))));
                since = at_ms;
            }
            level = [0, 1].map(|event| level[event] + sign * i128::from(rate[event]));
        }
        traffic
    }

    /// The same bytes `shift_ms` later, with what passes the end of `life_ms` wrapped round to its start.
    pub fn rotated(&self, life_ms: std::ops::Range<u64>, shift_ms: u64) -> Self {
        let cut = life_ms.end - shift_ms;
        let mut traffic = Self::default();
        for segment in self.0.iter().filter(|segment| segment.to_ms > cut) {
            let before = segment.bytes_before(cut);
            let bytes = [0, 1].map(|event| segment.bytes[event] - before[event]);
            let [from_ms, to_ms] = [segment.from_ms.max(cut), segment.to_ms].map(|ms| life_ms.start + (ms - cut));
            traffic.push(Segment { from_ms, to_ms, bytes });
        }
        for segment in self.0.iter().filter(|segment| segment.from_ms < cut) {
            let (from_ms, to_ms) = (segment.from_ms + shift_ms, segment.to_ms.min(cut) + shift_ms);
            traffic.push(Segment { from_ms, to_ms, bytes: segment.bytes_before(cut) });
        }
        traffic
    }

    /// The part before `end_ms`.
    pub fn until(&self, end_ms: u64) -> Self {
        let mut traffic = Self::default();
        for segment in self.0.iter().filter(|segment| segment.from_ms < end_ms) {
            traffic.push(Segment { to_ms: segment.to_ms.min(end_ms), bytes: segment.bytes_before(end_ms), ..*segment });
        }
        traffic
    }

    pub fn bytes(&self) -> PerEvent<u128> {
        [0, 1].map(|event| self.0.iter().map(|segment| u128::from(segment.bytes[event])).sum())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_rates_add_up() {
        let traffic = Traffic::from_rates(&[(500, 1500, [2000, 0]), (0, 2000, [1000, 1000])]);
        let totals: Vec<_> = traffic.segments().iter().map(|s| (s.from_ms, s.to_ms, s.bytes[0])).collect();
        assert_eq!(totals, [(0, 500, 500), (500, 1500, 3000), (1500, 2000, 500)]);
    }

    #[test]
    fn rows_closer_than_a_millisecond_keep_their_bytes() {
        let mut traffic = Traffic::default();
        for (from_ms, to_ms) in [(0, 0), (0, 1), (1, 1), (5, 5), (5, 9)] {
            traffic.push(Segment { from_ms, to_ms, bytes: [7, 1] });
        }
        assert_eq!(traffic.bytes(), [35, 5]);
        assert!(traffic.segments().iter().all(|segment| segment.from_ms < segment.to_ms));
    }

    #[test]
    fn rotation_keeps_every_byte() {
        let traffic = Traffic::from_rates(&[(3, 40, [99_991, 777]), (60, 100, [12_345, 12_345])]);
        for shift_ms in 0..100 {
            let rotated = traffic.rotated(0..100, shift_ms);
            assert_eq!(rotated.bytes(), traffic.bytes());
            assert!(rotated.segments().last().unwrap().to_ms <= 100);
        }
    }
}
