use std::fs;

use serde_json::json;

use crate::support::{Ran, World};

const BARE_MANIFEST: &str = "[plugin]\nname = \"NAME\"\nversion = \"0.1.0\"\ndescription = \"d\"\n";

/// A crate with no dependencies, which builds in a moment.
fn plain_crate(world: &World, folder: &str, name: &str, cargo: &str, file: &str, code: &str) {
    world.write(
        &format!("{folder}/Cargo.toml"),
        format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n{cargo}"),
    );
    world.write(&format!("{folder}/plugin.toml"), BARE_MANIFEST.replace("NAME", name));
    world.write(&format!("{folder}/src/{file}"), code);
}

#[test]
fn each_template_passes_its_tests_and_publishes_unedited() {
    for template in ["basic", "http", "stateful"] {
        let (world, folder) = (World::new(), format!("é spaced/new-{template}"));
        world.project(&folder, template);
        world.run(&["test", &folder]).succeeds().prints("tests::").prints("test cases::").never_shows("warning");
        world.run(&["publish", &folder, "--out-dir", "dist"]).succeeds().never_shows("warning");
        let files = [".tar.gz", ".tar.gz.sha256", ".json"]
            .map(|ending| world.path(&format!("dist/new-{template}-0.1.0{ending}")));
        assert!(files.iter().all(|file| file.exists()));
        world.run(&["doctor", &folder]).succeeds();
        assert!(!world.read(&format!("{folder}/.github/workflows/ci.yml")).contains("{%"));
    }
}

#[test]
fn new_never_overwrites_and_leaves_nothing_when_it_refuses() {
    let world = World::new();
    world.write("taken/notes.txt", "mine");
    world.run(&["new", "taken"]).exits(1).says("already exists");
    assert_eq!(world.path("taken").read_dir().unwrap().count(), 1);
    world.run(&["new", "3d"]).exits(2).says("--name");
    assert!(!world.path("3d").exists());
    world.run(&["garraia", "new", "My Plugin_2"]).succeeds();
    assert!(world.read("My Plugin_2/plugin.toml").contains("name = \"my-plugin-2\""));
    world.run(&["new", "olá py"]).succeeds().says("is `ol-py`").says("--name");
}

#[test]
fn a_workspace_gets_one_sdk_copy_which_sdk_update_mends() {
    let world = World::new();
    world.write("ws/Cargo.toml", "[workspace]\nresolver = \"3\"\nmembers = [] # mine\n".replace('\n', "\r\n"));
    ["ws/plugins/first", "ws/plugins/second"].iter().for_each(|folder| _ = world.run(&["new", folder]).succeeds());
    assert!(world.read("ws/Cargo.toml").contains("[\"plugins/first\", \"plugins/second\"] # mine\r\n"));
    world.run(&["new", "ws/other/first"]).exits(2).says("a crate called `first`");
    assert!(!world.path("ws/other").exists());
    assert!(world.read("ws/plugins/second/Cargo.toml").contains("../../.garraia-sdk/garraia-sdk"));

    let file = "ws/.garraia-sdk/garraia-sdk/src/lib.rs";
    let original = world.read(file);
    world.write(file, "old");
    world.run(&["doctor", "ws/plugins/first"]).exits(1).prints("cargo garraia sdk update");
    fs::remove_dir_all(world.path("ws/.garraia-sdk")).unwrap();
    world.run(&["build", "ws/plugins/first"]).exits(4).says("cargo garraia sdk update");
    world.run(&["sdk", "update", "ws/plugins/first/src"]).succeeds().says("Updated");
    assert_eq!(world.read(file), original);
}

#[test]
fn the_guides_shape_builds_a_library_with_a_main() {
    let world = World::new();
    let code = r#"fn main() { let mut line = String::new(); std::io::stdin().read_line(&mut line).unwrap(); println!("{}", line.trim().to_uppercase()); }"#;
    plain_crate(&world, "guide", "guide-shape", "[lib]\ncrate-type = [\"cdylib\"]\n", "lib.rs", code);
    world.write("guide/plugin.toml", BARE_MANIFEST.replace("NAME", "other-name").replace("0.1.0", "0.2.0"));
    assert_eq!(
        world.run(&["run", "guide", "--input", "quiet"]).succeeds().says("0.2.0 and Cargo.toml has 0.1.0").stdout,
        "QUIET\n"
    );
    world.run(&["build", "guide", "--out-dir", "out"]).succeeds();
    assert!(world.path("out/other-name.wasm").exists());
}

