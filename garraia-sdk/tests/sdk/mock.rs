use garraia::http::{self, Response};
use garraia::testing::MockHost;
use garraia::{ErrorKind, config, fs, log, message, state};
use serde_json::json;

#[test]
fn replies_come_in_order_and_the_last_repeats() {
    let url = "https://a.example/x?q=a%26b";
    let host =
        MockHost::new().http("post", url, Response::new(503, [0xff])).http("POST", url, Response::new(200, "[1]"));
    let send = || http::post("https://a.example/x#top").query("q", "a&b").body([0, 0xfe]).send().unwrap();
    assert_eq!(send(), Response::new(503, [0xff]));
    assert_eq!([send().json::<[u8; 1]>().unwrap(), send().json().unwrap()], [[1], [1]]);
    assert_eq!(host.requests()[0].body, [0, 0xfe]);
}

#[test]
#[should_panic = r#"add `.http("GET", "https://a.example/""#]
fn an_unmocked_request_fails_the_test_even_if_the_error_is_ignored() {
    let _host = MockHost::new();
    let _ = http::get("https://a.example/").send();
}

#[test]
fn a_request_can_be_made_to_fail() {
    let (url, timeout) = ("https://a.example/", ErrorKind::Timeout.because("too slow"));
    let _host = MockHost::new().http_error("GET", url, timeout.clone());
    assert_eq!(http::get(url).send(), Err(timeout));
}

#[test]
#[should_panic = "MockHost::new()"]
fn a_call_without_a_mock_says_how_to_get_one() {
    let _ = state::get::<u8>("key");
}

#[test]
fn parallel_tests_do_not_meet() {
    let barrier = std::sync::Barrier::new(4);
    std::thread::scope(|scope| {
        for own in 0..4 {
            let barrier = &barrier;
            scope.spawn(move || {
                let host = MockHost::new();
                state::set("key", &own).unwrap();
                log::info!("{own}");
                message::send("room", &own.to_string()).unwrap();
                barrier.wait();
                assert_eq!((host.stored("key"), host.logs().len(), host.messages().len()), (Some(json!(own)), 1, 1));
            });
        }
    });
}

#[test]
fn compare_and_set_tells_absence_from_a_value() {
    let _host = MockHost::new();
    state::compare_and_set("key", None, &1).unwrap();
    assert_eq!(state::compare_and_set("key", None, &2).unwrap_err().kind, ErrorKind::Conflict);
    state::compare_and_set("key", Some(&1), &3).unwrap();
    state::delete("key").unwrap();
    assert_eq!(state::get::<u8>("key"), Ok(None));
}

#[test]
fn update_starts_again_when_another_call_wrote_first() {
    let _host = MockHost::new().state("key", 1);
    let updated = state::update("key", |old: Option<u8>| {
        if old == Some(1) {
            state::set("key", &10).unwrap();
        }
        old.unwrap() + 1
    });
    assert_eq!(updated, Ok(11));
}

#[test]
fn settings_are_typed_and_empty_is_not_absent() {
    let _host = MockHost::new().config("empty", "").config("room", 101).config("list", ["a"]);
    assert_eq!(config::get("empty"), Ok(Some(String::new())));
    assert_eq!(config::get("room"), Ok(Some("101".to_owned())));
    assert_eq!(config::get::<String>("list").unwrap_err().kind, ErrorKind::Invalid);
    assert_eq!(config::require::<u8>("missing").unwrap_err().kind, ErrorKind::NotFound);
}

#[test]
fn a_cut_inside_a_character_gives_whole_text() {
    let _host = MockHost::new().file("./data/a.txt", "aé");
    assert_eq!(fs::read_start("data/a.txt", 2), Ok(fs::FileStart { bytes: b"a".into(), size: 3, truncated: true }));
}

#[test]
fn the_question_mark_takes_any_error() {
    fn pass_on<E>(error: E) -> String
    where
        garraia::Error: From<E>,
    {
        garraia::Error::from(error).to_string()
    }
    assert_eq!(pass_on("text"), "text");
    assert_eq!(pass_on(Box::<dyn std::error::Error>::from("boxed")), "boxed");
    assert_eq!(pass_on(std::io::Error::other("io")), "io");
}

#[test]
fn a_float_comes_back_exactly_and_nan_never_deletes_it() {
    let _host = MockHost::new();
    for number in (1..1000).map(|whole| f64::from(whole) / 7.0) {
        state::set("key", &number).unwrap();
        assert_eq!(state::get("key"), Ok(Some(number)));
    }
    assert_eq!(state::set("key", &f64::NAN).unwrap_err().kind, ErrorKind::Invalid);
    assert_eq!(state::update("key", |_| f64::INFINITY).unwrap_err().kind, ErrorKind::Invalid);
    assert_eq!(state::get("key"), Ok(Some(999.0 / 7.0)));
}
