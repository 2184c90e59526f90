use serde_json::json;

use crate::support::World;

fn world() -> World {
    let world = World::new();
    world.probe("[permissions]\nfilesystem = true\nfilesystem_read_paths = [\"./data\"]\nfilesystem_write_paths = [\"./out\"]\n[limits]\nmax_disk_mb = 1");
    world.write("probe/data/a.txt", "aé");
    world.write("probe/private/b.txt", "hidden");
    world
}

#[test]
fn declared_folders_are_reached_by_name_and_by_number() {
    let world = world();
    for path in ["data/a.txt", "./data//a.txt", "mnt0/a.txt"] {
        assert_eq!(world.call("probe", "read", json!({ "path": path }), &[]), json!({ "ok": "aé" }));
        assert_eq!(
            world.call("probe", "read_start", json!({ "path": path, "n": 2 }), &[]),
            json!({ "ok": { "bytes": b"a", "size": 3, "truncated": true } })
        );
    }
    world.write("probe/data/binary", [0xff, 0]);
    assert_eq!(
        world.call("probe", "read_start", json!({ "path": "data/binary", "n": 9 }), &[])["ok"]["bytes"],
        json!([0xff, 0])
    );
    world.call("probe", "write", json!({ "path": "out/c.txt", "text": "new" }), &[]);
    assert_eq!(world.read("probe/out/c.txt"), "new");
    for tool in ["read", "read_start"] {
        assert_eq!(world.call("probe", tool, json!({ "path": "data/none" }), &[])["error"]["kind"], "not_found");
    }
}

#[test]
fn std_fs_takes_paths_as_the_manifest_writes_them() {
    let world = world();
    let files = |key, path, text| world.call("probe", "files", json!({ "key": key, "path": path, "text": text }), &[]);
    for path in ["data/a.txt", "/data/a.txt", "./data/a.txt", "././data//a.txt", "./mnt0/a.txt"] {
        assert_eq!(files("read", path, ""), json!(["aé"]), "{path}");
    }
    assert_eq!([files("list", "./data", ""), files("list", "./data/", "")], [json!(["a.txt"]), json!(["a.txt"])]);
    files("folder", "./out/x/y", "");
    files("grow", "./out/x/y/a", "");
    files("link", "./out/x/y/a", "./out/b");
    files("rename", "./out/b", "./out/x/c");
    files("remove", "./out/x/y/a", "");
    assert_eq!([files("list", "./out", ""), files("list", "out/x/y", "")], [json!(["x"]), json!([])]);
    assert_eq!(world.read("probe/out/x/c"), "");
}

