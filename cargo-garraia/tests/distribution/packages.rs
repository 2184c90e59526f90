use std::fs;

use serde_json::json;

use crate::support::{CAT, Ran, World, has_program};

const FOLDERS: &str = "[permissions]\nfilesystem = true\n\
    filesystem_read_paths = [\"data\"]\nfilesystem_write_paths = [\"out\", \"data/cache\"]\n";

fn cluttered() -> World {
    let world = World::new();
    world.cat("1.0.0", FOLDERS);
    for file in
        "README.md LICENSE-MIT data/é.txt .env notes.txt src/x out/a data/cache/b data/.env data/a.key".split(' ')
    {
        world.write(&format!("1.0.0/{file}"), file);
    }
    world.write("1.0.0/data/server.pem", "-----BEGIN PRIVATE KEY-----");
    world
}

const SHIPPED: [&str; 5] = ["cat/LICENSE-MIT", "cat/README.md", "cat/cat.wasm", "cat/data/é.txt", "cat/plugin.toml"];

#[test]
fn a_dry_run_lists_the_package_and_writes_nothing() {
    let world = cluttered();
    let ran = world.ok("publish 1.0.0 --dry-run --out-dir dist --registry ./registry").says("server.pem is left out");
    let listed: Vec<_> = ran.stdout.lines().skip(1).map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(listed, SHIPPED);
    assert!(!world.exists("dist") && !world.exists("registry"));
}

#[test]
fn plain_tar_installs_a_package_and_makes_one() {
    if !has_program("tar") {
        return;
    }
    let world = cluttered();
    world.ok("plugin publish 1.0.0 --out-dir dist");
    fs::create_dir(world.path("home/plugins")).unwrap();
    world.tool("tar", "-xzf dist/cat-1.0.0.tar.gz -C home/plugins").succeeds();
    assert_eq!(world.files("home/plugins").into_keys().collect::<Vec<_>>(), SHIPPED);
    assert_eq!(world.piped("run cat", "hi").succeeds().stdout, "hi");

    world.tool("tar", "--format=pax -czf flat.tgz -C 1.0.0 .").succeeds();
    world.ok("plugin install flat.tgz --yes");
    assert_eq!(world.files("home/plugins").into_keys().collect::<Vec<_>>(), SHIPPED);
}

#[test]
fn the_listing_has_the_shape_that_stock_reads() {
    let world = World::new();
    world.release("1.0.0", "author = \"Ana\"\n[config]\ncolour = { description = \"Ink\", default = \"red\" }", "");
    let sha256 = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(world.bytes("dist/cat-1.0.0.tar.gz")));
    assert_eq!(world.read("dist/cat-1.0.0.tar.gz.sha256"), format!("{sha256}  cat-1.0.0.tar.gz\n"));
    let expected = json!({
        "format": 1, "name": "cat", "version": "1.0.0", "description": "A test plugin", "author": "Ana",
        "tools_provided": ["cat"], "package": "cat-1.0.0.tar.gz", "sha256": sha256,
        "config_schema": { "type": "object", "properties": { "colour": { "description": "Ink", "default": "red" } } },
    });
    assert_eq!(world.read("dist/cat-1.0.0.json").parse::<serde_json::Value>().unwrap(), expected);
}

#[test]
fn times_modes_and_line_ends_leave_the_bytes_alone() {
    let (first, second) = (cluttered(), cluttered());
    second.write("1.0.0/plugin.toml", format!("\u{feff}{}", second.read("1.0.0/plugin.toml").replace('\n', "\r\n")));
    let data = fs::File::options().write(true).open(second.path("1.0.0/data/é.txt")).unwrap();
    data.set_modified(std::time::UNIX_EPOCH).unwrap();
    #[cfg(unix)]
    data.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    [&first, &second].into_iter().for_each(|world| _ = world.ok("publish 1.0.0 --out-dir dist"));
    assert_eq!(first.files("dist"), second.files("dist"));
}

