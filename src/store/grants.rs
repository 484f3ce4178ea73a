//! What the launcher needs of the records. It is repeated at the head of `state.json`, so that
//! starting a server costs the same however much is installed.

use std::fmt;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use anyhow::Result;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::record::{Record, RecordKey};
use super::relocation::Move;
use super::state;
use crate::assistants::launcher::Launch;
use crate::mcp::input::Bindings;
use crate::sys::blob;
use crate::sys::machine::Machine;

/// The launcher calls that this person has confirmed for one record, and their answers.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Grant {
    pub key: RecordKey,
    pub bindings: Bindings,
    pub launches: Vec<Launch>,
}

impl Grant {
    pub fn of(record: &Record) -> Option<Self> {
        (!record.launches.is_empty()).then(|| Self {
            key: record.key(),
            bindings: record.bindings.clone(),
            launches: record.launches.clone(),
        })
    }
}

/// Reads the file only as far as the grants go.
pub fn load(machine: &Machine) -> Result<Vec<Grant>> {
    let path = state::path(machine);
    let mut reader = match fs_err::File::open(&path) {
        Ok(file) => BufReader::new(file),
        Err(error) if blob::is_absent(&error) => return Ok(Vec::new()),
        Err(error) => return Err(error.into()),
    };
    let mark = "\u{feff}".as_bytes();
    if reader.fill_buf()?.starts_with(mark) {
        reader.consume(mark.len());
    }
    let mut grants = None;
    let outcome =
        serde_json::Deserializer::from_reader(reader).deserialize_map(Head(machine, &mut grants));
    match (grants, outcome) {
        // The error is then only that the rest was left unread.
        (Some(grants), _) => Ok(grants),
        (None, Ok(())) => Ok(Vec::new()),
        (None, Err(error)) => Err(state::invalid(&path, Some(error)).into()),
    }
}

struct Head<'a>(&'a Machine, &'a mut Option<Vec<Grant>>);

impl<'de> Visitor<'de> for Head<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        let mut moved = None;
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "home" => moved = Move::since(self.0, &map.next_value::<PathBuf>()?),
                "grants" => {
                    let grants = self.1.insert(map.next_value()?);
                    if let Some(moved) = moved {
                        grants.iter_mut().for_each(|grant| moved.site(&mut grant.key.site));
                    }
                    break;
                }
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}
