#[garraia::plugin(name = "hello")]
fn greet() {}
