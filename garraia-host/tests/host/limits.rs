use std::time::{Duration, Instant};

use garraia_host::{Call, Environment, Host, Outcome};

use crate::{bundle, load, module, run, wasi};

const ONE_SECOND: &str = "[limits]\ntimeout_secs = 1";

fn spinner() -> Vec<u8> {
    module("", "", "(loop $again (br $again))")
}

fn sleeper(milliseconds: u64) -> Vec<u8> {
    let start = format!(
        "(i32.store (i32.const 116) (i32.const 1)) (i64.store (i32.const 124) (i64.const {}))
         (call $exit (call $poll_oneoff (i32.const 100) (i32.const 200) (i32.const 1) (i32.const 300)))",
        milliseconds * 1_000_000
    );
    module(&wasi("poll_oneoff", "i32 i32 i32 i32"), "", &start)
}

#[test]
fn a_timeout_ends_a_spin_or_a_sleep_never_early_and_no_other_call() {
    let (spinning, sleeping, patient) =
        (load(spinner(), ONE_SECOND), load(sleeper(600_000), ONE_SECOND), load(sleeper(1500), ""));
    std::thread::scope(|scope| {
        let late = [&spinning, &spinning, &sleeping].map(|plugin| scope.spawn(|| plugin.call(Call::default())));
        let report = patient.call(Call::default());
        assert_eq!(report.outcome, Outcome::Ok);
        assert!(report.wall >= Duration::from_millis(1500));
        for report in late.map(|thread| thread.join().unwrap()) {
            assert_eq!((report.outcome, report.exit_code), (Outcome::Timeout, None));
            assert!(report.wall < Duration::from_secs(600), "it was stopped only on waking");
            assert!(report.wall >= Duration::from_secs(1) && report.error.unwrap().contains("`timeout_secs = 1`"));
        }
    });
}

#[test]
fn a_guest_that_slept_while_the_ticker_rested_is_still_stopped() {
    let start = "(i64.store (i32.const 124) (i64.const 1500000000))
        (drop (call $poll_oneoff (i32.const 100) (i32.const 200) (i32.const 1) (i32.const 300))) (loop $again (br $again))";
    let plugin =
        bundle(module(&wasi("poll_oneoff", "i32 i32 i32 i32"), "", start), "[limits]\ntimeout_secs = 2", ".".as_ref());
    let plugin = Host::new().unwrap().load_bundle(&plugin, Environment::default()).unwrap();
    assert_eq!(plugin.call(Call::default()).outcome, Outcome::Timeout);
}

