//! JSON documents: the envelope that they share, and reading a saved one.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use crate::host::Host;

/// Larger files are refused unread. serde_json limits nesting to 128 levels.
pub const MAX_DOCUMENT_BYTES: u64 = 256 << 20;

#[derive(Serialize)]
struct Envelope<'a, T> {
    schema: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a Host>,
    #[serde(flatten)]
    body: &'a T,
}

/// The text of a document: `schema`, `host` if it holds measurements, then the keys of `body`.
///
/// # Panics
/// If `body` is not a struct or a map with text keys.
pub fn render<T: Serialize>(schema: &str, host: Option<&Host>, body: &T) -> String {
    serde_json::to_string_pretty(&Envelope { schema, host, body }).expect("a document's body is a JSON object") + "\n"
}

/// Reads a saved document whose schema is one of `schemas`. The error names the file and the cause.
pub fn load(path: &Path, schemas: &[&str]) -> Result<Value, String> {
    read_text(path, MAX_DOCUMENT_BYTES)
        .and_then(|text| parse(&text, schemas))
        .map_err(|cause| format!("{}: {cause}", path.display()))
}

/// Parses a document and checks its schema.
pub fn parse(text: &str, schemas: &[&str]) -> Result<Value, String> {
    if text.trim().is_empty() {
        return Err("the file is empty".to_owned());
    }
    let document: Value = serde_json::from_str(text).map_err(|error| format!("not a JSON document: {error}"))?;
    let expected = schemas.join(" or ");
    match document["schema"].as_str() {
        Some(schema) if schemas.contains(&schema) => Ok(document),
        Some(schema) => Err(format!("its schema is '{}', but {expected} is needed", schema.escape_debug())),
        None => Err(format!("it has no \"schema\" key; {expected} is needed, as --export-json writes it")),
    }
}

/// A whole text file of at most `limit` bytes, in UTF-8 or UTF-16, without its byte-order mark.
pub fn read_text(path: &Path, limit: u64) -> Result<String, String> {
    let too_large = || format!("larger than the limit of {} MiB", limit >> 20);
    let file = File::open(path).map_err(|error| crate::output::cause(&error))?;
    if file.metadata().is_ok_and(|metadata| metadata.len() > limit) {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes).map_err(|error| crate::output::cause(&error))?;
    if bytes.len() as u64 > limit {
        return Err(too_large());
    }
    decode(&bytes)
}

/// Decodes UTF-8, or the UTF-16 that Windows shells and editors save.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks::<2>();
        let units: Vec<u16> = pairs.iter().map(|&pair| unit(pair)).collect();
        String::from_utf16(&units).ok().filter(|_| odd.is_empty()).ok_or("not valid UTF-16 text".to_owned())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..=255, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=255, ..] => utf16(bytes, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => std::str::from_utf8(rest).map(str::to_owned).map_err(|error| {
            let line = 1 + rest[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
            format!("line {line} is not UTF-8 text; save the file as UTF-8")
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encodings_read_alike() {
        let text = "{\"é\": 1}";
        let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let marked = [[b"\xef\xbb\xbf", text.as_bytes()].concat(), [&b"\xff\xfe"[..], &little].concat()];
        for bytes in marked.iter().chain([&little, &big]) {
            assert_eq!(decode(bytes).unwrap(), text);
        }
        assert!(decode(b"{\n\xe9").unwrap_err().starts_with("line 2"));
    }

    #[test]
    fn another_schema_is_named() {
        let text = render("a/1", None, &serde_json::json!({"n": 1}));
        assert_eq!(parse(&text, &["a/1"]).unwrap()["n"], 1);
        assert_eq!(parse(&text, &["b/1"]).unwrap_err(), "its schema is 'a/1', but b/1 is needed");
        assert!(parse("[1]", &["b/1"]).unwrap_err().contains("no \"schema\""));
    }
}
