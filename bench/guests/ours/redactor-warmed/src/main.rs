#[garraia::plugin]
mod redactor {
    use logic::{Patterns, Redacted, Text};

    #[garraia::init]
    fn patterns() -> Patterns {
        Patterns::compile().warmed()
    }

    #[garraia::tool]
    fn run(patterns: &Patterns, input: Text) -> Redacted {
        patterns.redact(input.text)
    }
}
