#[garraia::plugin]
unsafe fn greet() {}
