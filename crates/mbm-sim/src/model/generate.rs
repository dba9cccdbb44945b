//! Groups and their traffic, made from a seed.

use rand::Rng;

use super::scenario::Group;
use super::traffic::{Segment, Traffic, scale};
use super::{named_enum, seeded};

named_enum! {
    Pattern {
        Steady = "steady",
        /// On and off for exponentially distributed times.
        Bursty = "bursty",
        /// On and off for fixed times, each group at its own phase.
        Periodic = "periodic",
        /// Bursty, and the group of rank k moves 1/k as much as the heaviest.
        Skewed = "skewed",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Generator {
    /// How many groups are alive at any time.
    pub groups: usize,
    pub pattern: Pattern,
    /// The mean over groups and time.
    pub bytes_per_s: u64,
    pub local_percent: u64,
    pub burst_ms: u64,
    pub duty_percent: u64,
    /// The mean life of a group. When one ends, a new one takes its place.
    pub lifetime_ms: Option<u64>,
}

impl Generator {
    pub fn new(groups: usize) -> Self {
        Self {
            groups,
            pattern: Pattern::Bursty,
            bytes_per_s: 100_000_000,
            local_percent: 80,
            burst_ms: 2000,
            duty_percent: 20,
            lifetime_ms: None,
        }
    }

    fn pause_ms(&self) -> u64 {
        self.burst_ms * (100 - self.duty_percent) / self.duty_percent
    }

    /// About how many groups and traffic segments [`Self::generate`] makes.
    pub fn expected_size(&self, duration_ms: u64) -> (u64, u64) {
        let lives = 1 + self.lifetime_ms.map_or(0, |lifetime| duration_ms / lifetime);
        let bursts = match self.pattern {
            Pattern::Steady => 0,
            _ => duration_ms / (self.burst_ms + self.pause_ms()),
        };
        (self.groups as u64 * lives, self.groups as u64 * (lives + bursts))
    }

    pub fn generate(&self, duration_ms: u64, seed: u64) -> Vec<Group> {
        let mut rng = seeded(seed, 1);
        let mut groups = Vec::with_capacity(self.groups);
        for rate in self.mean_rates(&mut rng) {
            let mut from_ms = 0;
            while from_ms < duration_ms {
                let life = self.lifetime_ms.map_or(duration_ms, |mean| exponential(mean, &mut rng));
                let to_ms = duration_ms.min(from_ms + life);
                let traffic = self.traffic(from_ms, to_ms, rate, &mut rng);
                groups.push(Group { from_ms, ..Group::new(format!("g{}", groups.len()), to_ms, traffic) });
                from_ms = to_ms;
            }
        }
        groups
    }

    fn mean_rates(&self, rng: &mut impl Rng) -> Vec<u64> {
        if self.pattern != Pattern::Skewed {
            return vec![self.bytes_per_s; self.groups];
        }
        let harmonic: f64 = (1..=self.groups).map(|rank| 1.0 / rank as f64).sum();
        let heaviest = self.bytes_per_s as f64 * self.groups as f64 / harmonic;
        let mut rates: Vec<u64> = (1..=self.groups).map(|rank| (heaviest / rank as f64) as u64).collect();
        // Otherwise a policy that favours early groups would also favour heavy ones.
        rand::seq::SliceRandom::shuffle(&mut rates[..], rng);
        rates
    }

    fn traffic(&self, from_ms: u64, to_ms: u64, mean_rate: u64, rng: &mut impl Rng) -> Traffic {
        let rates = |total| [total, scale(total, self.local_percent, 100)];
        let mut traffic = Traffic::default();
        let (burst_ms, pause_ms) = (self.burst_ms, self.pause_ms());
        if self.pattern == Pattern::Steady || pause_ms == 0 {
            traffic.push(Segment::at_rate(from_ms, to_ms, rates(mean_rate)));
            return traffic;
        }
        let burst_rates = rates(scale(mean_rate, 100, self.duty_percent));
        let phase = rng.random_range(0..burst_ms + pause_ms);
        let mut bursting = phase < burst_ms;
        let mut left_of_period = if bursting { burst_ms - phase } else { burst_ms + pause_ms - phase };
        let mut at_ms = from_ms;
        while at_ms < to_ms {
            let length = match self.pattern {
                Pattern::Periodic => left_of_period,
                _ => exponential(if bursting { burst_ms } else { pause_ms }, rng),
            };
            let end_ms = to_ms.min(at_ms + length);
            if bursting {
                traffic.push(Segment::at_rate(at_ms, end_ms, burst_rates));
            }
            (at_ms, bursting) = (end_ms, !bursting);
            left_of_period = if bursting { burst_ms } else { pause_ms };
        }
        traffic
    }
}

fn exponential(mean_ms: u64, rng: &mut impl Rng) -> u64 {
    let length = -(1.0 - rng.random::<f64>()).ln() * mean_ms as f64;
    (length.round() as u64).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_has_the_mean_rate_and_follows_its_seed() {
        for &pattern in Pattern::ALL {
            let generator = Generator { pattern, ..Generator::new(200) };
            let groups = generator.generate(600_000, 7);
            let bytes: u128 = groups.iter().map(|group| group.traffic.bytes()[0]).sum();
            let rate = bytes as f64 / 200.0 / 600.0;
            assert!((rate / 1e8 - 1.0).abs() < 0.08, "{pattern}: {rate}");
            assert_eq!(groups, generator.generate(600_000, 7));
            assert_eq!(groups == generator.generate(600_000, 8), pattern == Pattern::Steady);
        }
    }

    #[test]
    fn churn_keeps_the_number_alive_constant() {
        let groups = Generator { lifetime_ms: Some(1000), ..Generator::new(10) }.generate(20_000, 1);
        assert!(groups.len() > 150);
        for at_ms in [0, 777, 19_999] {
            assert_eq!(groups.iter().filter(|group| (group.from_ms..group.to_ms).contains(&at_ms)).count(), 10);
        }
    }
}
