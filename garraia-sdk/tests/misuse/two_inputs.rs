#[garraia::plugin]
fn greet(_name: String, _age: u8) {}
