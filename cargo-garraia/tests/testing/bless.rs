use crate::support::{CAT, World};
use crate::{CASES, probe, test};

const BEFORE: &str = r#"# About the file.

[[case]]   # the first
name  = 'fills in'
tool  = "length"
input = "abc"

# About the second.
[[case]]
name = "corrects"
tool = "setting"
input.key = "k"
config.k = { mask = 255, list = [1, 5], new = true }

[case.expect.output]
mask = 0xFF # stays
list = [
  1, # one
  2, # two
]
gone = 1

[[case]]
name = "starts failing"
tool = "fail"
input.text = "no"

[[case]]
name = "keeps a part a part"
tool = "send"
input = { key = "ops", text = "hi" }
expect.output_includes.ok = { "$json" = "null" }

[[case.expect.messages]]
target = "dev" # where
"#;

fn after() -> String {
    BEFORE
        .replace("\"abc\"\n", "\"abc\"\nexpect.output = 3\n")
        .replace("2, # two", "5, # two")
        .replace("gone = 1", "new = true")
        .replace("\"no\"\n", "\"no\"\nexpect.outcome = \"failed\"\nexpect.error = \"no\"\n")
        .replace("\"dev\"", "\"ops\"")
}

#[test]
fn changes_only_what_differs_and_only_when_asked() {
    let world = probe("", BEFORE);
    test(&world, &[]).exits(1).prints("run `cargo garraia test --bless`");
    assert_eq!(world.read(CASES), BEFORE);
    test(&world, &["--bless"]).succeeds().says("4 cases");
    assert_eq!(world.read(CASES), after());
    test(&world, &["--bless"]).succeeds().says("0 cases");
}

#[test]
fn keeps_windows_line_ends_and_obeys_a_filter() {
    let world = probe("", &BEFORE.replace('\n', "\r\n"));
    test(&world, &["--bless", "--filter", "fills"]).succeeds();
    assert_eq!(world.read(CASES), BEFORE.replace("\"abc\"\n", "\"abc\"\nexpect.output = 3\n").replace('\n', "\r\n"));
}

#[test]
fn writes_only_what_it_can_read_again() {
    let world = probe("", "[[case]]\nname = 'an empty error'\ntool = 'fail'\ninput.text = ''\n");
    test(&world, &["--bless"]).succeeds();
    test(&world, &[]).succeeds();

    let world = World::new();
    world.plugin("cat", "cat", "1.0.0", &CAT, "");
    let lines = "[[case]]\nname = 'CSV'\ninput_text = \"a,b\\r\\nc,d\\r\\n\"\n";
    let deep = format!("[[case]]\nname = 'deep'\ninput_text = '{}{}'\n", "[".repeat(100), "]".repeat(100));
    world.write("cat/tests/a.toml", lines);
    world.write("cat/tests/b.toml", &deep);
    world.run(&["test", "cat", "--bless"]).exits(1).says("b.toml could not be read again");
    assert_eq!([world.read("cat/tests/a.toml"), world.read("cat/tests/b.toml")], [lines, &deep]);
    world.run(&["test", "cat", "--bless", "--filter", "CSV"]).succeeds().says("1 case");
    world.run(&["test", "cat", "--filter", "CSV"]).succeeds();
}

#[test]
fn never_accepts_a_crash_a_budget_or_a_missing_mock() {
    let cases = "[[case]]\nname = 'a'\ntool = 'panic'\ninput = {}\n\
                 [[case]]\nname = 'b'\ntool = 'length'\ninput = ''\nbudget.fuel = 1\n\
                 [[case]]\nname = 'c'\ntool = 'fetch'\ninput.url = 'https://a.example/'\n";
    let world = probe("[permissions]\nnetwork = ['a.example']", cases);
    test(&world, &["--bless"]).exits(1).prints("3 failed");
    assert_eq!(world.read(CASES), cases);
}
