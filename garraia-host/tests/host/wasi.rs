use std::fs;
use std::path::Path;

use garraia_host::{Call, Environment, Time};

use crate::{HOST, bundle, load, module, run, wasi};

const FOLDERS: &str = "[permissions]\nfilesystem = true\nfilesystem_read_paths = [\"data\"]\nfilesystem_write_paths = [\"out\"]\n[limits]\nmax_disk_mb = 1";
const OPEN: &str = "i32 i32 i32 i32 i32 i64 i64 i32 i32";
const QUOTA: i32 = 19;

fn exit_code_in(root: &Path, imports: &str, rest: &str, start: &str) -> Option<i32> {
    fs::create_dir_all(root.join("data")).unwrap();
    HOST.load_bundle(&bundle(module(imports, rest, start), FOLDERS, root), Environment::default())
        .unwrap()
        .call(Call::default())
        .exit_code
}

/// Opens the name at 100 in the write folder, creating it; the descriptor goes to 16.
fn open(length: usize) -> String {
    format!(
        "(call $path_open (i32.const 4) (i32.const 1) (i32.const 100) (i32.const {length}) (i32.const 1) (i64.const 66) (i64.const 0) (i32.const 0) (i32.const 16))"
    )
}

#[test]
fn only_declared_variables_and_given_arguments_are_visible() {
    let list = |kind: &str| {
        let imports = wasi(&format!("{kind}_sizes_get"), "i32 i32") + &wasi(&format!("{kind}_get"), "i32 i32");
        let start = format!(
            "(drop (call ${kind}_sizes_get (i32.const 16) (i32.const 20))) (drop (call ${kind}_get (i32.const 100) (i32.const 200))) (call $say (i32.const 200) (i32.load (i32.const 20)))"
        );
        let mut environment = Environment::default();
        environment.variables.extend([("SHOWN".into(), "é".into()), ("HIDDEN".into(), "x".into())]);
        let plugin = load(module(&imports, "", &start), "[permissions]\nenv_vars = [\"SHOWN\", \"UNSET\"]")
            .with_environment(environment);
        String::from_utf8(plugin.call(Call::default().arguments(["a b", ""])).stdout).unwrap()
    };
    assert_eq!(list("environ"), "SHOWN=é\0");
    assert_eq!(list("args"), "test\0a b\0\0");
}

#[test]
fn a_closed_or_moved_stream_is_followed() {
    let imports = wasi("fd_close", "i32") + &wasi("fd_renumber", "i32 i32");
    let report = run(
        module(
            &imports,
            "",
            "(drop (call $fd_close (i32.const 1))) (call $exit (call $put (i32.const 1) (i32.const 100) (i32.const 1)))",
        ),
        "",
    );
    assert_eq!((report.exit_code, report.stdout.len()), (Some(8), 0));
    let report = run(
        module(
            &imports,
            "",
            "(drop (call $fd_renumber (i32.const 2) (i32.const 1))) (call $say (i32.const 100) (i32.const 3))",
        ),
        "",
    );
    assert_eq!((report.stdout.len(), report.stderr.len()), (0, 3));
}

#[test]
fn fixed_time_repeats_and_real_time_does_not() {
    let imports = wasi("random_get", "i32 i32") + &wasi("clock_time_get", "i32 i64 i32");
    let start = "(drop (call $clock_time_get (i32.const 0) (i64.const 0) (i32.const 100))) (drop (call $random_get (i32.const 108) (i32.const 16))) (call $say (i32.const 100) (i32.const 24))";
    let plugin = load(module(&imports, "", start), "");
    let output = |time| {
        let mut environment = Environment::default();
        environment.time = time;
        plugin.with_environment(environment).call(Call::default()).stdout
    };
    assert_eq!(output(Time::Fixed { seed: 1 }), output(Time::Fixed { seed: 1 }));
    assert_eq!(output(Time::Fixed { seed: 1 })[..8], 1_735_689_600_000_000_000u64.to_le_bytes());
    assert_ne!(output(Time::Fixed { seed: 1 }), output(Time::Fixed { seed: 2 }));
    assert_ne!(output(Time::Real)[8..], output(Time::Real)[8..]);
}