#[test]
fn memory_grows_to_the_limit_and_no_further() {
    let grow = |pages| {
        module("", "", &format!("(if (i32.lt_s (memory.grow (i32.const {pages})) (i32.const 0)) (then unreachable))"))
    };
    let report = run(grow(14), "[limits]\nmax_memory_mb = 1");
    assert_eq!((report.outcome, report.peak_memory_bytes), (Outcome::Ok, 1 << 20));
    let report = run(grow(15), "[limits]\nmax_memory_mb = 1");
    assert_eq!(report.outcome, Outcome::MemoryLimit);
    assert!(report.error.unwrap().contains("`max_memory_mb = 1`"));
    assert_eq!(run(grow(60_000), "[limits]\nmax_memory_mb = 4096").outcome, Outcome::Ok);

    let too_large_to_start = wat::parse_str(r#"(module (memory 17) (func (export "_start")))"#).unwrap();
    assert_eq!(run(too_large_to_start, "[limits]\nmax_memory_mb = 1").outcome, Outcome::MemoryLimit);
}

#[test]
fn each_stream_takes_its_limit_and_no_more() {
    let write = |out, err| {
        module(
            "",
            "",
            &format!(
                "(drop (call $put (i32.const 2) (i32.const 0) (i32.const {err}))) (call $say (i32.const 0) (i32.const {out}))"
            ),
        )
    };
    assert_eq!(run(write(100, 100), "[limits]\nmax_output_bytes = 100").outcome, Outcome::Ok);
    for (out, err, stream) in [(101, 0, "stdout"), (0, 101, "stderr")] {
        let report = run(write(out, err), "[limits]\nmax_output_bytes = 100");
        assert_eq!((report.outcome, report.stdout.len() + report.stderr.len()), (Outcome::OutputLimit, 100));
        assert!(report.error.unwrap().contains(&format!("{stream} than its limit, `max_output_bytes = 100`")));
    }
}

#[test]
fn traps_and_exits_are_told_apart() {
    let ending = |rest, start| {
        let report = run(module("", rest, start), "");
        (report.outcome, report.exit_code)
    };
    assert_eq!(ending("", "(call $exit (i32.const 0))"), (Outcome::Ok, Some(0)));
    assert_eq!(ending("", "(call $exit (i32.const 200))"), (Outcome::Failed, Some(200)));
    assert_eq!(ending("", "unreachable"), (Outcome::Trap, None));
    assert_eq!(ending("(func $deep (call $deep) (call $deep))", "(call $deep)"), (Outcome::Trap, None));
    assert_eq!(ending("", "(call $say (i32.const -8) (i32.const 100))"), (Outcome::Trap, None));
    assert_eq!(
        ending("(table 1 funcref)", "(call $exit (table.grow (ref.null func) (i32.const 500000)))"),
        (Outcome::Failed, Some(-1))
    );
}

#[test]
fn a_call_finds_nothing_that_the_last_one_left() {
    let folder = tempfile::tempdir().unwrap();
    let imports = wasi("path_open", "i32 i32 i32 i32 i32 i64 i64 i32 i32") + &wasi("fd_tell", "i32 i32");
    let rest = r#"(global $seen (mut i32) (i32.const 0)) (table 1 funcref) (elem declare func $say) (data (i32.const 70000) "f\00\00\00")"#;
    // Exits with a number for the first thing that it finds used, and then uses everything.
    let start = r#"(local $at i32)
        (if (global.get $seen) (then (call $exit (i32.const 1))))
        (if (i32.or (i32.ne (table.size) (i32.const 1)) (i32.eqz (ref.is_null (table.get (i32.const 0))))) (then (call $exit (i32.const 2))))
        (if (i32.ne (memory.grow (i32.const 200)) (i32.const 2)) (then (call $exit (i32.const 3))))
        (if (i32.ne (i32.load (i32.const 70000)) (i32.const 102)) (then (call $exit (i32.const 4))))
        (loop $scan
            (if (i32.load offset=2048 (local.get $at)) (then (call $exit (i32.const 5))))
            (br_if $scan (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 4096))) (i32.const 13238272))))
        (if (i32.eqz (call $fd_tell (i32.const 7) (i32.const 16))) (then (call $exit (i32.const 6))))
        (drop (call $path_open (i32.const 3) (i32.const 0) (i32.const 70000) (i32.const 1) (i32.const 1) (i64.const 66) (i64.const 0) (i32.const 0) (i32.const 16)))
        (if (call $fd_tell (i32.const 7) (i32.const 16)) (then (call $exit (i32.const 7))))
        (global.set $seen (i32.const 1))
        (table.set (i32.const 0) (ref.func $say))
        (drop (table.grow (ref.func $say) (i32.const 5)))
        (memory.fill (i32.const 0) (i32.const 255) (i32.const 13238272))
        unreachable"#;
    let plugin = bundle(
        module(&imports, rest, start),
        "[permissions]\nfilesystem = true\nfilesystem_write_paths = [\"out\"]",
        folder.path(),
    );
    // With one slot, each call gets the very memory of the last.
    let plugin = Host::builder().concurrency(1).build().unwrap().load_bundle(&plugin, Environment::default()).unwrap();
    for _ in 0..3 {
        let report = plugin.call(Call::default());
        assert_eq!((report.outcome, report.exit_code), (Outcome::Trap, None), "{:?}", report.error);
    }
}

#[test]
fn a_full_pool_makes_calls_wait() {
    let plugin = Host::builder()
        .concurrency(2)
        .build()
        .unwrap()
        .load_bundle(&bundle(sleeper(50), "", ".".as_ref()), Environment::default())
        .unwrap();
    let started = Instant::now();
    std::thread::scope(|scope| {
        (0..8).for_each(|_| _ = scope.spawn(|| assert_eq!(plugin.call(Call::default()).outcome, Outcome::Ok)))
    });
    assert!(started.elapsed() >= Duration::from_millis(200));
}

#[test]
fn calls_work_inside_a_runtime_and_a_dropped_one_frees_its_slot() {
    let host = Host::builder().concurrency(1).build().unwrap();
    let [spinning, sleeping] = [spinner(), sleeper(1)].map(|wasm| {
        host.load_bundle(&bundle(wasm, "[limits]\ntimeout_secs = 3600", ".".as_ref()), Environment::default()).unwrap()
    });
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
        assert!(tokio::time::timeout(Duration::from_millis(50), spinning.call_async(Call::default())).await.is_err());
        assert_eq!(sleeping.call_async(Call::default()).await.outcome, Outcome::Ok);
        // More than Tokio's budget for one task.
        (0..200).for_each(|_| assert_eq!(sleeping.call(Call::default()).outcome, Outcome::Ok));
    });
    assert_eq!(pollster::block_on(sleeping.call_async(Call::default())).outcome, Outcome::Ok);
}

#[test]
fn a_file_past_its_size_limit_is_refused_unread() {
    let folder = tempfile::tempdir().unwrap();
    for (name, limit, plugin) in [("plugin.toml", "1 MiB", ""), ("large.wasm", "256 MiB", "large.wasm")] {
        std::fs::File::create(folder.path().join(name))
            .unwrap()
            .set_len(if plugin.is_empty() { 1 << 20 } else { 256 << 20 } + 1)
            .unwrap();
        let error = crate::HOST.load(folder.path().join(plugin)).err().unwrap().to_string();
        assert!(error.contains(&format!("larger than the limit of {limit}")), "{error}");
    }
}

