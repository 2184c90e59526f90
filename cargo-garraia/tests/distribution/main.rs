//! Packages, signatures, registries and the store of installed plugins, through the CLI.

mod bad_input;
mod consent;
mod documents;
#[cfg(target_os = "linux")]
mod faults;
mod helpers;
mod management;
mod oci;
// Only there does SSL_CERT_FILE choose the certificates to trust.
#[cfg(target_os = "linux")]
mod oci_logins;
mod origins;
mod packages;
mod process_files;
mod registries;
mod settings;
mod signatures;
#[path = "../support/mod.rs"]
mod support;
#[cfg(target_os = "linux")]
mod terminal;
