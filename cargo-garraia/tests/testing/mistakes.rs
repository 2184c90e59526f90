//! A test can never pass by mistake.

use crate::{CASES, each_fails, probe, test};

const GOOD: &str = "[[case]]\nname = 'good'\ntool = 'length'\ninput = 'abc'\n";

#[test]
fn a_file_with_a_mistake_fails_the_run() {
    let world = probe("", GOOD);
    for (addition, message) in [
        ("expect.ouptut = 3", "did you mean `output`?"),
        ("expcet.output = 3", "did you mean `expect`?"),
        ("budget.feul = 3", "did you mean `fuel`?"),
        ("expect.outcome = 'fail'", "did you mean `failed`?"),
        ("http = [{ url = 'https://a.example', stauts = 200 }]", "did you mean `status`?"),
        ("[[cases]]", "did you mean `case`?"),
        ("expect.output = ", "other.toml:5"),
        ("expect.output = null", "TOML has no null"),
        ("expect.output = { \"a\": 1 }", "where JSON has `:`"),
        ("expect.output = nan", "JSON has no NaN"),
        ("expect.error = ''", "an empty part"),
        ("expect.output_includes = {}", "an empty part"),
        ("expect.state_includes = []", "not a table"),
        ("input_text = 'abc'", "more than one of `input`"),
        ("[[case.step]]", "move them under a [[case.step]]"),
        (GOOD, "two cases named `good`"),
    ] {
        world.write("probe/tests/other.toml", format!("{GOOD}{addition}"));
        test(&world, &["--filter", "cases::"]).exits(1).says(message).says("other.toml");
    }
    world.write("probe/tests/other.toml", "# Nothing yet.");
    test(&world, &[]).exits(1).says("has no [[case]]");
}

#[test]
fn a_set_up_that_the_plugin_would_never_see_fails() {
    each_fails(
        "[config]\ncolour = { description = 'A colour' }",
        &[
            ("tool = 'lenght'", "length"),
            ("input = ''", "tool"),
            ("tool = 'spin'\nconfig.color = 'red'", "no setting `color`"),
            ("tool = 'spin'\nenv.REGION = 'eu'", "add it to `env_vars`"),
            ("tool = 'spin'\nsecrets.KEY = 'k'", "declares no secret `KEY`"),
            ("tool = 'spin'\nfiles.'data/a' = ''", "in no folder"),
            ("tool = 'spin'\nfiles.'../a' = ''", "in no folder"),
            ("tool = 'spin'\ninput_file = 'gone.json'", "cannot read the input file"),
        ],
    );
}

#[test]
fn running_nothing_is_a_failure() {
    let world = probe("", GOOD);
    test(&world, &["--filter", "goood"]).exits(1).says("no test has `goood`").says("`good`");
    test(&world, &["--", "good", "other"]).exits(1).says("no test has `other`").never_shows("result: ok");
    test(&world, &["--cases", "elsewhere"]).exits(1).says("elsewhere is not a folder");
    world.run(&["test", "good"]).says("use --filter");
    std::fs::remove_file(world.path(CASES)).unwrap();
    test(&world, &[]).exits(1).says("there is nothing to test");
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let text = "[[case]]\nname = 'é'\ntool = 'length'\ninput = '''\na\nb'''\nexpect.output = 3\n";
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let world = probe("", text);
    world.write("probe/tests/windows.TOML", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    world.write("probe/tests/wide.toml", utf16);
    world.write("probe/tests/._cases.toml", [0, 5, 22, 7]);
    test(&world, &[]).succeeds().prints("3 passed").prints("wide::é ... ok");
}