#[test]
fn a_call_that_is_left_unpolled_for_a_while_is_still_stopped() {
    let plugin = bundle(spinner(), "[limits]\ntimeout_secs = 2", ".".as_ref());
    let plugin = Host::new().unwrap().load_bundle(&plugin, Environment::default()).unwrap();
    let mut call = std::pin::pin!(plugin.call_async(Call::default()));
    assert!(call.as_mut().poll(&mut std::task::Context::from_waker(std::task::Waker::noop())).is_pending());
    std::thread::sleep(Duration::from_millis(1500));
    assert_eq!(pollster::block_on(call).outcome, Outcome::Timeout);
}

#[test]
fn file_calls_with_no_loop_between_them_meet_the_deadline() {
    let root = tempfile::tempdir().unwrap();
    std::fs::create_dir(root.path().join("data")).unwrap();
    (0..5000).for_each(|name| std::fs::write(root.path().join(format!("data/{name}")), "").unwrap());
    let list =
        "(drop (call $fd_readdir (i32.const 3) (i32.const 100) (i32.const 100000) (i64.const 0) (i32.const 16)))";
    let wasm = module(&wasi("fd_readdir", "i32 i32 i32 i64 i32"), "", &list.repeat(3000));
    let manifest = format!("{ONE_SECOND}\n[permissions]\nfilesystem = true\nfilesystem_read_paths = [\"data\"]");
    let plugin = crate::HOST.load_bundle(&bundle(wasm, &manifest, root.path()), Environment::default()).unwrap();
    assert_eq!(plugin.call(Call::default()).outcome, Outcome::Timeout);
}

#[test]
fn an_upgrade_that_never_ends_holds_a_call_only_until_its_deadline() {
    let root = tempfile::tempdir().unwrap();
    std::fs::create_dir(root.path().join("data")).unwrap();
    let lock = std::fs::File::create(root.path().join("lock")).unwrap();
    let imports = wasi("fd_prestat_get", "i32 i32")
        + &wasi("fd_filestat_get", "i32 i32")
        + r#"(import "garraia_host" "read_file" (func $read_file (param i32 i32 i32 i32) (result i32)))"#;
    let manifest = format!("{ONE_SECOND}\n[permissions]\nfilesystem = true\nfilesystem_read_paths = [\"data\"]");
    let plugins = [
        "(call $exit (call $fd_prestat_get (i32.const 3) (i32.const 200)))",
        "(drop (call $read_file (i32.const 100) (i32.const 17) (i32.const 200) (i32.const 999)))",
        "(call $exit (call $fd_filestat_get (i32.const 3) (i32.const 200)))",
    ]
    .map(|start| {
        let wasm = module(&imports, r#"(data (i32.const 100) "{\"path\":\"data/a\"}")"#, start);
        let mut environment = Environment::default();
        environment.replacement_lock = Some(root.path().join("lock"));
        crate::HOST.load_bundle(&bundle(wasm, &manifest, root.path()), environment).unwrap()
    });
    lock.lock().unwrap();
    plugins.iter().for_each(|plugin| assert_eq!(plugin.call(Call::default()).outcome, Outcome::Timeout));
    // The usual ways in leave the thread free, and go on when the upgrade ends.
    for plugin in &plugins[..2] {
        let mut call = std::pin::pin!(plugin.call_async(Call::default()));
        assert!(call.as_mut().poll(&mut std::task::Context::from_waker(std::task::Waker::noop())).is_pending());
        lock.unlock().unwrap();
        assert_eq!(pollster::block_on(call).outcome, Outcome::Ok);
        lock.lock().unwrap();
    }
}

#[test]
fn a_call_says_when_its_plugin_was_moved_away() {
    let home = tempfile::tempdir().unwrap();
    let root = home.path().join("enabled");
    std::fs::create_dir_all(root.join("data")).unwrap();
    let start = "(call $exit (call $fd_prestat_get (i32.const 3) (i32.const 200)))";
    let wasm = module(&wasi("fd_prestat_get", "i32 i32"), "", start);
    let mut environment = Environment::default();
    environment.replacement_lock = Some(home.path().join("lock"));
    let manifest = "[permissions]\nfilesystem = true\nfilesystem_read_paths = [\"data\"]";
    let plugin = crate::HOST.load_bundle(&bundle(wasm, manifest, &root), environment).unwrap();
    std::fs::rename(root, home.path().join("disabled")).unwrap();
    assert!(plugin.call(Call::default()).error.unwrap().contains("disabled or removed during the call"));
}

#[test]
fn tables_are_limited_in_number_and_size() {
    let load = |tables: &str| {
        crate::HOST.load_bundle(&bundle(module("", tables, ""), "", ".".as_ref()), Environment::default())
    };
    assert_eq!(load(&"(table 500000 funcref)".repeat(4)).unwrap().call(Call::default()).outcome, Outcome::Ok);
    for tables in ["(table 1 funcref)".repeat(5), "(table 500001 funcref)".into()] {
        assert!(load(&tables).err().unwrap().to_string().contains("table"));
    }
}
