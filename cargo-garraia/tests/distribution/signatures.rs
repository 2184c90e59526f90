use crate::helpers::words;
use crate::support::{Ran, World, has_program};

/// With the keys `a.key` and `b.key`.
pub fn with_keys() -> World {
    let world = World::new();
    ["a", "b"].into_iter().for_each(|name| _ = world.ok(&format!("keygen {name}.key --no-password")));
    world
}

#[test]
fn the_first_install_pins_the_key() {
    let world = with_keys();
    for (version, flags) in
        [("1.0.0", "--key a.key"), ("1.1.0", ""), ("1.2.0", "--key b.key"), ("1.3.0", "--key a.key")]
    {
        world.release(version, "", flags);
    }
    world.ok("plugin install dist/cat-1.0.0.tar.gz --yes").says("signed by RW");
    world.cli("plugin install dist/cat-1.1.0.tar.gz --yes --inherit").exits(3).says("is unsigned");
    world.cli("plugin install dist/cat-1.2.0.json --yes").exits(3).says("another key");
    world.cli("plugin install 1.3.0 --yes").exits(3).says("is unsigned");
    assert_eq!(world.listed("cat")["version"], "1.0.0");
    world.ok("plugin install dist/cat-1.3.0.json");
}

#[test]
fn a_signature_must_hold() {
    let world = with_keys();
    world.release("1.0.0", "", "--key a.key");
    world.release("1.1.0", "", "--key a.key");
    world.cli("plugin install dist/cat-1.0.0.json --yes --key b.pub").exits(3).says("another key");
    world.write("dist/cat-1.1.0.tar.gz.minisig", world.read("dist/cat-1.0.0.tar.gz.minisig"));
    world.cli("plugin install dist/cat-1.1.0.tar.gz --yes").exits(3).says("does not hold");
    world.write("dist/cat-1.1.0.tar.gz.minisig", "nonsense");
    world.cli("plugin install dist/cat-1.1.0.tar.gz --yes").exits(3).says("cannot be read");
    assert!(world.listed("cat").is_null());

    for file in ["dist/cat-1.0.0.tar.gz.minisig", "a.pub"] {
        world.write(file, format!("\u{feff}{}", world.read(file).replace('\n', "\r\n")));
    }
    world.ok("plugin install dist/cat-1.0.0.tar.gz --yes --key a.pub");
}

#[test]
fn minisign_and_we_read_each_others_keys_and_signatures() {
    if !has_program("minisign") {
        return;
    }
    let world = with_keys();
    world.tool("minisign", "-G -W -p theirs.pub -s theirs.key").succeeds();
    for key in ["a", "theirs"] {
        world.release("1.0.0", "", &format!("--key {key}.key"));
        world.tool("minisign", &format!("-V -p {key}.pub -m dist/cat-1.0.0.tar.gz")).succeeds();
        world.tool("minisign", "-V -p b.pub -m dist/cat-1.0.0.tar.gz").exits(1);

        world.release("1.0.0", "", "");
        assert!(!world.exists("dist/cat-1.0.0.tar.gz.minisig"));
        world.tool("minisign", &format!("-S -s {key}.key -m dist/cat-1.0.0.tar.gz")).succeeds();
        world.cli("plugin install dist/cat-1.0.0.tar.gz --yes").exits(3).says("--key");
        world.cli("plugin install dist/cat-1.0.0.tar.gz --yes --key b.pub").exits(3).says("does not hold");
        world.ok(&format!("plugin install dist/cat-1.0.0.tar.gz --yes --key {key}.pub"));
        // Now that the key is pinned, its id is enough. `-l` is the form of older minisigns.
        world.tool("minisign", &format!("-S -l -s {key}.key -m dist/cat-1.0.0.tar.gz")).succeeds();
        world.ok("plugin install dist/cat-1.0.0.tar.gz");
        world.ok("plugin remove cat");

        let public = world.read(&format!("{key}.pub")).lines().last().unwrap().to_owned();
        world.tool("minisign", &format!("-S -s {key}.key -t key:{public} -m dist/cat-1.0.0.tar.gz")).succeeds();
        world.ok("plugin install dist/cat-1.0.0.tar.gz --yes").says(&format!("signed by {public}"));
        world.ok("plugin remove cat");
    }
}

#[test]
fn a_key_with_a_password_needs_it_and_is_never_overwritten() {
    let world = World::new();
    let knowing = |password, line| Ran::from(world.command(&words(line)).env("GARRAIA_KEY_PASSWORD", password));
    world.cli("keygen").exits(1).says("--no-password");
    let public = knowing("right", "keygen").succeeds().stdout;
    assert!(world.read("home/publisher.pub").ends_with(&public));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&world.path("home/publisher.key").metadata().unwrap()) & 0o77, 0);
    world.cli("keygen --no-password").exits(1).says("never overwritten");

    world.cat("1.0.0", "");
    let publish = "publish 1.0.0 --key home/publisher.key";
    world.cli(publish).exits(1).says("GARRAIA_KEY_PASSWORD");
    knowing("wrong", publish).exits(1).says("Wrong password");
    world.cli("publish 1.0.0 --key home/publisher.pub").exits(1).says("not a minisign secret key");
    knowing("right", publish).succeeds();
    world.ok(&format!("plugin install cat-1.0.0.json --yes --key {public}"));
    if has_program("minisign") {
        let sign = words("-S -s home/publisher.key -m cat-1.0.0.json");
        Ran::with_stdin(&mut world.program("minisign", &sign), b"right\n").succeeds();
    }
}
