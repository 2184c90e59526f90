//! The ways to build a module.

use std::path::Path;

use garraia_host::text::Source;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Profile {
    /// Small and fast: what `build` and `publish` ship.
    Release,
    /// The same code with its functions' names, for profiles and size reports.
    Named,
    /// Cargo's dev profile, for the edit loop. It keeps source lines for backtraces.
    Quick,
    Custom(String),
}

const RELEASE: [(&str, &str); 4] =
    [("opt-level", "\"s\""), ("lto", "true"), ("codegen-units", "1"), ("panic", "\"abort\"")];

impl From<&str> for Profile {
    fn from(name: &str) -> Self {
        match name {
            "release" => Self::Release,
            "dev" | "debug" => Self::Quick,
            other => Self::Custom(other.into()),
        }
    }
}

impl Profile {
    pub fn cargo_name(&self) -> &str {
        match self {
            Self::Release | Self::Named => "release",
            Self::Quick => "dev",
            Self::Custom(name) => name,
        }
    }

    /// A host for modules of this profile: an unoptimised one is not worth optimising now.
    pub fn host(&self) -> garraia_host::HostBuilder {
        if *self == Self::Quick { crate::home::host().quick_compiler() } else { crate::home::host() }
    }

    /// Our settings, less those that the user has made in Cargo.toml, a cargo config or a variable.
    pub fn cargo_arguments(&self, workspace_root: &Path, folder: &Path) -> Vec<String> {
        let mut arguments = vec!["--profile".into(), self.cargo_name().into()];
        if self.cargo_name() != "release" {
            return arguments;
        }
        let files = cargo_config2::Walk::new(folder).chain([workspace_root.join("Cargo.toml")]);
        let tables: Vec<toml::Value> =
            files.filter_map(|file| Source::read(&file, u64::from(u32::MAX)).ok()?.parse_toml().ok()).collect();
        for (key, value) in RELEASE {
            let in_file =
                tables.iter().any(|table| table.get("profile").and_then(|all| all.get("release")?.get(key)).is_some());
            let variable = format!("CARGO_PROFILE_RELEASE_{}", key.to_uppercase().replace('-', "_"));
            if !in_file && std::env::var_os(variable).is_none() {
                arguments.extend(["--config".into(), format!("profile.release.{key}={value}")]);
            }
        }
        arguments
    }
}
