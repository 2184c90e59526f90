use crate::helpers::WRITES_OUT;
use crate::support::{Ran, World};

fn asked(ran: &Ran) -> Vec<&str> {
    ran.stderr.lines().filter_map(|line| line.strip_prefix("  - ")).collect()
}

const BROAD: &str = r#"
[permissions]
filesystem = true
filesystem_write_paths = ["out"]
network = ["*.example.com"]
env_vars = ["LANG"]
[limits]
timeout_secs = 60
[secrets]
TOKEN = { hosts = ["api.example.com"], header = "Authorization" }
"#;

#[test]
fn with_no_terminal_it_refuses_and_prints_the_same_list() {
    let world = World::new();
    world.release("1.0.0", BROAD, "");
    let expected = [
        "send requests to *.example.com",
        "read and write files in its folder out",
        "read your environment variable LANG",
        r#"have your secret TOKEN (or the variable of that name) sent to api.example.com, as "Authorization""#,
        "use up to 60 seconds a call, not 30",
    ];
    for command in ["run", "plugin install"] {
        let line = format!("{command} dist/cat-1.0.0.tar.gz");
        assert_eq!(asked(&world.piped(&line, "y\n").exits(1).says("--yes")), expected);
        assert!(world.files("home").is_empty());
        assert_eq!(asked(&world.ok(&format!("{line} --yes"))), expected);
    }
    assert_eq!(world.listed("cat")["permissions"], serde_json::json!(expected));
}

#[test]
fn an_upgrade_asks_only_for_what_widened() {
    let world = World::new();
    world.cat("1.0.0", BROAD);
    let changes = [
        ("", "", None),
        ("*.example.com", "api.example.com", None),
        ("= 60", "= 45", None),
        ("[\"out\"]", "[\"out/logs\"]", None),
        ("\"*.example.com\"", "\"*.example.com\", \"example.com\"", Some("send requests to example.com")),
        ("= 60", "= 61", Some("use up to 61 seconds a call, not 60")),
        ("\"LANG\"", "\"LANG\", \"HOME\"", Some("read your environment variable HOME")),
        ("[\"out\"]", "[\"out2\"]", Some("read and write files in its folder out2")),
        ("api.example", "www.example", Some("sent to www.example.com")),
        ("header = \"Authorization\"", "query = \"q\"", Some("as \"q\"")),
    ];
    for (old, new, wish) in changes {
        world.ok("plugin install 1.0.0 --yes");
        world.cat("2.0.0", &BROAD.replace(old, new));
        let ran = world.cli("plugin install 2.0.0").exits(wish.is_some().into());
        assert_eq!(asked(&ran).len(), usize::from(wish.is_some()), "{ran}");
        ran.says(wish.unwrap_or("in place of 1.0.0"));
    }
}

#[test]
fn another_origin_is_asked_about_in_full() {
    let world = World::new();
    world.release("1.0.0", WRITES_OUT, "--registry ./registry");
    world.ok("plugin install 1.0.0 --yes");
    let ran = world.cli("plugin install cat --registry ./registry").exits(1);
    assert_eq!(asked(&ran), ["read and write files in its folder out"]);
}
