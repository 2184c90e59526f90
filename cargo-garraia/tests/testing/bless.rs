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
fn never_accepts_a_crash_a_budget_or_a_missing_mock() {
    let cases = "[[case]]\nname = 'a'\ntool = 'panic'\ninput = {}\n\
                 [[case]]\nname = 'b'\ntool = 'length'\ninput = ''\nbudget.fuel = 1\n\
                 [[case]]\nname = 'c'\ntool = 'fetch'\ninput.url = 'https://a.example/'\n";
    let world = probe("[permissions]\nnetwork = ['a.example']", cases);
    test(&world, &["--bless"]).exits(1).prints("3 failed");
    assert_eq!(world.read(CASES), cases);
}
