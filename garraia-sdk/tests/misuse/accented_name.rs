#[garraia::plugin]
fn saudação() {}
