#[garraia::plugin]
mod tools {
    #[garraia::init]
    fn setup(_name: String) {}

    #[garraia::tool]
    fn greet() {}
}
