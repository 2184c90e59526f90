//! The `format` number that each stored file carries.

use anyhow::{Result, ensure};
use garraia_host::text::Source;
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Read before the rest of a file, whose shape a newer release may have changed.
#[derive(Deserialize)]
pub struct Format {
    #[serde(default)]
    format: u32,
}

impl Format {
    pub fn check(self, newest: u32, source: &Source) -> Result<()> {
        let (path, format) = (source.path.display(), self.format);
        ensure!(format <= newest, "{path} has format {format}, from a newer release: upgrade cargo-garraia");
        Ok(())
    }

    pub fn parse_json<T: DeserializeOwned>(source: &Source, newest: u32) -> Result<T> {
        source.parse_json::<Self>()?.check(newest, source)?;
        Ok(source.parse_json()?)
    }
}
