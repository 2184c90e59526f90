#[garraia::plugin]
fn greet(_name: &mut String) {}
