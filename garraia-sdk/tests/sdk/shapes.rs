//! Shapes that the macros must accept. Compiling is the test.
#![allow(dead_code, clippy::ptr_arg, reason = "the generated `main` is never called")]

#[garraia::plugin]
mod tools {
    use std::borrow::Cow;
    use std::cell::Cell;

    type Outcome<T> = std::io::Result<T>;

    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Input<'a> {
        #[serde(borrow)]
        text: Cow<'a, str>,
    }

    #[garraia::init]
    fn setup() -> Vec<Cell<u8>> {
        Vec::new()
    }

    #[garraia::tool]
    fn json(cells: &[Cell<u8>]) -> Outcome<usize> {
        Ok(cells.len())
    }

    #[garraia::tool]
    fn r#type<'a>(_: &Vec<Cell<u8>>, input: Input<'a>) -> Cow<'a, str> {
        input.text
    }

    #[garraia::tool]
    fn input(text: &str) -> Result<&str, Box<dyn std::error::Error>> {
        Ok(text)
    }
}
