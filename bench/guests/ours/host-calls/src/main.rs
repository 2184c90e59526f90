use garraia::log::Level;
use garraia::{config, fs, http, log, message, state};

#[garraia::plugin]
fn run(input: logic::Repeat) -> garraia::Result<usize> {
    let mut total = 0;
    for round in 0..input.times {
        total += match &*input.function {
            "get_config" => config::require::<String>("colour")?.len(),
            "set_state" => state::set("round", &round).map(|()| 1)?,
            "get_state" => state::get::<u32>("round")?.map_or(0, |_| 1),
            "read_file" => fs::read_start("data/page.txt", 1 << 20)?.bytes.len(),
            "http_request" => http::get(&input.url).send()?.body.len(),
            "send_message" => message::send("lobby", "The work is done.").map(|()| 1)?,
            _ => log::write(Level::Info, "The work is done.", &()).map(|()| 1)?,
        };
    }
    Ok(total)
}
