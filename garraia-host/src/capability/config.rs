//! `get_config`

use garraia::wire::GetConfig;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::HostError;
use crate::sandbox::Guest;

const MAX_REQUEST_BYTES: usize = 1 << 20;

#[derive(Serialize)]
#[serde(untagged)]
pub enum Setting<'a> {
    Set(&'a Value),
    Unset(Option<&'a RawValue>),
}

pub fn get<'a>(guest: &'a Guest, request: &'a [u8]) -> Result<Setting<'a>, HostError> {
    let GetConfig { key, default } = super::parse(request, MAX_REQUEST_BYTES)?;
    let declared = || guest.grants.manifest().config.get(&*key)?.default.as_ref();
    Ok(guest.grants.environment.config.get(&*key).or_else(declared).map_or(Setting::Unset(default), Setting::Set))
}
