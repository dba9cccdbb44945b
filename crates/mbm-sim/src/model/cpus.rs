//! CPU presets. `cpus.csv` was decoded from the CPUID dumps that InstLatx64 publishes.

use super::hardware::{Cache, Erratum, Hardware};

/// CPUID gives neither the domain count nor, in this leaf, the cache size.
pub const DEFAULT_DOMAINS: usize = 2;
const SMALLEST_DEFAULT_CACHE: u64 = 32 << 20;
/// AMD's maintainer gives this figure; the specification gives none.
pub const AMD_TRACKED_RMIDS: usize = 64;

/// Code names, each with the model that stands for it.
pub const FAMILIES: [(&str, &str); 13] = [
    ("haswell", "E5-2699 v3"),
    ("broadwell", "E5-2696 v4"),
    ("skylake", "8160"),
    ("cascade-lake", "W-3275"),
    ("ice-lake", "8351N"),
    ("sapphire-rapids", "w9-3475X"),
    ("emerald-rapids", "8570"),
    ("granite-rapids", "658X"),
    ("rome", "7742"),
    ("milan", "7763"),
    ("genoa", "9654"),
    ("bergamo", "9754"),
    ("turin", "9655"),
];

#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    pub name: &'static str,
    pub rmids: usize,
    pub bytes_per_count: u64,
    width_offset_cpuid: u32,
    event_mask: u32,
    pub abmc_counters: Option<usize>,
}

pub fn all() -> impl Iterator<Item = Cpu> {
    include_str!("cpus.csv").lines().skip(1).map(|row| {
        let cells: Vec<&str> = row.split(',').collect();
        let number = |column: usize| cells[column].parse::<u32>().expect("a number in the CPU table");
        Cpu {
            name: cells[0],
            rmids: number(1) as usize,
            bytes_per_count: number(2).into(),
            width_offset_cpuid: number(3),
            event_mask: number(4),
            abmc_counters: cells[5].parse().ok(),
        }
    })
}

fn squash(name: &str) -> String {
    let name = name.to_ascii_lowercase().replace("(r)", "").replace("cpu", "");
    name.chars().filter(char::is_ascii_alphanumeric).collect()
}

/// A part starts with a word, or "8180" would be found in "4108 CPU @ 1.80GHz".
fn is_part_of(name: &str, squashed: &str) -> bool {
    let mut starts = name.match_indices([' ', '-']).map(|(at, _)| at).chain([0]);
    starts.any(|at| squash(&name[at..]).starts_with(squashed))
}

/// Finds a preset by code name or by a part of its model name, ignoring case and punctuation.
pub fn find(query: &str) -> Result<Cpu, String> {
    let typed = squash(query);
    let family = FAMILIES.iter().find(|(family, _)| typed.trim_start_matches("epyc") == squash(family));
    let wanted = family.map_or(typed, |(_, model)| squash(model));
    let matches: Vec<Cpu> = all().filter(|cpu| is_part_of(cpu.name, &wanted)).collect();
    match matches[..] {
        [cpu] if cpu.counts_bandwidth() => Ok(cpu),
        [cpu] => Err(format!("{} monitors cache occupancy only, not memory bandwidth", cpu.name)),
        [] => Err(format!("no CPU preset matches {query:?}; `mbm-sim cpus` lists them")),
        _ => {
            let names: Vec<&str> = matches.iter().take(4).map(|cpu| cpu.name).collect();
            Err(format!("{query:?} matches {} CPU presets, such as: {}", matches.len(), names.join("; ")))
        }
    }
}

impl Cpu {
    pub fn is_amd(&self) -> bool {
        self.name.starts_with("AMD")
    }

    pub fn counts_bandwidth(&self) -> bool {
        self.event_mask & 0b10 != 0
    }

    pub fn family(&self) -> Option<&'static str> {
        FAMILIES.iter().find(|(_, model)| self.name.contains(model)).map(|(family, _)| *family)
    }

    pub fn width(&self) -> u32 {
        match self.width_offset_cpuid {
            // Early EPYCs leave the CPUID field at 0, yet have 44 bits.
            0 if self.is_amd() => 44,
            offset => 24 + offset,
        }
    }

    pub fn hardware(&self) -> Hardware {
        // The 24-bit parts are Broadwell, Skylake and Cascade Lake. Broadwell's Xeon D is a model apart.
        let has_erratum = self.width() == 24 && !self.name.contains("D-15");
        Hardware {
            cpu: Some(self.name.to_owned()),
            bytes_per_count: self.bytes_per_count,
            width: self.width(),
            domains: DEFAULT_DOMAINS,
            cache: Some(Cache::of(default_cache_bytes(self.rmids, self.bytes_per_count))),
            erratum: Erratum::for_rmids(self.rmids).filter(|_| has_erratum),
            tracked_rmids: self.is_amd().then_some(AMD_TRACKED_RMIDS),
            assignable_counters: self.abmc_counters,
            ..Hardware::ideal(self.rmids)
        }
    }
}

/// Large enough that the default limbo threshold does not round down to 0, which would free nothing.
fn default_cache_bytes(rmids: usize, bytes_per_count: u64) -> u64 {
    SMALLEST_DEFAULT_CACHE.max(2 * rmids as u64 * bytes_per_count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_model_and_family_finds_itself() {
        assert_eq!(all().count(), 38);
        for cpu in all().filter(Cpu::counts_bandwidth) {
            assert_eq!(find(cpu.name).unwrap().name, cpu.name);
            assert!(cpu.hardware().limbo_threshold_bytes().unwrap() > 0);
        }
        for (family, _) in &FAMILIES[1..] {
            assert_eq!(find(family).unwrap().family(), Some(*family));
        }
    }

    #[test]
    fn names_are_forgiving_but_never_guessed() {
        assert_eq!(find("Xeon E5-2696 v4").unwrap().rmids, 176);
        assert_eq!(find("Sapphire Rapids").unwrap().width(), 32);
        assert_eq!(find("EPYC Turin").unwrap().abmc_counters, Some(32));
        assert_eq!(find("8180").unwrap().rmids, 224);
        assert!(find("epyc").unwrap_err().contains("matches 10"));
        assert!(find("haswell").unwrap_err().contains("occupancy only"));
        assert!(find("z80").unwrap_err().contains("no CPU preset"));
    }

    #[test]
    fn the_default_threshold_is_rounded_down_to_a_count() {
        let hardware = Hardware { cache: Some(Cache::of(55 << 20)), ..find("broadwell").unwrap().hardware() };
        assert_eq!(hardware.limbo_threshold_bytes(), Some(270_336));
    }
}
