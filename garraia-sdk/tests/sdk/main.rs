//! The macros' errors, and the SDK's calls against the mock.

mod mock;
mod shapes;

/// Each program in `misuse` makes one mistake, and gets one error. `TRYBUILD=overwrite` renews the texts.
#[test]
fn each_misuse_gives_one_error() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/misuse/*.rs");
    drop(cases);

    for file in std::fs::read_dir("tests/misuse").unwrap().map(|entry| entry.unwrap().path()) {
        if file.extension().is_some_and(|kind| kind == "stderr") {
            let text = std::fs::read_to_string(&file).unwrap();
            assert_eq!(
                text.lines().filter(|line| line.starts_with("error") || line.starts_with("warning")).count(),
                1,
                "{}",
                file.display()
            );
        }
    }
}