#[test]
fn a_member_builds_from_a_subfolder_under_the_users_cargo_settings() {
    let world = World::new();
    let code = r#"#![allow(unexpected_cfgs)] fn main() { print!("{} {} {}", cfg!(mine), cfg!(debug_assertions), env!("LEVEL")); }"#;
    plain_crate(&world, "ws/member", "member", "", "main.rs", code);
    world.write(
        "ws/member/build.rs",
        r#"fn main() { println!("cargo::rustc-env=LEVEL={}", std::env::var("OPT_LEVEL").unwrap()); }"#,
    );
    world.write("ws/Cargo.toml", "[workspace]\nresolver = \"3\"\nmembers = [\"member\"]\n[profile.release]\nopt-level = 1\n[profile.checked]\ninherits = \"release\"\ndebug-assertions = true\n");
    world.write("ws/.cargo/config.toml", "[build]\ntarget-dir = \"elsewhere\"\nrustflags = [\"--cfg=mine\"]\n");
    let inside = |arguments: &[&str]| {
        Ran::from(
            world
                .command(arguments)
                .env_remove("CARGO_TARGET_DIR")
                .env_remove("RUSTFLAGS")
                .current_dir(world.path("ws/member/src")),
        )
        .succeeds()
    };
    assert_eq!(inside(&["run"]).stdout, "true false 1");
    assert_eq!(inside(&["run", "--profile", "checked"]).stdout, "true true 1");
    assert_eq!(inside(&["run"]).stderr, "");
    inside(&["build"]);
    assert!(world.path("ws/elsewhere/garraia/member/member.wasm").exists() && !world.path("ws/target").exists());
}

