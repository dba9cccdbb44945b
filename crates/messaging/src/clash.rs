//! Refuses files that would overwrite each other, however their paths are spelt.

use std::ffi::OsString;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use perftally_report::output::Destination;

/// A file's device and inode, or those of its folder and its name if it does not exist yet.
type Place = (u64, u64, Option<OsString>);

fn place(path: &Path) -> Option<Place> {
    match path.metadata() {
        // A terminal or /dev/null keeps nothing that could be lost.
        Ok(file) => (!file.file_type().is_char_device()).then(|| (file.dev(), file.ino(), None)),
        Err(_) => {
            let folder = path.with_file_name(".").metadata().ok()?;
            Some((folder.dev(), folder.ino(), Some(path.file_name()?.to_owned())))
        }
    }
}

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
