use std::io::Write;

use flate2::{Compression, GzBuilder};
use tar::{EntryType, Header};

use crate::support::web::{Server, reply};
use crate::support::{CAT, World};

const MANIFEST: &str = "[plugin]\nname = \"cat\"\nversion = \"2.0.0\"\ndescription = \"\"\n";

/// Writes the name as it is, which the tar library would refuse to do.
fn entry(kind: EntryType, name: &str, size: usize, content: &[u8]) -> Vec<u8> {
    let mut header = Header::new_ustar();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size as u64);
    header.set_cksum();
    let mut bytes = [header.as_bytes(), content].concat();
    bytes.resize(bytes.len().next_multiple_of(512), 0);
    bytes
}

fn whole(kind: EntryType, name: &str, content: &[u8]) -> Vec<u8> {
    entry(kind, name, content.len(), content)
}

fn file(name: &str) -> Vec<u8> {
    whole(EntryType::Regular, name, b"x")
}

fn long_named(name: &str) -> Vec<u8> {
    [whole(EntryType::GNULongName, "long", name.as_bytes()), file("x")].concat()
}

fn gzip(builder: GzBuilder, bytes: &[u8]) -> Vec<u8> {
    let mut gzip = builder.write(Vec::new(), Compression::fast());
    gzip.write_all(bytes).unwrap();
    gzip.finish().unwrap()
}

fn package(manifest: &str, module: &[u8], more: &[u8]) -> Vec<u8> {
    let manifest = whole(EntryType::Regular, "cat/plugin.toml", manifest.as_bytes());
    gzip(GzBuilder::new(), &[&manifest, &whole(EntryType::Regular, "cat/cat.wasm", module), more].concat())
}

fn with(more: Vec<u8>) -> Vec<u8> {
    package(MANIFEST, &CAT, &more)
}

/// Has 1.0.0 installed, and 2.0.0 in `dist`.
fn world() -> World {
    let world = World::new();
    world.cat("1.0.0", "");
    world.ok("plugin install 1.0.0 --yes");
    world.release("2.0.0", "", "");
    world
}

#[track_caller]
fn refuses(world: &World, source: &str, code: i32, cause: &str) {
    let before = world.files("home");
    world.cli(&format!("plugin install {source} --yes")).exits(code).says(cause);
    assert!(world.files("home") == before, "{cause}: the home changed");
}

#[track_caller]
fn refuses_each<const N: usize>(archives: [(Vec<u8>, &str); N]) {
    let world = world();
    for (archive, cause) in archives {
        world.write("bad.tar.gz", archive);
        refuses(&world, "bad.tar.gz", 3, cause);
    }
    world.write("good.tar.gz", with(file("cat/extra")));
    world.ok("plugin install good.tar.gz").says("in place of 1.0.0");
}

#[test]
fn entries_that_are_not_plain_files_inside_the_folder() {
    let special = |kind| with(whole(kind, "cat/odd", b""));
    refuses_each([
        (with(file("cat/../../escaped")), "leads outside"),
        (with(file("/escaped")), "leads outside"),
        (with(file("cat\\..\\escaped")), "leads outside"),
        (with(file("C:escaped")), "leads outside"),
        (with(long_named("../escaped")), "leads outside"),
        (with(file("cat/\x1b[2J")), "control character"),
        (special(EntryType::Symlink), "is a link"),
        (special(EntryType::Link), "is a link"),
        (special(EntryType::Char), "device"),
        (special(EntryType::Fifo), "device"),
        (with(file("./cat//cat.wasm")), "twice"),
        (with(file("cat/Plugin.toml")), "twice"),
        (with(file("cat/cat.wasm/inner")), "inside a file"),
        (with(file("dog/plugin.toml")), "more than one plugin"),
        (with([whole(EntryType::XHeader, "pax", b"10 size=2\n"), file("cat/a")].concat()), "two sizes"),
    ]);
}

#[test]
fn archives_that_hold_no_sound_plugin() {
    let good = with(Vec::new());
    let mut flipped = good.clone();
    flipped[good.len() - 6] ^= 1;
    refuses_each([
        (Vec::new(), "not a .tar.gz"),
        (b"<html>Sign in</html>".into(), "not a .tar.gz"),
        (good[..good.len() / 2].into(), "cut short or damaged"),
        (flipped, "cut short or damaged"),
        (gzip(GzBuilder::new(), &file("cat/a")), "no plugin.toml"),
        (gzip(GzBuilder::new().comment("garraia-package 2"), b""), "newer release"),
        (package(&MANIFEST.replace("cat", "../cat"), &CAT, b""), "not a plugin name"),
        (package(&MANIFEST.replace("cat", &"c".repeat(65)), &CAT, b""), "not a plugin name"),
        (package(MANIFEST, &CAT[..CAT.len() / 2], b""), "cat.wasm"),
    ]);
}

