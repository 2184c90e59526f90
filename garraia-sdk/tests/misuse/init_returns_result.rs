#[garraia::plugin]
mod tools {
    #[garraia::init]
    fn setup() -> garraia::Result<u8> {
        Ok(1)
    }

    #[garraia::tool]
    fn greet() {}
}
