#[garraia::plugin]
async fn greet() {}