#[test]
fn a_failed_build_is_exit_4_and_never_runs_the_last_module() {
    let world = World::new();
    plain_crate(&world, "p", "breaks-later", "", "main.rs", r#"fn main() { print!("first") }"#);
    world.run(&["run", "p"]).succeeds().prints("first");
    world.write("p/src/main.rs", "fn main() { nothing }");
    world.run(&["run", "p"]).exits(4).says("cannot find value `nothing`").never_shows("first");
    world.write(
        "p/src/main.rs",
        "#[link(wasm_import_module = \"env\")] unsafe extern \"C\" { fn launch(); } fn main() { unsafe { launch() } }",
    );
    world.run(&["build", "p"]).exits(3).says("`env::launch`");
}

#[test]
fn a_doc_comment_alone_changes_the_stored_schema_and_the_code_for_it_is_not_shipped() {
    let world = World::new();
    world.project("described", "basic");
    let tool = || world.run(&["inspect", "described", "--json"]).succeeds().json()["tools"][0].clone();
    let name = json!({ "type": "string", "description": "Who to greet." });
    assert_eq!(
        (&tool()["description"], &tool()["input_schema"]["properties"]["name"]),
        (&json!("Greets someone by name."), &name)
    );
    world.write("described/src/main.rs", world.read("described/src/main.rs").replace("Who to greet.", "Who to hail.."));
    assert_eq!(tool()["input_schema"]["properties"]["name"]["description"], "Who to hail..");
    let block = "/**\n * Greets:\n *\n * * by name\n */";
    world.write(
        "described/src/main.rs",
        world.read("described/src/main.rs").replace("/// Greets someone by name.", block),
    );
    assert_eq!(tool()["description"], "Greets:\n\n* by name");

    world.run(&["build", "described", "--out-dir", "out"]).succeeds();
    let module = String::from_utf8_lossy(&fs::read(world.path("out/described.wasm")).unwrap()).into_owned();
    assert_eq!(module.matches("Who to hail..").count(), 1);
    assert!(!module.contains("schemars") && !module.contains("garraia_host"));
}

#[cfg(unix)]
#[test]
fn a_missing_target_is_added_through_rustup_or_explained() {
    use std::os::unix::fs::PermissionsExt;
    let world = World::new();
    plain_crate(&world, "p", "needs-target", "", "main.rs", "fn main() {}");
    let script = |name: &str, body: String| {
        world.write(name, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(world.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    };
    // A compiler whose sysroot is empty, as one from a package manager may be.
    let (sysroot, path) = (world.path("sysroot").display().to_string(), std::env::var("PATH").unwrap());
    script("rustc", format!("if [ \"$*\" = '--print sysroot' ]; then echo '{sysroot}'; else exec rustc \"$@\"; fi"));
    let build = || {
        Ran::from(
            world
                .command(&["build", "p"])
                .env("RUSTC", world.path("rustc"))
                .env("CARGO_TARGET_DIR", world.path("t"))
                .env("PATH", format!("{}:{path}", world.path("bin").display())),
        )
    };
    script("bin/rustup", "true".into());
    build().exits(4).says(&sysroot).says("another toolchain");
    script("bin/rustup", format!("mkdir -p \"{sysroot}/lib/rustlib/$3/lib/added\""));
    build().succeeds().says("Adding the wasm32-wasip1 target");
}

#[test]
fn namesakes_that_share_a_target_folder_never_get_each_others_code() {
    let world = World::new();
    for side in ["a", "b"] {
        let code = format!("fn main() {{ print!({side:?}) }} #[test] fn only_in_{side}() {{}}");
        plain_crate(&world, side, "namesake", "", "main.rs", &code);
        world.write(&format!("{side}/tests/cases.toml"), format!("[[case]]\nname = \"own\"\nexpect.stdout = {side:?}"));
    }
    for side in ["a", "b", "a"] {
        world.run(&["test", side]).succeeds().prints(&format!("only_in_{side} ... ok"));
        assert_eq!(world.run(&["run", side]).succeeds().stdout, side);
    }
}

#[test]
fn build_replaces_only_an_earlier_build() {
    let world = World::new();
    let folders = "[permissions]\nfilesystem = true\nfilesystem_read_paths = [\"data\"]\n";
    world.plugin("p", "cat", "1.0.0", &crate::support::CAT, folders);
    ["p/README.md", "p/data/old", "mine/README.md"].iter().for_each(|file| world.write(file, file));
    world.run(&["build", "p", "--out-dir", "mine"]).exits(1).says("README.md is there already");
    assert_eq!(
        (world.read("mine/README.md").as_str(), world.path("mine").read_dir().unwrap().count()),
        ("mine/README.md", 1)
    );

    world.run(&["build", "p", "--out-dir", "out"]).succeeds();
    fs::rename(world.path("p/data/old"), world.path("p/data/new")).unwrap();
    world.run(&["build", "p", "--out-dir", "out"]).succeeds();
    assert!(world.path("out/data/new").exists() && !world.path("out/data/old").exists());

    world.plugin("p", "cat", "1.0.0", &crate::support::CAT, &format!("{folders}filesystem_write_paths = [\"data\"]"));
    world.run(&["publish", "p"]).exits(3).says("both a read folder");
    world.run(&["check", "p"]).succeeds().says("both a read folder");
}

#[test]
fn a_builders_path_that_stays_in_the_module_is_pointed_out() {
    let world = World::new();
    plain_crate(&world, "p", "holds-a-path", "", "main.rs", r#"fn main() { print!(env!("CARGO_MANIFEST_DIR")) }"#);
    world.run(&["build", "p"]).succeeds().says("the module holds this machine's path");
}

#[test]
fn an_older_module_in_the_default_target_folder_is_never_taken() {
    let world = World::new();
    plain_crate(&world, "p", "moves-target", "", "main.rs", r#"fn main() { print!("old") }"#);
    Ran::from(world.command(&["run", "p"]).env_remove("CARGO_TARGET_DIR")).succeeds().prints("old");
    assert!(world.path("p/target").exists());
    world.write("p/src/main.rs", r#"fn main() { print!("new") }"#);
    assert_eq!(Ran::from(world.command(&["run", "p"]).env("CARGO_TARGET_DIR", world.path("t"))).stdout, "new");
}

#[cfg(unix)]
#[test]
fn rustup_is_needed_only_to_add_the_target() {
    let world = World::new();
    plain_crate(&world, "p", "no-rustup", "", "main.rs", r#"fn main() { print!("built") }"#);
    let sysroot = Ran::from(&mut world.program("rustc", &["--print", "sysroot"])).succeeds().stdout;
    let bin = std::path::Path::new(sysroot.trim()).join("bin");
    let run = |target| {
        let mut command = world.command(&["run", "p"]);
        command.env("PATH", &bin).env_remove("CARGO").env("CARGO_TARGET_DIR", world.path(target));
        command
    };
    Ran::from(&mut run("t1")).succeeds().prints("built");

    world.write(
        "rustc",
        "#!/bin/sh\nif [ \"$*\" = '--print sysroot' ]; then echo /opt/brewed; else exec rustc \"$@\"; fi",
    );
    fs::set_permissions(world.path("rustc"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let ran = Ran::from(run("t2").env("RUSTC", world.path("rustc"))).exits(4);
    ran.says("/opt/brewed lacks the wasm32-wasip1 target").says("no rustup").says("package manager");
}

#[test]
fn a_dependencys_path_in_a_module_does_not_start_at_the_cargo_home() {
    let module = String::from_utf8_lossy(&crate::support::PROBE).replace('\\', "/");
    assert!(module.contains("/cargo/registry") && !module.contains(".cargo/registry"));
}
