#[garraia::plugin]
mod tools {
    #[garraia::init]
    fn first() {}

    #[garraia::init]
    fn second() {}

    #[garraia::tool]
    fn greet() {}
}
