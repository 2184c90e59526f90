#[garraia::plugin]
fn run(input: logic::Text) -> logic::Summary {
    logic::summarize(input)
}
