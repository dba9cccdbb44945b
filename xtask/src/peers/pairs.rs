//! Measuring two things in turns.

/// Samples of ours and theirs; those with the same index were taken one after the other.
#[derive(Debug, Default, PartialEq)]
pub struct Pairs {
    pub ours: Vec<f64>,
    pub theirs: Vec<f64>,
}

impl Pairs {
    /// Takes `count` pairs after one that only warms up. Who goes first alternates, so an even
    /// `count` cancels both a drifting machine and any advantage in going second.
    pub fn measure(
        count: usize,
        mut ours: impl FnMut() -> Result<f64, String>,
        mut theirs: impl FnMut() -> Result<f64, String>,
    ) -> Result<Pairs, String> {
        let mut pairs = Pairs::default();
        for turn in 0..=count {
            let (our_sample, their_sample) = if turn % 2 == 0 {
                (ours()?, theirs()?)
            } else {
                let first = theirs()?;
                (ours()?, first)
            };
            if turn > 0 {
                pairs.ours.push(our_sample);
                pairs.theirs.push(their_sample);
            }
        }
        Ok(pairs)
    }

    /// Ours over theirs, for each pair.
    pub fn ratios(&self) -> Vec<f64> {
        self.ours.iter().zip(&self.theirs).map(|(ours, theirs)| ours / theirs).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn the_order_alternates_and_the_first_pair_is_dropped() {
        let clock = Cell::new(0.0);
        let tick = || Ok(clock.replace(clock.get() + 1.0));
        let expected = Pairs { ours: vec![3.0, 4.0, 7.0], theirs: vec![2.0, 5.0, 6.0] };
        assert_eq!(Pairs::measure(3, tick, tick), Ok(expected));
    }

    #[test]
    fn a_failure_is_never_a_sample() {
        assert_eq!(Pairs::measure(3, || Ok(1.0), || Err("gone".to_owned())), Err("gone".to_owned()));
    }
}
