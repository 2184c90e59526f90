struct Output {}

#[garraia::plugin]
fn greet() -> garraia::Result<Output> {
    Ok(Output {})
}
