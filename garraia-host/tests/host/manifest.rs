use garraia_host::Manifest;
use garraia_host::manifest::HostPattern;
use garraia_host::text::Source;
use proptest::prelude::*;

use crate::{IDENTITY, mutated, parse, seeded};

fn whole() -> String {
    format!(
        r#"{IDENTITY}author = "Zoë"

[permissions]
filesystem = true
filesystem_read_paths = ["./data/", "a/b", "a-b"]
filesystem_write_paths = ["./output"]
network = ["API.Example.com.", "*.example.org", "[::1]"]
env_vars = ["MY_KEY"]

[config]
colour = {{ description = """two
lines""", default = "red" }}

[secrets]
KEY = {{ hosts = ["a.example.org"], header = "Authorization", prefix = "Bearer " }}
"#
    )
}

#[test]
fn the_defaults_are_the_guides() {
    let Manifest { limits, permissions, .. } = parse(IDENTITY).unwrap();
    assert_eq!(
        [limits.timeout_secs.get(), limits.max_memory_mb.get(), limits.max_output_bytes.get()],
        [30, 64, 1_048_576]
    );
    assert_eq!(permissions, Default::default());
}

#[test]
fn entries_are_normalised_and_folders_sort_as_paths_do() {
    let permissions = parse(&whole()).unwrap().permissions;
    assert_eq!(
        permissions.network.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["api.example.com", "*.example.org", "[::1]"]
    );
    assert_eq!(
        permissions.folders().keys().map(ToString::to_string).collect::<Vec<_>>(),
        ["a/b", "a-b", "data", "output"]
    );
}

#[test]
fn however_it_is_saved_it_reads_the_same() {
    let windows = format!("\u{feff}{}", whole().replace('\n', "\r\n"));
    let units = || windows.encode_utf16();
    for bytes in [
        windows.clone().into_bytes(),
        units().flat_map(u16::to_le_bytes).collect(),
        units().flat_map(u16::to_be_bytes).collect(),
    ] {
        assert_eq!(
            Manifest::parse(&Source::from_bytes("plugin.toml".as_ref(), &bytes).unwrap()).unwrap(),
            parse(&whole()).unwrap()
        );
    }
    assert!(
        Source::from_bytes("plugin.toml".as_ref(), b"author = 'Zo\xeb'")
            .unwrap_err()
            .to_string()
            .contains("save it as UTF-8")
    );
}

#[test]
fn each_mistake_shows_its_line_and_its_fix() {
    let mistakes = [
        ("[limits]\ntimeout_sec = 5", 6, "did you mean `timeout_secs`?"),
        ("[limits]\ntimeout = 5", 6, "did you mean `timeout_secs`?"),
        ("[Permissions]", 5, "did you mean `permissions`?"),
        ("[limits]\ntimeout_secs = 0", 6, "use 1 to 86400"),
        ("[limits]\nmax_memory_mb = 4097", 6, "use 1 to 4096"),
        ("[limits]\ntimeout_secs = \"30\"", 6, "a whole number"),
        ("[permissions]\nfilesystem = false\nfilesystem_read_paths = [\"./data\"]", 6, "set `filesystem = true`"),
        ("[permissions]\nfilesystem = true", 6, "no folder is declared"),
        ("[permissions]\nfilesystem_read_paths = [\".\"]", 6, "name a subfolder"),
        ("[permissions]\nfilesystem_read_paths = [\"a/../..\"]", 6, "outside the plugin's folder"),
        ("[permissions]\nfilesystem_read_paths = [\"C:/data\"]", 6, "outside the plugin's folder"),
        (
            "[permissions]\nfilesystem = true\nfilesystem_read_paths = [\"a/b\"]\nfilesystem_write_paths = [\"a\"]",
            8,
            "remove \"a/b\"",
        ),
        ("[permissions]\nnetwork = [\"https://api.example.com/v1\"]", 6, "write \"api.example.com\""),
        ("[permissions]\nnetwork = [\"api.example.com/\"]", 6, "write \"api.example.com\""),
        ("[permissions]\nnetwork = [\"localhost:8080\"]", 6, "write \"localhost\""),
        ("[permissions]\nnetwork = [\"*example.com\"]", 6, "write \"*.example.com\""),
        ("[permissions]\nnetwork = [\"*\"]", 6, "\"*.example.com\" for its subdomains"),
        ("[secrets]\nKEY = { hosts = [\"a.example\"], query = \"key\" }", 6, "add \"a.example\" to `network`"),
        ("[secrets]\nKEY = { hosts = [\"a.example\"] }", 6, "either `header"),
        (
            "[permissions]\nnetwork = [\"a.example\"]\nenv_vars = [\"KEY\"]\n[secrets]\nKEY = { hosts = [\"a.example\"], query = \"k\" }",
            7,
            "remove it from `env_vars`",
        ),
        ("[config]\ncolour = \"red\"", 6, "default = \"red\""),
    ];
    for (text, line, fix) in mistakes {
        let error = parse(&format!("{IDENTITY}{text}")).unwrap_err();
        assert!(error.contains(fix) && error.contains(&format!("plugin.toml:{line}:")), "{text}\n{error}");
    }
    for (from, to, fix) in [
        ("\"test\"", "\"../my_plugin\"", "such as \"my-plugin\""),
        ("1.0.0", "1.0", "three numbers"),
        ("description = \"d\"", "", "missing key `description`"),
    ] {
        assert!(parse(&IDENTITY.replace(from, to)).unwrap_err().contains(fix), "{fix}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_manifest_is_refused_or_keeps_its_folders_inside(bytes in mutated(whole().into())) {
        if let Ok(manifest) = Source::from_bytes("plugin.toml".as_ref(), &bytes).and_then(|source| Manifest::parse(&source)) {
            for folder in manifest.permissions.folders().keys() {
                prop_assert!(folder.under("".as_ref()).components().all(|part| matches!(part, std::path::Component::Normal(_))));
            }
        }
    }

    #[test]
    fn a_wildcard_matches_subdomains_alone(before in "[abA.-]{0,4}", after in r"[.a/@:#\\]{0,2}(evil\.net)?") {
        let Ok(url) = format!("https://{before}b.example{after}").parse::<url::Url>() else { return Ok(()) };
        let labels: Vec<_> = url.host_str().unwrap().strip_suffix('.').unwrap_or(url.host_str().unwrap()).split('.').collect();
        let is_subdomain = matches!(labels[..], [ref start @ .., "b", "example"] if !start.join(".").is_empty());
        prop_assert_eq!("*.b.example".parse::<HostPattern>().unwrap().matches(&url), is_subdomain);
        prop_assert_eq!("b.example".parse::<HostPattern>().unwrap().matches(&url), labels == ["b", "example"]);
    }

    #[test]
    fn an_entry_that_is_accepted_reads_back_the_same(text in r"[*.a-cA0-9:/\[\]%é -]{0,12}") {
        if let Ok(pattern) = text.parse::<HostPattern>() {
            prop_assert_eq!(pattern.to_string().parse(), Ok(pattern));
        }
    }
}
