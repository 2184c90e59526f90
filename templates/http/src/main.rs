use garraia::http;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
struct Input {
    /// The repository, as `owner/name`.
    repository: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Repository {
    description: Option<String>,
    stargazers_count: u64,
}

/// Gives a GitHub repository's description and number of stars.
#[garraia::plugin]
fn look_up(input: Input) -> garraia::Result<Repository> {
    // The input becomes part of a URL that carries the token, so it must be two plain names.
    let name = input.repository;
    if name.split('/').count() != 2 || !name.split('/').all(is_plain) {
        garraia::bail!("write `repository` as owner/name");
    }
    let response = http::get(format!("https://api.github.com/repos/{name}")).send()?;
    if response.status == 404 {
        garraia::bail!("there is no repository {name}");
    }
    Ok(response.error_for_status()?.json()?)
}

fn is_plain(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    name.chars().all(allowed) && !name.trim_matches('.').is_empty()
}

#[cfg(test)]
mod tests {
    use garraia::testing::MockHost;

    use super::*;

    #[test]
    fn passes_on_a_server_error() {
        let url = "https://api.github.com/repos/a/b";
        let _host = MockHost::new().http("GET", url, http::Response::new(503, "busy"));
        let repository = "a/b".to_owned();
        let error = look_up(Input { repository }).err().unwrap();
        assert_eq!(error.to_string(), "the server answered 503: busy");
    }
}