#[test]
fn a_crate_gives_the_same_bytes_from_any_folder_and_target_folder() {
    let world = World::new();
    let publish = |folder: &str, target: &str| {
        world.plugin(folder, "same", "1.0.0", b"", "");
        fs::remove_file(world.path(folder).join("same.wasm")).unwrap();
        let write = |file, text: &str| world.write(&format!("{folder}/{file}"), text);
        write("Cargo.toml", "[package]\nname = \"same\"\nedition = \"2024\"\n[workspace]\n");
        // Generated code puts the target folder's path into a module.
        write(
            "build.rs",
            r#"fn main() { std::fs::write(std::env::var("OUT_DIR").unwrap() + "/f.rs", "file!()").unwrap() }"#,
        );
        write("src/main.rs", r#"fn main() { panic!("{}", include!(concat!(env!("OUT_DIR"), "/f.rs"))) }"#);
        let out = format!("{folder}/dist");
        let mut command = world.command(&["publish", folder, "--out-dir", &out]);
        Ran::from(command.env("CARGO_TARGET_DIR", world.path(target))).succeeds();
        world.files(&out)
    };
    assert!(publish("one", "one/target") == publish("a deeper/fólder", "elsewhere"));
    world.ok("plugin install one/dist/same-1.0.0.json --yes");
    let module = String::from_utf8_lossy(&world.bytes("home/plugins/same/same.wasm")).into_owned();
    assert!(!module.contains(world.path("").to_str().unwrap()));
}

#[cfg(unix)]
#[test]
fn a_name_that_windows_cannot_store_is_pointed_out() {
    let world = cluttered();
    ["console.txt", "com10", "a b.c"].iter().for_each(|name| world.write(&format!("1.0.0/data/{name}"), ""));
    world.ok("publish 1.0.0 --dry-run").never_shows("Windows");
    for name in ["aux.json", "Com1", "what?", "end.", "end "] {
        let file = format!("1.0.0/data/{name}");
        world.write(&file, "");
        world.ok("publish 1.0.0 --dry-run").says(&format!("Windows cannot store \"data/{name}\""));
        fs::remove_file(world.path(&file)).unwrap();
    }
}

#[test]
fn a_failing_case_stops_the_publish() {
    let world = World::new();
    world.cat("1.0.0", "");
    let case = |output| format!("[[case]]\nname = \"echoes\"\ninput = {{ a = 1 }}\nexpect.output = {{ a = {output} }}");
    world.write("1.0.0/tests/cases.toml", case(2));
    world.cli("publish 1.0.0 --out-dir dist").exits(1).says("echoes").says("nothing was published");
    assert!(!world.exists("dist"));
    world.write("1.0.0/tests/cases.toml", case(1));
    world.ok("publish 1.0.0 --out-dir dist").says("Tested 1 case");
}

#[test]
fn what_no_host_would_take_is_not_published() {
    let world = cluttered();
    world.write("bare.wasm", &*CAT);
    world.cli("publish bare.wasm").exits(3).says("no name or version");
    world.plugin("wordy", "wordy", "1.0.0", &CAT, &format!("author = \"{}\"", "x".repeat(64 << 10)));
    world.cli("publish wordy --dry-run").exits(1).says("64 KiB");

    fs::File::create(world.path("1.0.0/data/huge")).unwrap().set_len((512 << 20) + 1).unwrap();
    world.cli("publish 1.0.0").exits(3).says("512 MiB");
    fs::remove_file(world.path("1.0.0/data/huge")).unwrap();
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("../notes.txt", world.path("1.0.0/data/link")).unwrap();
        world.cli("publish 1.0.0").exits(3).says("is a link");
    }
}

#[test]
fn an_archive_is_sorted_and_says_nothing_of_when_or_by_whom_it_was_made() {
    let world = cluttered();
    world.ok("publish 1.0.0 --out-dir dist");
    let archive = world.bytes("dist/cat-1.0.0.tar.gz");
    let gzip = flate2::read::GzDecoder::new(&archive[..]);
    assert_eq!(gzip.header().map(|header| (header.mtime(), header.operating_system())), Some((0, 255)));
    let mut files = Vec::new();
    for entry in tar::Archive::new(gzip).entries().unwrap().map(Result::unwrap) {
        let header = entry.header();
        assert_eq!([header.mtime(), header.uid(), header.gid()].map(Result::unwrap), [1_577_836_800, 0, 0]);
        assert_eq!(header.username_bytes(), Some(&b""[..]));
        files.extend(header.entry_type().is_file().then(|| String::from_utf8(entry.path_bytes().into()).unwrap()));
    }
    assert_eq!(files, SHIPPED);
}
