//! Each key of a case, once where it holds and once where it does not.

use crate::support::{CAT, Ran, World};
use crate::{each_fails, probe, test};

const MANIFEST: &str = r#"
[permissions]
filesystem = true
filesystem_read_paths = ["data"]
filesystem_write_paths = ["out"]
env_vars = ["REGION"]
[limits]
timeout_secs = 5
max_memory_mb = 16
[config]
colour = { description = "A colour", default = "red" }
"#;

const HOLDING: &str = r#"
[[case]]
name = "whole, part and null"
tool = "echo"
input = { text = "olá" }
expect.output = { text = "olá", count = { "$json" = "null" } }
expect.output_includes = { text = "olá" }
expect.stdout_contains = "olá"
expect.exit_code = 0
budget = { fuel = 10_000_000, memory_mb = 4 }

[[case]]
name = "a file with a BOM"
tool = "length"
input_file = "input.json"
expect.output = 3.0

[[case]]
name = "raw text"
tool = "length"
input_text = "{"
expect = { outcome = "failed", exit_code = 1 }

[[case]]
name = "a panic"
tool = "panic"
input.text = "boom"
expect = { outcome = "panic", error = "boom" }

[[case]]
name = "a limit"
tool = "hog"
input.n = 20
expect = { outcome = "memory_limit", error = "max_memory_mb" }

[[case]]
name = "a setting"
tool = "setting"
config.colour = "blue"
input.key = "colour"
expect.output = "blue"

[[case]]
name = "steps share state"
tool = "count"
state = { visits = 40, other = [1] }
step = [
  { input = { key = "visits", n = 1 }, expect.state_includes = { visits = 41, absent = { "$json" = "null" } } },
  { input = { key = "visits", n = 1 }, expect.state = { visits = 42, other = [1] } },
]

[[case]]
name = "messages"
tool = "send"
input = { key = "ops", text = "hi", n = 2 }
expect.messages = [{ target = "ops" }, { content = "hi" }]

[[case]]
name = "some logs, in order"
tool = "chatter"
input = { text = "hi", n = 3 }
expect.logs = [{ level = "info", fields.round = 1 }, { level = "warn", message = "hi" }]

[[case]]
name = "files"
files."data/given.txt" = "given"
step = [
  { tool = "read", input.path = "data/given.txt", expect.output.ok = "given" },
  { tool = "read", input.path = "data/shipped.txt", expect.output.ok = "shipped" },
  { tool = "write", input = { path = "out/a.txt", text = "a" }, expect.files."out/a.txt" = "a" },
]
"#;

#[test]
fn every_key_can_hold() {
    let world = probe(MANIFEST, HOLDING);
    world.write("probe/data/shipped.txt", "shipped");
    world.write("probe/tests/input.json", "\u{feff}\"abc\"\r\n");
    test(&world, &[]).succeeds().prints("test result: ok. 10 passed");
    assert_eq!(world.read("probe/tests/cases.toml"), HOLDING);
    assert!(!world.path("probe/out/a.txt").exists() && !world.path("probe/data/given.txt").exists());
}

#[test]
fn every_key_can_fail() {
    each_fails(
        &MANIFEST.replace("filesystem_read_paths = [\"data\"]", ""),
        &[
            ("tool = 'echo'\ninput.text = 'a'\nexpect.output = { text = 'a' }", "+  \"count\": null"),
            (
                "tool = 'echo'\ninput.text = \"a\\nb\\nc\"\nexpect.output_includes.text = \"a\\nx\\nc\"",
                "\n-x\\n\n+b\\n\n",
            ),
            ("tool = 'echo'\ninput.text = 'a'\nexpect.output_includes.txet = 'a'", "+  \"text\": \"a\""),
            ("tool = 'length'\ninput = 'a'\nexpect.output = '1'", "-\"1\"\n+1"),
            ("tool = 'length'\ninput = 'a'\nexpect.stdout = '2'", "`expect.stdout` differs"),
            ("tool = 'length'\ninput = 'a'\nexpect.stdout_contains = '2'", "expected \"2\" in stdout"),
            ("tool = 'length'\ninput = 'a'\nexpect.exit_code = 1", "exit code 1, but it was 0"),
            ("tool = 'length'\ninput = 'a'\nexpect.error = 'x'", "`failed`, but it was `ok`"),
            ("tool = 'fail'\ninput.text = 'no'", "`ok`, but it was `failed`: no"),
            ("tool = 'fail'\ninput.text = 'no'\nexpect.error = 'yes'", "an error with \"yes\", but it was: no"),
            ("tool = 'panic'\ninput.text = 'no'\nexpect.error = 'no'", "but it was `panic`"),
            ("tool = 'send'\ninput = { key = 'a', text = 'b' }\nexpect.messages = []", "`expect.messages` differs"),
            ("tool = 'chatter'\ninput.text = 'a'\nexpect.logs = []", "`expect.logs` differs"),
            ("tool = 'chatter'\ninput.n = 1\nexpect.logs = [{ level = 'warn' }, { level = 'info' }]", "logs` differs"),
            ("tool = 'count'\ninput = { key = 'a', n = 1 }\nexpect.state = {}", "+  \"a\": 1"),
            ("tool = 'count'\ninput = { key = 'a', n = 1 }\nexpect.state_includes.b = 1", "+  \"b\": null"),
            ("tool = 'length'\ninput = ''\nexpect.files.'out/a' = ''", "did not write the text file `out/a`"),
            ("tool = 'write'\ninput = { path = 'out/a', text = 'x' }\nexpect.files.'out/a' = 'y'", "`out/a` differs"),
            ("tool = 'length'\ninput = ''\nbudget.fuel = 10", "over `budget.fuel = 10`"),
            ("tool = 'hog'\ninput.n = 5\nbudget.memory_mb = 4", "over `budget.memory_mb = 4`"),
            ("tool = 'length'\nstep = [{ input = '' }, { input = 5 }]", "step 2: expected the outcome `ok`"),
        ],
    );
}

