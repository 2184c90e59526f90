#[garraia::plugin]
mod tools {
    #[garraia::tool]
    #[garraia::init]
    fn greet() {}
}