#[test]
fn std_fs_finds_nothing_outside_the_folders_and_the_user_is_told() {
    let world = world();
    let attempt = |key, path| {
        world.run(&["run", "probe", "-t", "files", "-i", &json!({ "key": key, "path": path }).to_string()]).exits(1)
    };
    attempt("read", "./private/b.txt").says(r#"filesystem_read_paths = ["data", "private"]"#);
    attempt("grow", "private/b.txt").says(r#"filesystem_write_paths = ["out", "private"]"#);
    attempt("grow", "./data/a.txt").says(r#"filesystem_write_paths = ["out", "data"]"#);
    for path in ["a.txt", "./a.txt", "plugin.toml", "./data/../private/b.txt", "./database/a.txt", "./.."] {
        attempt("read", path);
    }
    attempt("list", ".").says("outside the declared folders");
    assert_eq!([world.read("probe/private/b.txt"), world.read("probe/data/a.txt")], ["hidden", "aé"]);
    world.probe("");
    attempt("read", "data/a.txt").says("filesystem = true");
}

#[test]
fn no_path_or_link_leads_out() {
    let world = world();
    let absolute = world.path("probe/private/b.txt");
    #[cfg_attr(not(unix), allow(unused_mut, clippy::useless_vec, reason = "only Unix adds links"))]
    let mut paths = vec![
        "private/b.txt",
        "plugin.toml",
        "C:/data/a.txt",
        "data/../private/b.txt",
        "mnt1/../private/b.txt",
        "../probe/private/b.txt",
        absolute.to_str().unwrap(),
    ];
    #[cfg(unix)]
    for (target, link) in [(&*absolute, "data/absolute"), ("../private/b.txt".as_ref(), "data/relative")] {
        std::os::unix::fs::symlink(target, world.path("probe").join(link)).unwrap();
        paths.push(link);
    }
    for (tool, path) in paths.iter().flat_map(|path| [("read", path), ("read_start", path)]) {
        assert_eq!(
            world.call("probe", tool, json!({ "path": path, "n": 99 }), &[])["error"]["kind"],
            "denied",
            "{tool} {path}"
        );
    }
    let line = r#"filesystem_read_paths = ["data", "private"]"#;
    world.run(&["run", "probe", "-t", "read_start", "-i", r#"{"path":"private/b.txt"}"#]).says(line);
}

#[test]
fn a_read_folder_cannot_be_changed_by_any_route() {
    let world = world();
    world
        .run(&["run", "probe", "-t", "write", "-i", r#"{"path":"data/a.txt","text":"x"}"#])
        .prints("denied")
        .says(r#"filesystem_write_paths = ["out", "data"]"#);
    for action in ["link", "rename", "remove", "grow"] {
        world
            .run(&[
                "run",
                "probe",
                "-t",
                "files",
                "-i",
                &json!({ "key": action, "path": "data/a.txt", "text": "out/a.txt" }).to_string(),
            ])
            .exits(1)
            .says("it is a read folder");
    }
    assert_eq!(world.read("probe/data/a.txt"), "aé");
}

#[test]
fn a_failed_read_or_write_names_the_path_that_was_given() {
    let world = world();
    let attempt = |tool, path| world.run(&["run", "probe", "-t", tool, "-i", &json!({ "path": path }).to_string()]);
    attempt("write", "./a.txt").says(r#"writing "a.txt" was denied"#).never_shows("partial");
    attempt("write", "private/b.txt").says(r#"writing "private/b.txt" was denied"#).never_shows("partial");
    attempt("write", "./out").prints("it is a folder").never_shows("denied");
    attempt("read", "./data").prints("it is a folder");
}

#[test]
fn the_quota_counts_earlier_calls_and_deletions() {
    let world = world();
    let write = |path| {
        world.call("probe", "write", json!({ "path": path, "text": "x", "n": 700_000 }), &[])["error"]["kind"].clone()
    };
    assert_eq!([write("out/a"), write("out/a"), write("out/b")], [json!(null), json!("too_large"), json!("too_large")]);
    assert_eq!((world.read("probe/out/a").len(), world.path("probe/out").read_dir().unwrap().count()), (700_000, 1));
    world.call("probe", "files", json!({ "key": "remove", "path": "out/a" }), &[]);
    assert_eq!(write("out/b"), json!(null));
    world
        .run(&["run", "probe", "-t", "files", "-i", r#"{"key":"grow","path":"out/c","n":5000000000}"#])
        .exits(1)
        .says("`max_disk_mb = 1`");
}

#[test]
fn what_a_stopped_write_left_is_cleared_once_no_call_can_own_it() {
    let world = world();
    let files = [(".garraia-partial-old", 31), (".garraia-partial-new", 0), ("old", 31)];
    for (name, seconds) in files {
        world.write(&format!("probe/out/deep/{name}"), "");
        let file = std::fs::File::options().write(true).open(world.path("probe/out/deep").join(name)).unwrap();
        file.set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(seconds)).unwrap();
    }
    world.call("probe", "write", json!({ "path": "out/a", "text": "x" }), &[]);
    assert_eq!(files.map(|(name, _)| world.path("probe/out/deep").join(name).exists()), [false, true, true]);
}

#[test]
fn a_listing_has_each_name_once_even_while_they_are_deleted() {
    let world = world();
    let names: Vec<_> = (0..1000).map(|number| format!("{number:04}{}", "é".repeat(number % 100))).collect();
    names.iter().for_each(|name| world.write(&format!("probe/out/{name}"), ""));
    let mut listed: Vec<String> =
        serde_json::from_value(world.call("probe", "files", json!({ "path": "out" }), &[])).unwrap();
    listed.sort();
    assert!(listed == names);
    // If the folder were read again for each few names, deleting would shift the rest past the guest's place.
    world.call("probe", "files", json!({ "key": "empty", "path": "out" }), &[]);
    assert_eq!(world.path("probe/out").read_dir().unwrap().count(), 0);
}
