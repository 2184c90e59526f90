struct Input {}

#[garraia::plugin]
fn greet(_input: Input) {}
