//! Refuses files that would overwrite each other, however their paths are spelt.

use std::path::Path;

use perftally_report::output::{Destination, place};

pub fn refuse(baseline: Option<&Path>, json: &[Destination], trace: Option<&Destination>) -> Result<(), String> {
    let output = |destination: &Destination| match destination {
        Destination::Stdout => place(Path::new("/dev/stdout")),
        Destination::File(path) | Destination::Stream(path) => place(path),
    };
    let mut places = vec![("the baseline", baseline.and_then(place)), ("the trace", trace.and_then(output))];
    places.extend(json.iter().map(|file| ("the JSON document", output(file))));
    for (at, (name, place)) in places.iter().enumerate().filter(|(_, (_, place))| place.is_some()) {
        if let Some((other, _)) = places[..at].iter().find(|(other, there)| other != name && there == place) {
            return Err(format!("{name} would overwrite {other}; give each a file of its own"));
        }
    }
    Ok(())
}
