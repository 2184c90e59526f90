#[garraia::tool]
fn greet() {}

fn main() {}
