//! Each host function, from the SDK's call to its typed result, against the same operation in native Rust.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};

use anyhow::Result;
use garraia_host::{Bundle, Call, Environment, Host, MessageSink};
use serde_json::json;

use crate::setup::Setup;
use crate::timing::{self, Work};

const TIMES: u32 = 100;
const PAGE_BYTES: usize = 4096;

pub fn compare(setup: &Setup) -> Result<()> {
    let (folder, server) = (setup.ours("host-calls")?, serve_page()?);
    let (bundle, url, page) = (Bundle::open(&folder)?, format!("http://{server}/"), folder.join("data/page.txt"));
    std::fs::write(&page, "x".repeat(PAGE_BYTES))?;
    let mut environment = Environment::for_folder(&bundle.manifest, &folder);
    environment.allow_private.push(server.to_string().parse().map_err(anyhow::Error::msg)?);
    environment.messages = Some(MessageSink::new(|_| async { Ok(()) }));
    let plugin = Host::new()?.load_bundle(&bundle, environment)?;

    let database = rusqlite::Connection::open(setup.path("native.db"))?;
    database.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT)",
    )?;
    garraia_host::net::use_ring_for_tls();
    let client = reqwest::blocking::Client::builder().no_proxy().build()?;
    let (config, mut round) = (BTreeMap::from([("colour".to_owned(), "red".to_owned())]), 0u32);
    let keep = |texts: [&str; 2]| Ok(drop(black_box(texts.map(String::from))));
    let natives: [(&str, &str, Work); 7] = [
        ("http_request", "reqwest, kept alive", &mut || Ok(client.get(&url).send()?.bytes().map(drop)?)),
        ("set_state", "an SQLite upsert", &mut || {
            round += 1;
            let mut upsert = database
                .prepare_cached("INSERT INTO state VALUES ('round', ?1) ON CONFLICT DO UPDATE SET value = ?1")?;
            Ok(upsert.execute([round.to_string()]).map(drop)?)
        }),
        ("get_state", "an SQLite select", &mut || {
            Ok(database
                .prepare_cached("SELECT value FROM state WHERE key = ?")?
                .query_row(["round"], |row| row.get::<_, String>(0))
                .map(drop)?)
        }),
        ("read_file", "`fs::read`", &mut || Ok(std::fs::read(&page).map(drop)?)),
        ("get_config", "a map lookup", &mut || Ok(drop(black_box(config.get(black_box("colour")).cloned())))),
        ("log", "keeping two strings", &mut || keep(["info", "The work is done."])),
        ("send_message", "keeping two strings", &mut || keep(["lobby", "The work is done."])),
    ];

    timing::heading(&["host function, against", "from a plugin", "native", "ratio"]);
    for (function, peer, native) in natives {
        let [many, none] =
            [TIMES, 0].map(|times| &*json!({ "function": function, "times": times, "url": url }).to_string().leak());
        let call = |input| anyhow::Ok(plugin.call(Call::new(input)).into_result().map(drop)?);
        let [many, none, native] =
            timing::in_turns([&mut || call(many), &mut || call(none), &mut || (0..TIMES).try_for_each(|_| native())])?;
        timing::versus(&format!("`{function}`, {peer}"), (many - none) / f64::from(TIMES), native / f64::from(TIMES));
    }
    Ok(())
}

fn serve_page() -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            std::thread::spawn(move || {
                let reply =
                    format!("HTTP/1.1 200 OK\r\ncontent-length: {PAGE_BYTES}\r\n\r\n{}", "x".repeat(PAGE_BYTES));
                let ends = BufReader::new(&stream).lines().map_while(Result::ok).filter(String::is_empty);
                ends.take_while(|_| (&stream).write_all(reply.as_bytes()).is_ok()).count()
            });
        }
    });
    Ok(address)
}
