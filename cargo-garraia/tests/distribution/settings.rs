use serde_json::json;

use crate::helpers::NEEDS_TOKEN;
use crate::support::World;
use crate::support::web::{Server, reply};

#[test]
fn settings_secrets_state_and_the_webhook_reach_the_installed_plugin_alone() {
    let (world, server) = (World::new(), Server::start(|_| reply(200, &[], "")));
    world.probe(
        "[permissions]\nnetwork = [\"127.0.0.1\"]\nenv_vars = [\"REGION\"]\n[config]\nsize = { default = 1 }\n\
         [secrets]\nTOKEN = { hosts = [\"127.0.0.1\"], header = \"X-Key\" }",
    );
    world.ok("plugin install probe --yes").says("send chat messages").says("plugin secret set probe TOKEN");
    let (hook, endpoint) = (server.url("/hook"), server.endpoint());
    world.write(
        "home/plugins.toml",
        format!("messages.webhook = '{hook}'\n[plugins.probe]\nallow_private = ['{endpoint}']"),
    );
    world.ok("plugin config set probe size -5");
    world.piped("plugin secret set probe TOKEN", "\u{feff}hunter2\r\n").succeeds().never_shows("hunter2");
    world.piped("plugin secret set probe REGION", "north").succeeds();
    let listed = world.ok("plugin secret list probe").never_shows("hunter2").never_shows("north");
    assert_eq!(listed.stdout.matches("stored").count(), 2);

    // The folder `probe` shadows the installed name.
    assert_eq!(world.call("probe", "setting", json!({ "key": "size" }), &[]), 1);
    std::fs::remove_dir_all(world.path("probe")).unwrap();
    let call = |tool, input| world.call("probe", tool, input, &[]);
    assert_eq!(call("setting", json!({ "key": "size" })), -5);
    assert_eq!(call("surroundings", json!({}))["env"], json!({ "REGION": "north" }));
    call("fetch", json!({ "url": server.url("/") }));
    call("send", json!({ "key": "ops", "text": "hi" }));
    let requests = server.requests();
    assert_eq!(requests[0].headers["x-key"], "hunter2");
    let message: serde_json::Value = serde_json::from_slice(&requests[1].body).unwrap();
    assert_eq!([&message["plugin"], &message["target"], &message["content"]], ["probe", "ops", "hi"]);

    call("set", json!({ "key": "seen", "value": [1, "é"] }));
    world.ok("plugin state list probe").prints("seen");
    assert_eq!(world.ok("plugin state export probe").json(), json!({ "seen": [1, "é"] }));
    world.ok("plugin state clear probe").says("1 key");
    assert_eq!(world.ok("plugin state export probe").json(), json!({}));
}

fn installed() -> World {
    let world = World::new();
    world.cat("1.0.0", &format!("{NEEDS_TOKEN}[config]\ncolour = {{ default = \"red\" }}"));
    world.ok("plugin install 1.0.0 --yes");
    world
}

#[test]
fn edits_keep_comments_and_layout() {
    let world = installed();
    let text = "format = 1\n\n[plugins.cat.config]\n# The brand's.\ncolour = \"blue\" # since May\n";
    world.write("home/plugins.toml", text);
    world.ok("plugin config set cat colour 007");
    assert_eq!(world.read("home/plugins.toml"), text.replace("blue", "007"));

    world.write("home/plugins.toml", "plugins = { cat = { config = { colour = 'blue' } } }");
    world.piped("plugin secret set cat TOKEN", "hunter2").succeeds();
    world.ok("plugin config list cat").prints("\"blue\"");
    world.ok("plugin config unset cat colour").says("Unset");
    world.ok("plugin config unset cat colour").says("Unchanged");
    world.ok("plugin config list cat").prints("\"red\" (default)");
}

#[test]
fn a_secret_is_stored_for_the_user_alone_and_never_shown() {
    let world = installed();
    world.piped("plugin secret set cat TOKEN", "\n").exits(1).says("empty");
    world.piped("plugin secret set cat TOKEN", "x".repeat((64 << 10) + 1)).exits(1).says("64 KiB");
    world.cli("plugin secret set cat hunter2").exits(2).says("TOKEN").never_shows("hunter2");
    world.piped("plugin secret set cat TOKEN", "hunter2").succeeds();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&world.path("home/plugins.toml").metadata().unwrap()) & 0o77, 0);
    world.ok("plugin secret unset cat TOKEN");
    assert!(!world.read("home/plugins.toml").contains("hunter2"));

    for (text, cause) in [
        ("[plugins.cat.secrets]\nTOKEN = hunter2", "plugins.toml:2"),
        ("[plugins.cat]\nsecrets = 'hunter2'", "plugins.toml:2"),
        ("[plugins.cat]\nsecret.TOKEN = 'hunter2'", "did you mean `secrets`"),
        ("messages.webhook = 'example.com/hunter2'", "https://"),
        ("format = 2\nvault = 'hunter2'", "newer release"),
        (&" ".repeat((16 << 20) + 1), "16 MiB"),
    ] {
        world.write("home/plugins.toml", text);
        world.cli("run cat").exits(1).says(cause).never_shows("hunter2");
    }
}

#[test]
fn changes_at_once_are_all_kept() {
    let world = &installed();
    std::thread::scope(|scope| {
        for n in 0..6 {
            scope.spawn(move || world.ok(&format!("plugin config set cat key{n} {n}")));
        }
    });
    assert_eq!(world.ok("plugin config list cat").stdout.matches("key").count(), 6);
}
