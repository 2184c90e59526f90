use crate::support::{CAT, World};

const CODE: &str = r#"
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Input { text: String, padding: Vec<u8>, unused: Option<f64> }

#[garraia::plugin]
mod tools {
    /// Cuts inside a character.
    #[garraia::tool]
    fn initial(input: super::Input) -> String {
        let _ = (input.padding, input.unused);
        input.text[..input.text.len().min(1)].into()
    }

    /// Refuses nearly everything, which is allowed.
    #[garraia::tool]
    fn parse(text: String) -> garraia::Result<u8> {
        Ok(text.parse()?)
    }

    /// Is denied by the manifest.
    #[garraia::tool]
    fn fetch() -> garraia::Result<u16> {
        Ok(garraia::http::get("https://a.example").send()?.status)
    }
}
"#;

#[test]
fn finds_a_crash_and_shrinks_it_to_a_case() {
    let world = World::new();
    world.project("generated-inputs", "basic");
    world.write("generated-inputs/src/main.rs", CODE);
    // An unoptimised tool is slow to find the source lines of each panic.
    let stripped = "[profile.dev.package.generated-inputs]\nstrip = 'debuginfo'\n";
    world.write("generated-inputs/Cargo.toml", world.read("generated-inputs/Cargo.toml") + stripped);
    std::fs::remove_file(world.path("generated-inputs/tests/cases.toml")).unwrap();
    let generate = || {
        let ran = world.run(&["test", "generated-inputs", "--generate", "60", "--seed", "7"]).exits(1);
        let ran = ran.prints("generated::parse (60 inputs, seed 7) ... ok").prints("2 passed; 1 failed");
        ran.stdout.split("\n\n").find(|paragraph| paragraph.starts_with("[[case]]")).unwrap().to_owned()
    };
    let case = generate();
    assert_eq!(case, generate());
    let input = &toml::from_str::<toml::Value>(&case).unwrap()["case"][0]["input"];
    assert_eq!((input["text"].as_str().unwrap().chars().count(), input.get("unused")), (1, None), "{case}");
    assert_eq!(input["padding"].as_array().unwrap().len(), 0);

    // A denial is the manifest's fault, so it is not blessed as the tool's answer.
    let cases = case + "\n[[case]]\nname = 'denied'\ntool = 'fetch'\n";
    world.write("generated-inputs/tests/cases.toml", &cases);
    let ran = world.run(&["test", "generated-inputs", "--bless"]).exits(1).prints("2 failed");
    ran.prints(&format!("panicked at src{}main.rs:11", std::path::MAIN_SEPARATOR)).prints("network = [\"a.example\"]");
    assert_eq!(world.read("generated-inputs/tests/cases.toml"), cases);
}

#[test]
fn needs_a_schema() {
    let world = World::new();
    world.write("cat.wasm", &*CAT);
    world.run(&["test", "cat.wasm", "--generate", "1"]).exits(2).says("needs the schemas");
}
