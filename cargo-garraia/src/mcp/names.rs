//! Tool names that are unique, safe for every client, and independent of what else is installed.

/// Providers take 64 characters, and clients put the server's name in front.
const MAX_LENGTH: usize = 50;
const HASH_LENGTH: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    /// `plugin_tool`; a plain program is `plugin`.
    Qualified,
    /// The tool's own name, for a server of one plugin.
    Own,
}

impl Naming {
    pub fn name(self, plugin: &str, tool: Option<&str>) -> String {
        let name = match (self, tool) {
            (_, None) => plugin.to_owned(),
            (Self::Own, Some(tool)) => return tool.into(),
            (Self::Qualified, Some(tool)) => format!("{plugin}_{tool}"),
        };
        // The first underscore ends the plugin's name, so a plugin with one in its name needs the hash too.
        let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        if name.len() <= MAX_LENGTH
            && name.chars().all(is_safe)
            && name.starts_with(char::is_alphabetic)
            && !plugin.contains('_')
            && !name.contains("__")
            && !looks_hashed(&name)
        {
            return name;
        }
        let hash = blake3::hash(format!("{plugin}/{}", tool.unwrap_or_default()).as_bytes()).to_hex();
        let words: Vec<_> = name.split(|c| !is_safe(c) || c == '_').filter(|word| !word.is_empty()).collect();
        let start = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "p" };
        let readable = format!("{start}{}", words.join("_"));
        format!("{:.*}-{}", MAX_LENGTH - HASH_LENGTH - 1, readable, &hash[..HASH_LENGTH])
    }

    /// The plugin that a name most likely belongs to, which saves looking through them all.
    pub fn likely_plugin(name: &str) -> &str {
        name.split_once('_').map_or(name, |(plugin, _)| plugin)
    }
}

/// Such a name is hashed in its turn, so that no plugin can take another's.
fn looks_hashed(name: &str) -> bool {
    name.rsplit_once('-').is_some_and(|(_, end)| end.len() == HASH_LENGTH && end.bytes().all(|b| b.is_ascii_hexdigit()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_plugin_cannot_take_a_hashed_name() {
        let name = Naming::Qualified.name("my_notes", Some("add"));
        assert!(name.starts_with("my_notes_add-"), "{name}");
        assert_ne!(Naming::Qualified.name("my", name.strip_prefix("my_")), name);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn names_are_safe_and_unique(pairs in prop::collection::btree_set(("[a1][a_.-]{0,2}|a{60}", prop::option::of("[a_é -]{1,3}|b{60}c?")), 2..40)) {
            let names: std::collections::BTreeSet<_> = pairs.iter().map(|(plugin, tool)| Naming::Qualified.name(plugin, tool.as_deref())).collect();
            prop_assert_eq!(names.len(), pairs.len());
            for name in names {
                prop_assert!(name.len() <= MAX_LENGTH && !name.contains("__") && name.starts_with(|c: char| c.is_ascii_alphabetic()), "{}", name);
                prop_assert!(name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)), "{}", name);
            }
        }
    }
}
