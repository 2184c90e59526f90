use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use garraia_host::{Call, Environment, Host, HostBuilder};

use crate::{bundle, module};

fn exit_code(host: HostBuilder, cache: &Path, code: i32) -> Option<i32> {
    let plugin = bundle(module("", "", &format!("(call $exit (i32.const {code}))")), "", ".".as_ref());
    host.concurrency(1)
        .cache_dir(cache)
        .build()
        .unwrap()
        .load_bundle(&plugin, Environment::default())
        .unwrap()
        .call(Call::default())
        .exit_code
}

fn entries(cache: &Path) -> Vec<PathBuf> {
    cache.join("compiled-1").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn racing_loads_share_one_entry_and_other_settings_get_another() {
    let cache = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| {
        (0..4).for_each(|_| _ = scope.spawn(|| assert_eq!(exit_code(Host::builder(), cache.path(), 7), Some(7))))
    });
    assert_eq!(entries(cache.path()).len(), 1);
    assert_eq!(exit_code(Host::builder().metered(), cache.path(), 7), Some(7));
    assert_eq!(entries(cache.path()).len(), 2);
}

#[test]
fn a_damaged_entry_is_a_miss_and_is_mended() {
    let cache = tempfile::tempdir().unwrap();
    exit_code(Host::builder(), cache.path(), 7);
    let entry = &entries(cache.path())[0];
    let whole = fs::read(entry).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    // Whole, but compiled by another engine.
    let other = tempfile::tempdir().unwrap();
    exit_code(Host::builder().metered(), other.path(), 66);
    for damaged in [fs::read(&entries(other.path())[0]).unwrap(), flipped, whole[..100].to_vec(), Vec::new()] {
        fs::write(entry, damaged).unwrap();
        assert_eq!(exit_code(Host::builder(), cache.path(), 7), Some(7));
        assert_eq!(fs::read(entry).unwrap(), whole);
    }
}

#[test]
fn a_cache_that_cannot_be_written_is_done_without() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(exit_code(Host::builder(), file.path(), 7), Some(7));
}

#[cfg(unix)]
#[test]
fn code_is_not_taken_from_where_others_can_write() {
    use std::os::unix::fs::PermissionsExt;
    let (cache, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    exit_code(Host::builder(), cache.path(), 7);
    exit_code(Host::builder(), other.path(), 66);
    let (folder, entry) = (cache.path().join("compiled-1"), &entries(cache.path())[0]);
    assert_eq!([&folder, entry].map(|path| path.metadata().unwrap().permissions().mode() & 0o077), [0, 0]);

    // The swap shows that the cache is really read, and so that the last line means something.
    fs::copy(&entries(other.path())[0], entry).unwrap();
    assert_eq!(exit_code(Host::builder(), cache.path(), 7), Some(66));
    fs::set_permissions(folder, fs::Permissions::from_mode(0o777)).unwrap();
    assert_eq!(exit_code(Host::builder(), cache.path(), 7), Some(7));
}

#[test]
fn the_least_recently_read_go_past_2000_entries_or_1_gib() {
    for (count, size) in [(1999, 0), (4, 256 << 20)] {
        let cache = tempfile::tempdir().unwrap();
        exit_code(Host::builder(), cache.path(), 7);
        let old = |number: u64| cache.path().join(format!("compiled-1/{number}"));
        for number in 0..count {
            let file = fs::File::create(old(number)).unwrap();
            file.set_len(size).unwrap();
            file.set_times(fs::FileTimes::new().set_accessed(UNIX_EPOCH + Duration::from_secs(number + 1))).unwrap();
        }
        assert_eq!(exit_code(Host::builder(), cache.path(), 8), Some(8));
        assert_eq!((old(0).exists(), entries(cache.path()).len() as u64), (false, count + 1));
    }
}
