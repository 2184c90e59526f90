#[garraia::plugin]
mod tools {
    #[garraia::tool(name = "hello")]
    fn greet() {}
}
