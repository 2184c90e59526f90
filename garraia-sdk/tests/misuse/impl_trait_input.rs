#[garraia::plugin]
fn greet(_name: impl ToString) {}
