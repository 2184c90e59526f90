#[garraia::plugin]
fn greet<T>(_name: T) {}
