//! Means over repeated runs, in memory that does not grow with their number.

use std::collections::BTreeMap;

use super::{Cell, Count, DID_NOT_RUN, UnitKind};

/// Welford's running mean and variance.
#[derive(Debug, Clone, Copy, Default)]
pub struct Mean {
    samples: u64,
    mean: f64,
    squares: f64,
}

impl Mean {
    pub fn add(&mut self, sample: f64) {
        self.samples += 1;
        let step = sample - self.mean;
        self.mean += step / self.samples as f64;
        self.squares += step * (sample - self.mean);
    }

    /// As if 0 had been added for each run that gave no sample.
    pub fn padded_to(self, runs: u64) -> Mean {
        let (had, zeros) = (self.samples as f64, runs.saturating_sub(self.samples) as f64);
        if zeros == 0.0 {
            return self;
        }
        let squares = self.squares + self.mean * self.mean * had * zeros / (had + zeros);
        Mean { samples: runs, mean: self.mean * had / (had + zeros), squares }
    }

    pub fn value(&self) -> f64 {
        self.mean
    }

    /// `None` for one sample.
    pub fn standard_error(&self) -> Option<f64> {
        let samples = self.samples as f64;
        (self.samples > 1).then(|| (self.squares / (samples - 1.0) / samples).sqrt())
    }

    /// The standard error in percent of the mean.
    pub fn spread(&self) -> Option<f64> {
        self.standard_error().map(|error| if self.mean == 0.0 { 0.0 } else { 100.0 * error / self.mean })
    }
}

struct CellMean {
    /// The latest that has a count, or else the first.
    model: Cell,
    value: Mean,
    running_ns: Mean,
    running_share: Mean,
    /// Runs in which the count is unknown, and not 0.
    unknown: u64,
}

#[derive(Default)]
pub struct CellMeans {
    cells: Vec<CellMean>,
    positions: BTreeMap<(usize, UnitKind, [i64; 4]), usize>,
    wall_ns: BTreeMap<usize, Mean>,
}

impl CellMeans {
    pub fn add(&mut self, cells: &[Cell]) {
        let walls: BTreeMap<usize, f64> = cells.iter().map(|cell| (cell.event, cell.wall_ns)).collect();
        walls.into_iter().for_each(|(event, wall_ns)| self.wall_ns.entry(event).or_default().add(wall_ns));
        for cell in cells {
            let position =
                *self.positions.entry((cell.event, cell.unit.kind, cell.unit.ids)).or_insert(self.cells.len());
            if position == self.cells.len() {
                let none = Mean::default();
                self.cells.push(CellMean {
                    model: cell.clone(),
                    value: none,
                    running_ns: none,
                    running_share: none,
                    unknown: 0,
                });
            }
            let mean = &mut self.cells[position];
            match &cell.count {
                Ok(count) => {
                    mean.model = cell.clone();
                    mean.value.add(count.value);
                    mean.running_ns.add(count.running_ns);
                    mean.running_share.add(count.running_share);
                }
                Err(failure) => mean.unknown += u64::from(failure.reason != DID_NOT_RUN),
            }
        }
    }

    /// A run in which a cell's target did not run counts as 0; one in which it is unknown is left out.
    pub fn over(&self, runs: u64) -> Vec<Cell> {
        let cell = |mean: &CellMean| {
            let known = runs.saturating_sub(mean.unknown);
            let value = mean.value.padded_to(known);
            let count = mean.model.count.clone().map(|model| Count {
                value: value.value(),
                running_ns: mean.running_ns.padded_to(known).value(),
                running_share: mean.running_share.value(),
                spread: value.spread(),
                ..model
            });
            Cell { count, wall_ns: self.wall_ns[&mean.model.event].padded_to(runs).value(), ..mean.model.clone() }
        };
        self.cells.iter().map(cell).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_running_mean_is_the_textbook_one(mut samples in prop::collection::vec(0.0..1e6f64, 2..20), zeros in 0..5usize) {
            let mut mean = Mean::default();
            samples.iter().for_each(|&sample| mean.add(sample));
            samples.extend(vec![0.0; zeros]);
            let (mean, count) = (mean.padded_to(samples.len() as u64), samples.len() as f64);
            let expected = samples.iter().sum::<f64>() / count;
            let variance = samples.iter().map(|sample| (sample - expected).powi(2)).sum::<f64>() / (count - 1.0);
            prop_assert!((mean.value() - expected).abs() < 1e-6);
            prop_assert!((mean.standard_error().unwrap() - (variance / count).sqrt()).abs() < 1e-3);
        }
    }
}
