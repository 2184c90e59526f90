use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
struct Input {
    /// Who to greet.
    name: String,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    greeting: String,
}

/// Greets someone by name.
#[garraia::plugin]
fn greet(input: Input) -> garraia::Result<Output> {
    let name = input.name.trim();
    if name.is_empty() {
        garraia::bail!("`name` is empty");
    }
    let greeting = format!("Hello, {name}!");
    Ok(Output { greeting })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trims_the_name() {
        let name = " Ada ".to_owned();
        assert_eq!(greet(Input { name }).unwrap().greeting, "Hello, Ada!");
    }
}