#[test]
fn a_plugin_of_another_abi_says_which_side_to_upgrade() {
    // The import is one that a later host would have, and must not be what the error is about.
    let built_for = |abi: u32| {
        let module = format!(
            r#"(module (import "garraia_host" "later" (func)) (func (export "_start")) (@custom "garraia" "{{\"abi\":{abi}}}"))"#
        );
        package(MANIFEST, &wat::parse_str(module).unwrap(), b"")
    };
    refuses_each([(built_for(2), "upgrade the host"), (built_for(0), "cargo garraia sdk update")]);
}

#[test]
fn archives_just_past_each_limit() {
    let claiming = |size| with(entry(EntryType::Regular, "cat/zeros", size, b""));
    // Gzip members add up, so these cost little to make.
    let padded = [with(vec![0; 1024]), gzip(GzBuilder::new(), &[0; 1 << 20]).repeat(65)].concat();
    refuses_each([
        (claiming((64 << 20) + 1), "unpacks to more than 64 MiB"),
        ([claiming((512 << 20) + 1), vec![0; 3 << 20]].concat(), "unpacks to more than 512 MiB"),
        (padded, "unpacks to more than"),
        (with((0..19_998).flat_map(|n| whole(EntryType::Regular, &format!("cat/{n}"), b"")).collect()), "20000 files"),
        (with(long_named(&"a".repeat((64 << 10) + 1))), "a header of"),
        (with(long_named(&format!("{}a", "a/".repeat(512)))), "too long"),
        (with(long_named(&"a".repeat(256))), "too long"),
    ]);
}

#[test]
fn files_that_disagree_with_what_is_said_of_them() {
    let world = world();
    let listing = world.read("dist/cat-2.0.0.json");
    world.write("dist/cat-3.0.0.json", listing.replace("2.0.0", "3.0.0"));
    world.write("dist/cat-3.0.0.tar.gz", world.bytes("dist/cat-2.0.0.tar.gz"));
    refuses(&world, "dist/cat-3.0.0.json", 3, "listed as cat 3.0.0, but holds cat 2.0.0");
    world.write("dist/next.json", r#"{"format": 2, "name": {}}"#);
    refuses(&world, "dist/next.json", 3, "newer release");
    world.write("dist/long.json", format!("{listing}{}", " ".repeat((64 << 10) + 1 - listing.len())));
    refuses(&world, "dist/long.json", 3, "64 KiB");
    std::fs::File::create(world.path("huge.tar.gz")).unwrap().set_len((256 << 20) + 1).unwrap();
    refuses(&world, "huge.tar.gz", 3, "256 MiB");

    world.write("dist/cat-2.0.0.tar.gz", with(Vec::new()));
    refuses(&world, "dist/cat-2.0.0.tar.gz", 3, "does not match its checksum");
    refuses(&world, "dist/cat-2.0.0.json", 3, "does not match its checksum");
}

#[test]
fn servers_that_fail() {
    let world = world();
    let server = Server::start(|request| {
        let promising = |length| format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {length}\r\n\r\nab");
        match &*request.path {
            "/cut.tar.gz" => promising(1000).into(),
            "/huge.tar.gz" => promising((256 << 20) + 1).into(),
            "/index.json" => promising((64 << 20) + 1).into(),
            "/broken.tar.gz" => reply(500, &[], ""),
            "/loop.tar.gz" => reply(302, &["location: /loop.tar.gz"], ""),
            "/page.json" => reply(200, &[], "<html>"),
            _ => reply(404, &[], ""),
        }
    });
    refuses(&world, &server.url("/cut.tar.gz"), 1, "cut short");
    refuses(&world, &server.url("/huge.tar.gz"), 3, "256 MiB");
    refuses(&world, &format!("cat --registry {}", server.url("")), 3, "64 MiB");
    refuses(&world, &server.url("/broken.tar.gz"), 1, "500");
    refuses(&world, &server.url("/missing.tar.gz"), 1, "404");
    refuses(&world, &server.url("/loop.tar.gz"), 1, "redirect");
    refuses(&world, &server.url("/page.json"), 3, "NAME-VERSION.json");
    refuses(&world, &format!("oci://{}", server.endpoint()), 2, "names no plugin");
    refuses(&world, &format!("ftp://{}/cat.tar.gz", server.endpoint()), 1, "not an https URL");
}

#[test]
fn a_silent_server_times_out() {
    let (world, server) = (world(), Server::start(|_| b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nab".into()));
    refuses(&world, &server.url("/cat.tar.gz"), 1, "timed out");
}

#[test]
fn a_name_never_leaves_the_store() {
    let world = world();
    world.write("home/precious/file", "kept");
    for command in ["remove", "remove --purge", "disable", "state clear", "config list"] {
        for name in ["../precious", "..", "."] {
            world.cli(&format!("plugin {command} {name}")).exits(1).says("no plugin");
        }
    }
    assert_eq!(world.read("home/precious/file"), "kept");
}