#[test]
fn cases_share_no_state_and_no_files() {
    let case = |n| {
        format!(
            "[[case]]\nname = '{n}'\nstep = [
              {{ tool = 'files', input = {{ key = 'list', path = 'out' }}, expect.output = [] }},
              {{ tool = 'write', input.path = 'out/{n}' }},
              {{ tool = 'count', input = {{ key = 'k', n = 1 }}, expect.output = 1 }}]\n"
        )
    };
    let world = probe(MANIFEST, &(0..40).map(case).collect::<String>());
    world.write("probe/data/shipped.txt", "");
    world.write("probe/out/left-by-run.txt", "");
    test(&world, &[]).succeeds().prints("40 passed");
}

#[test]
fn time_chance_and_variables_come_from_the_case_alone() {
    let cases = "[[case]]\nname = 'a'\ntool = 'surroundings'\nstep = [{}, {}]\n\
                 [[case]]\nname = 'b'\ntool = 'surroundings'\nseed = 1\nenv.REGION = 'eu'\n";
    let world = probe("[permissions]\nenv_vars = ['REGION']", cases);
    Ran::from(world.command(&["test", "probe", "--bless"]).env("REGION", "machine")).succeeds();
    test(&world, &[]).succeeds();

    let file: toml::Value = toml::from_str(&world.read(crate::CASES)).unwrap();
    let outputs = [&file["case"][0]["step"][0], &file["case"][0]["step"][1], &file["case"][1]];
    let [first, second, seeded] = outputs.map(|step| &step["expect"]["output"]);
    assert_eq!(first["secs"].as_integer(), Some(1_735_689_600));
    assert_eq!((first["env"].get("REGION"), seeded["env"]["REGION"].as_str()), (None, Some("eu")));
    assert!(first["random"] != second["random"] && first["random"] != seeded["random"]);
}

#[test]
fn fuel_is_exact() {
    let world = probe("", "");
    let with_budget = |fuel: u64| {
        world.write(crate::CASES, format!("[[case]]\nname = 'a'\ntool = 'surroundings'\nbudget.fuel = {fuel}"));
        test(&world, &[])
    };
    let ran = with_budget(1).exits(1);
    let used: u64 = ran.stdout.split("it used ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    with_budget(used).succeeds();
    with_budget(used - 1).exits(1);
}

#[test]
fn a_plain_module_gets_its_input_as_it_is() {
    let world = World::new();
    world.write("cat.wasm", &*CAT);
    world.write("tests/bytes.bin", b"\xff");
    world.write(
        "tests/cat.toml",
        "[[case]]\nname = 'text'\nargs = ['-v']\ninput_text = \"\\uFEFFa\\r\\n\"\nexpect.stdout = \"\\uFEFFa\\r\\n\"\n\
         [[case]]\nname = 'bytes'\ninput_file = 'bytes.bin'\nexpect.stdout = \"\\uFFFD\"",
    );
    world.run(&["test", "cat.wasm"]).exits(1).prints("cat::text ... ok").prints("the output is not UTF-8");
}

#[test]
fn an_output_must_fit_the_tools_own_schema() {
    let (world, mut module) = (World::new(), CAT.clone());
    let description = r#"{"abi":1,"tools":[{"name":"cat","description":"","output_schema":{"type":"number"}}]}"#;
    let section =
        wasm_encoder::CustomSection { name: garraia::wire::SECTION.into(), data: description.as_bytes().into() };
    wasm_encoder::Section::append_to(&section, &mut module);
    world.write("cat.wasm", module);
    world.write("tests/cat.toml", "[[case]]\nname = 'fits'\ninput = 1\n[[case]]\nname = 'not'\ninput = 'a'");
    world.run(&["test", "cat.wasm"]).exits(1).prints("cat::fits ... ok").prints("does not fit the tool's own schema");
}
