//! Docker's stored logins, and the exchange of one for what a registry accepts.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use docker_credential::{CredentialRetrievalError as Failure, DockerCredential};
use garraia_host::net::Hop;
use garraia_host::text::Source;
use indicatif::ProgressBar;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Method, Response, StatusCode};
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::registry::transfer::{self, Downloader};

const MAX_BYTES: u64 = 1 << 20;

/// How a registry asks for a login.
#[derive(Clone)]
pub enum Challenge {
    Basic,
    /// A token from the service at `realm`.
    Bearer {
        realm: Url,
        service: Option<String>,
    },
}

impl Challenge {
    pub fn of(reply: &Response) -> Option<Self> {
        let headers = reply.headers().get_all(WWW_AUTHENTICATE).into_iter();
        let all: Vec<_> =
            headers.filter_map(|header| http_auth::parse_challenges(header.to_str().ok()?).ok()).flatten().collect();
        let find = |scheme| all.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case(scheme));
        let bearer = find("bearer").and_then(|challenge| {
            let parameter = |name| {
                let found = challenge.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
                found.map(|(_, value)| value.to_unescaped())
            };
            Some(Self::Bearer { realm: reply.url().join(&parameter("realm")?).ok()?, service: parameter("service") })
        });
        bearer.or_else(|| find("basic").map(|_| Self::Basic))
    }

    /// The `Authorization` header for `scope`. `None` if there is no login, or the token service refuses it.
    pub async fn answer(
        &self,
        registry: &Url,
        scope: &str,
        login: Option<&DockerCredential>,
    ) -> Result<Option<HeaderValue>> {
        let basic = login.map(basic).transpose()?;
        let Self::Bearer { realm, service } = self else { return Ok(basic) };
        let wanted = [("scope", scope)].into_iter().chain(service.as_deref().map(|service| ("service", service)));
        let mut hop = Hop::get(realm.clone());
        if let Some(DockerCredential::IdentityToken(token)) = login {
            let grant = [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "cargo-garraia")];
            hop.body =
                form_urlencoded::Serializer::new(String::new()).extend_pairs(wanted.chain(grant)).finish().into();
            hop.method = Method::POST;
            hop.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        } else {
            hop.url.query_pairs_mut().extend_pairs(wanted);
            hop.headers.extend(basic.map(|basic| (AUTHORIZATION, basic)));
        }
        fetch_token(registry, hop)
            .await
            .with_context(|| format!("its token service, {}, failed", transfer::shown(realm)))
    }
}

async fn fetch_token(registry: &Url, hop: Hop) -> Result<Option<HeaderValue>> {
    let reply = Downloader::Typed.request(registry, hop).await?;
    match reply.status() {
        StatusCode::OK => {}
        // OAuth refuses a grant with 400.
        StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => return Ok(None),
        other => bail!("it answered {other}"),
    }
    let body = transfer::read(reply, MAX_BYTES, ProgressBar::hidden()).await?;
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let token = ["token", "access_token"].iter().find_map(|key| body[key].as_str().filter(|token| !token.is_empty()));
    Ok(Some(format!("Bearer {}", token.context("its reply holds no token")?).try_into()?))
}

fn basic(login: &DockerCredential) -> Result<HeaderValue> {
    let (user, password) = match login {
        DockerCredential::UsernamePassword(user, password) => (&**user, password),
        DockerCredential::IdentityToken(token) => ("<token>", token),
    };
    Ok(http_auth::basic::encode_credentials(user, password).try_into()?)
}

/// What `docker login` stored for a host, in its config or with a helper program.
pub fn stored(host: &str) -> Result<Option<DockerCredential>> {
    // The library looks in `HOME` alone, which Windows does not set.
    let chosen = std::env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = chosen.or_else(|| Some(std::env::home_dir()?.join(".docker")));
    let Some(path) = folder.map(|folder| folder.join("config.json")).filter(|path| path.exists()) else {
        return Ok(None);
    };
    // Docker files its own hub's login under this old name.
    let server = if host == "docker.io" { "https://index.docker.io/v1/" } else { host };
    let config = Source::read(&path, MAX_BYTES)?.text;
    let problem = match docker_credential::get_credential_from_reader(config.as_bytes(), server) {
        Ok(login) => return Ok(Some(login)),
        Err(Failure::NoCredentialConfigured) => return Ok(None),
        Err(Failure::HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => return Ok(None),
        Err(Failure::HelperFailure { helper, stdout, stderr }) => {
            format!("its helper {helper} failed: {:.300}", format!("{stdout} {stderr}").trim())
        }
        Err(Failure::HelperCommunicationError) => "its docker-credential helper cannot be started".into(),
        Err(other) => other.to_string().to_lowercase(),
    };
    Err(anyhow!("the login in {} cannot be used: {problem}", path.display()))
}
