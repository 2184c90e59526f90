#[garraia::plugin]
mod tools {
    #[garraia::init]
    fn setup() -> u8 {
        1
    }

    #[garraia::tool]
    fn greet(_value: &bool, _name: String) {}
}
