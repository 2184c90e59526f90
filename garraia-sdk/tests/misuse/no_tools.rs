#[garraia::plugin]
mod tools {
    fn greet() {}
}
