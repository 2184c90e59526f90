#[garraia::plugin]
struct Greeter;
