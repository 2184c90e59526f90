//! The token, `Host` and `Origin`.

use crate::served::{HOST, Served, TOKEN, serve_command};
use crate::support::World;

#[test]
fn only_the_health_check_and_the_page_need_no_token() {
    let world = World::new();
    let server = Served::start(&world, &[]);
    assert_eq!(server.ask_with("GET /healthz", &[HOST]).json(200)["status"], "ok");
    let page = server.ask_with("GET /", &[HOST]);
    assert!(page.text.contains("<title>GarraIA plugins"));
    assert!(page.headers["content-security-policy"].starts_with("default-src 'none'"));
    assert_eq!(server.ask_with("GET /app.js", &[HOST]).status, 200);

    let routes = "GET /api/plugins,GET /api/plugins/a,DELETE /api/plugins/a,POST /api/plugins/install,POST /api/plugins/a/toggle,\
                  POST /api/plugins/a/invoke,POST /mcp,GET /metrics,GET /openapi.json,GET /healthz/../metrics,GET /metrics?token=sesame";
    for start in routes.split(',') {
        for wrong in
            ["accept: */*", "authorization: Bearer ", "authorization: Bearer sesam", "authorization: Basic sesame"]
        {
            let reply = server.ask_with(start, &[HOST, wrong]);
            reply.refuses(401, "Authorization: Bearer");
            assert_eq!(reply.headers["www-authenticate"], "Bearer");
        }
    }
    server.ask_with("GET /api/plugins", &[HOST, "authorization: bearer sesame"]).json(200);
    assert!(!server.log().contains("sesame"));
}

#[test]
fn the_stored_token_lasts_and_the_links_token_does_not() {
    let world = World::new();
    let status = |server: &Served, token: &str| {
        server.ask_with("GET /api/plugins", &[HOST, &format!("authorization: Bearer {}", token.trim())]).status
    };
    let first = Served::spawn(&mut serve_command(&world, &[]));
    let stored = world.read("home/api-token");
    assert_eq!([status(&first, &stored), status(&first, &first.link_token)], [200, 200]);
    assert!(!first.log().contains(stored.trim()));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&world.path("home/api-token").metadata().unwrap()) & 0o777, 0o600);

    let second = Served::spawn(serve_command(&world, &[]).env("GARRAIA_API_TOKEN", ""));
    assert_eq!([status(&second, &stored), status(&second, &first.link_token), status(&second, "")], [200, 401, 401]);
    assert_eq!(status(&Served::start(&world, &[]), &stored), 401);
}

#[test]
fn a_foreign_host_or_origin_is_refused_even_with_the_token() {
    let world = World::new();
    let server = Served::start(&world, &["--allow-host", "plugins.example:8443"]);
    for own in ["localhost:1", "LOCALHOST", "127.0.0.1:3888", "[::1]:3888", "plugins.example"] {
        let headers = [TOKEN, &format!("host: {own}"), &format!("origin: https://{own}")];
        server.ask_with("GET /api/plugins", &headers).json(200);
    }
    for start in ["GET /", "GET /healthz", "GET /api/plugins", "POST /mcp"] {
        for foreign in ["other.example", "localhost.other.example", "127.0.0.1.other.example", "a@localhost", ""] {
            server.ask_with(start, &[TOKEN, &format!("host: {foreign}")]).refuses(403, "--allow-host");
        }
        for foreign in ["http://other.example", "http://localhost:8000", "null"] {
            server.ask_with(start, &[TOKEN, HOST, &format!("origin: {foreign}")]).refuses(403, "other sites");
        }
    }
}