#[test]
fn every_way_to_fill_the_disk_meets_the_quota() {
    let imports = wasi("path_open", OPEN)
        + &wasi("fd_pwrite", "i32 i32 i32 i64 i32")
        + &wasi("fd_seek", "i32 i64 i32 i32")
        + &wasi("path_unlink_file", "i32 i32 i32")
        + &wasi("path_create_directory", "i32 i32 i32");
    let fill = "(loop $more (br_if $more (i32.eqz (local.tee $errno (call $put (i32.load (i32.const 16)) (i32.const 0) (i32.const 60000))))))";
    let ways = [
        fill.to_owned(),
        format!("(drop (call $path_unlink_file (i32.const 4) (i32.const 100) (i32.const 1))) {fill}"),
        "(drop (call $fd_seek (i32.load (i32.const 16)) (i64.const 2000000) (i32.const 0) (i32.const 24))) (local.set $errno (call $put (i32.load (i32.const 16)) (i32.const 0) (i32.const 1)))".into(),
        "(i32.store (i32.const 4) (i32.const 1)) (local.set $errno (call $fd_pwrite (i32.load (i32.const 16)) (i32.const 0) (i32.const 1) (i64.const 2000000) (i32.const 8)))".into(),
        // Folders named by a counter, in two letters.
        "(loop $more (local.set $n (i32.add (local.get $n) (i32.const 1)))
            (i32.store8 (i32.const 100) (i32.add (i32.const 97) (i32.rem_u (local.get $n) (i32.const 26))))
            (i32.store8 (i32.const 101) (i32.add (i32.const 97) (i32.div_u (local.get $n) (i32.const 26))))
            (br_if $more (i32.eqz (local.tee $errno (call $path_create_directory (i32.const 4) (i32.const 100) (i32.const 2))))))".into(),
    ];
    for way in ways {
        let root = tempfile::tempdir().unwrap();
        let start =
            format!("(local $errno i32) (local $n i32) (drop {}) {way} (call $exit (local.get $errno))", open(1));
        assert_eq!(exit_code_in(root.path(), &imports, r#"(data (i32.const 100) "f")"#, &start), Some(QUOTA), "{way}");
        assert!(fs::metadata(root.path().join("out/f")).map_or(0, |file| file.len()) <= 1 << 20);
    }
}

#[test]
fn open_files_are_limited() {
    let start = format!(
        "(local $n i32) (loop $more (if (i32.eqz {}) (then (local.set $n (i32.add (local.get $n) (i32.const 1))) (br $more)))) (call $exit (local.get $n))",
        open(1)
    );
    assert_eq!(
        exit_code_in(
            tempfile::tempdir().unwrap().path(),
            &wasi("path_open", OPEN),
            r#"(data (i32.const 100) "f")"#,
            &start
        ),
        Some(128)
    );
}

#[cfg(unix)]
#[test]
fn a_link_that_the_guest_makes_leads_nowhere_outside() {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("private"), "kept").unwrap();
    let imports = wasi("path_open", OPEN) + &wasi("path_symlink", "i32 i32 i32 i32 i32");
    let start = format!(
        "(drop (call $path_symlink (i32.const 200) (i32.const 10) (i32.const 4) (i32.const 100) (i32.const 1))) (call $exit {})",
        open(1)
    );
    assert_ne!(
        exit_code_in(
            root.path(),
            &imports,
            r#"(data (i32.const 100) "l") (data (i32.const 200) "../private")"#,
            &start
        ),
        Some(0)
    );
    assert_eq!(fs::read_link(root.path().join("out/l")).unwrap(), Path::new("../private"));
}

#[cfg(unix)]
#[test]
fn a_declared_folder_that_is_a_link_is_never_mounted() {
    let (root, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    std::os::unix::fs::symlink(outside.path(), root.path().join("out")).unwrap();
    fs::create_dir(root.path().join("data")).unwrap();
    let wasm = module(&wasi("path_open", OPEN), r#"(data (i32.const 100) "f")"#, &format!("(drop {})", open(1)));
    let report =
        HOST.load_bundle(&bundle(wasm, FOLDERS, root.path()), Environment::default()).unwrap().call(Call::default());
    assert_eq!((report.outcome, outside.path().read_dir().unwrap().count()), (garraia_host::Outcome::Trap, 0));
}

#[test]
fn a_folder_has_a_number_a_name_and_an_absolute_name() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("data")).unwrap();
    let imports = wasi("fd_prestat_get", "i32 i32") + &wasi("fd_prestat_dir_name", "i32 i32 i32");
    let start = "(local $fd i32) (local.set $fd (i32.const 3))
        (loop $next
            (if (call $fd_prestat_get (local.get $fd) (i32.const 16)) (then (return)))
            (memory.fill (i32.const 100) (i32.const 32) (i32.const 6))
            (drop (call $fd_prestat_dir_name (local.get $fd) (i32.const 100) (i32.load (i32.const 20))))
            (call $say (i32.const 100) (i32.const 6))
            (local.set $fd (i32.add (local.get $fd) (i32.const 1)))
            (br $next))";
    let plugin = HOST.load_bundle(&bundle(module(&imports, "", start), FOLDERS, root.path()), Environment::default());
    assert_eq!(plugin.unwrap().call(Call::default()).stdout, b"mnt0  mnt1  data  out   /data /out  .     ");
}

#[test]
fn a_listing_starts_afresh_at_a_rewind_and_ends_with_its_descriptor() {
    let imports = wasi("path_open", OPEN) + &wasi("fd_readdir", "i32 i32 i32 i64 i32") + &wasi("fd_close", "i32");
    let list = |cookie: i64| {
        format!("(call $fd_readdir (i32.const 4) (i32.const 200) (i32.const 999) (i64.const {cookie}) (i32.const 20))")
    };
    let ending = |steps: String| {
        let start = format!("(drop {}) (drop {}) {steps}", list(0), open(1));
        exit_code_in(tempfile::tempdir().unwrap().path(), &imports, r#"(data (i32.const 100) "f")"#, &start).unwrap()
    };
    let bytes = |cookie| ending(format!("(drop {}) (call $exit (i32.load (i32.const 20)))", list(cookie)));
    // An entry is 24 bytes and its name: `.`, `..`, and `f`, which was made after the first listing.
    assert_eq!([0, 1, 2, -1].map(bytes), [25 + 26 + 25, 26, 0, 0]);
    assert_eq!(ending(format!("(drop (call $fd_close (i32.const 4))) (call $exit {})", list(1))), 8);
}

#[test]
fn one_write_may_be_as_large_as_the_guests_memory() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("data")).unwrap();
    let start = format!(
        "(drop (memory.grow (i32.const 2100))) (drop {})
         (call $exit (call $put (i32.load (i32.const 16)) (i32.const 0) (i32.const {})))",
        open(1),
        129 << 20
    );
    let wasm = module(&wasi("path_open", OPEN), r#"(data (i32.const 100) "f")"#, &start);
    let manifest = FOLDERS.replace("max_disk_mb = 1", "max_memory_mb = 140");
    let plugin = HOST.load_bundle(&bundle(wasm, &manifest, root.path()), Environment::default()).unwrap();
    assert_eq!(plugin.call(Call::default()).exit_code, Some(0));
    assert_eq!(fs::metadata(root.path().join("out/f")).unwrap().len(), 129 << 20);
}
