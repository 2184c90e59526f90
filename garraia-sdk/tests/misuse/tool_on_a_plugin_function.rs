#[garraia::plugin]
#[garraia::tool]
fn greet() {}
