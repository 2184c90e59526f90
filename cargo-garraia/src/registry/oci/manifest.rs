//! The parts of an OCI image manifest that a plugin needs.

use serde::{Deserialize, Serialize};

pub const MEDIA_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
/// A registry reports a manifest of a type that is not asked for as absent.
pub const ALL_MEDIA_TYPES: [&str; 4] = [
    MEDIA_TYPE,
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    schema_version: u8,
    media_type: Option<String>,
    pub config: Descriptor,
    pub layers: Vec<Descriptor>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    pub media_type: String,
    pub digest: String,
    pub size: u64,
}

impl Manifest {
    pub fn new(layer: Descriptor, config: Descriptor) -> Self {
        Self { schema_version: 2, media_type: Some(MEDIA_TYPE.into()), config, layers: vec![layer] }
    }
}
