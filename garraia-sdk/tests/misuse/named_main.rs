#[garraia::plugin]
fn main() {}
