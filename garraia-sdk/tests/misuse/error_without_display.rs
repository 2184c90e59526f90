struct Problem;

#[garraia::plugin]
fn greet() -> Result<u8, Problem> {
    Err(Problem)
}
