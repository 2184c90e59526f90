#[garraia::plugin]
fn run(input: logic::Orders) -> logic::Accounts {
    logic::by_customer(input)
}
