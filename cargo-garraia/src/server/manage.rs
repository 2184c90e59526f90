//! The guide's five endpoints, on the same store as the `plugin` commands.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use garraia_host::ToolDescription;
use garraia_host::net::NetError;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;
use utoipa::ToSchema;

use super::reply::{ApiError, Id, JsonBody};
use super::{App, Shared};
use crate::exit::Exit;
use crate::package::{self, Package};
use crate::plugin::catalog::Entry;
use crate::registry::download::Downloader;
use crate::store::source::Candidate;
use crate::store::{Data, Installed};

#[derive(Serialize, ToSchema)]
pub struct Info {
    id: String,
    name: String,
    version: String,
    description: String,
    author: String,
    status: Status,
    tools_provided: Vec<String>,
    #[schema(value_type = Object)]
    config_schema: Value,
    /// Always false: the server asks no registry. `cargo garraia plugin update` does.
    update_available: bool,
    /// What it may do, in plain words.
    permissions: Vec<String>,
    /// False for a plugin that was named on the command line.
    installed: bool,
    /// Why its status is `error`.
    error: Option<String>,
    /// With their docs and schemas. Only in the details of one plugin.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Object>>)]
    tools: Option<Vec<ToolDescription>>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Active,
    Inactive,
    Error,
}

impl From<&Entry> for Info {
    fn from(entry: &Entry) -> Self {
        let summary = entry.summary.as_ref().ok();
        let manifest = summary.and_then(|summary| summary.manifest.as_ref());
        Self {
            id: entry.name.clone(),
            name: entry.name.clone(),
            version: summary.map(|summary| summary.version.clone()).unwrap_or_default(),
            description: summary.map(|summary| summary.description.clone()).unwrap_or_default(),
            author: manifest.and_then(|manifest| manifest.plugin.author.clone()).unwrap_or_default(),
            status: summary.map_or(Status::Error, |_| if entry.enabled { Status::Active } else { Status::Inactive }),
            tools_provided: summary.map(|summary| summary.tools_provided(&entry.name)).unwrap_or_default(),
            config_schema: manifest
                .map_or_else(|| json!({ "type": "object", "properties": {} }), package::config_schema),
            update_available: false,
            permissions: summary.map(|summary| summary.grants.clone()).unwrap_or_default(),
            installed: entry.installed().is_some(),
            error: entry.summary.as_ref().err().cloned(),
            tools: None,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Plugins {
    plugins: Vec<Info>,
    total: usize,
}

#[derive(Serialize, ToSchema)]
pub struct Done {
    /// Always `ok`.
    status: &'static str,
    message: String,
    /// After an install.
    #[serde(skip_serializing_if = "Option::is_none")]
    plugin: Option<Info>,
    /// After a toggle.
    #[serde(skip_serializing_if = "Option::is_none")]
    enabled: Option<bool>,
}

fn done(message: String) -> Done {
    Done { status: "ok", message, plugin: None, enabled: None }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct InstallRequest {
    /// Of a package or its `NAME-VERSION.json`.
    #[schema(value_type = String)]
    url: Url,
    grant: Option<Grant>,
}

/// `true` for whatever the plugin asks, or the `permissions` of the refusal.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "`grant` is true, or the list of `permissions` from the refusal")]
pub enum Grant {
    All(bool),
    These(Vec<String>),
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ToggleRequest {
    enabled: bool,
}

/// The store waits for locks and the disk, which the server's workers must not.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    tokio::task::spawn_blocking(work).await.map_err(ApiError::internal)?
}

/// Lists the plugins.
#[utoipa::path(get, path = "/api/plugins", responses((status = 200, description = "Every plugin", body = Plugins)))]
pub async fn list(State(app): Shared) -> Result<Json<Plugins>, ApiError> {
    let plugins: Vec<_> =
        blocking(move || Ok(app.catalog.all().iter().map(|entry| Info::from(&**entry)).collect())).await?;
    Ok(Json(Plugins { total: plugins.len(), plugins }))
}

/// Describes one plugin, with its tools' schemas.
#[utoipa::path(get, path = "/api/plugins/{id}", params(("id" = String, Path, description = "The plugin's name")), responses(
    (status = 200, description = "The plugin", body = Info),
    (status = 404, description = "There is no such plugin", body = ApiError),
))]
pub async fn details(State(app): Shared, Id(id): Id) -> Result<Json<Info>, ApiError> {
    let entry = app.catalog.get(&id).ok_or_else(|| ApiError::unknown_plugin(&id))?;
    Ok(Json(Info { tools: entry.summary.as_ref().ok().map(|summary| summary.tools.clone()), ..Info::from(&*entry) }))
}

/// Installs or upgrades a WASM plugin from a URL.
#[utoipa::path(post, path = "/api/plugins/install", request_body = InstallRequest, responses(
    (status = 201, description = "It is installed", body = Done),
    (status = 400, description = "The body or the package is invalid", body = ApiError),
    (status = 403, description = "The address is not allowed, or the plugin asks for `permissions` that were not granted", body = ApiError),
    (status = 409, description = "The name belongs to another publisher's plugin", body = ApiError),
    (status = 502, description = "The download failed", body = ApiError),
))]
pub async fn install(State(app): Shared, body: JsonBody) -> Result<(StatusCode, Json<Done>), ApiError> {
    let request: InstallRequest = body.parse()?;
    let _turn = app.installing.lock().await;
    let package = Downloader::Guarded(app.guard.clone()).package(&request.url, None).await.map_err(|error| {
        match (error.downcast_ref(), Exit::of(&error)) {
            (Some(NetError::Denied(_)), _) => ApiError::new(StatusCode::FORBIDDEN, error),
            (_, Exit::Invalid) => ApiError::bad_request(error),
            _ => ApiError::new(StatusCode::BAD_GATEWAY, error),
        }
    })?;
    let app = app.clone();
    Ok((StatusCode::CREATED, Json(blocking(move || install_package(&app, &package, &request)).await?)))
}

fn install_package(app: &App, package: &Package, request: &InstallRequest) -> Result<Done, ApiError> {
    let candidate = Candidate::from_site(package, &request.url).map_err(ApiError::bad_request)?;
    let (name, version) = (candidate.definition.name(), candidate.definition.version());
    let plan = app.store.plan(&candidate).map_err(|error| ApiError::new(StatusCode::CONFLICT, error))?;
    if let Some(earlier) = &plan.inherits_from {
        let fix = format!(
            "on the server, run `cargo garraia plugin remove {name} --purge`, or install it there with --inherit"
        );
        return Err(ApiError::new(
            StatusCode::CONFLICT,
            format_args!("the data of `{name}` belongs to the plugin from {earlier}: {fix}"),
        ));
    }
    let is_granted = |wish: &String| match &request.grant {
        Some(Grant::All(all)) => *all,
        Some(Grant::These(granted)) => granted.contains(wish),
        None => false,
    };
    if !plan.grants.iter().all(is_granted) {
        let message = format!(
            "{name} {version} asks to: {}. To allow that, repeat the request with \"grant\" set to this reply's `permissions`",
            plan.grants.join("; ")
        );
        let mut refusal = ApiError::new(StatusCode::FORBIDDEN, message);
        refusal.permissions = Some(plan.grants);
        return Err(refusal);
    }
    app.store.install(&candidate, &plan).map_err(ApiError::internal)?;
    let plugin = app.store.find(name).map(|installed| Info::from(&Entry::of_installed(installed)));
    Ok(Done { plugin, ..done(format!("{name} {version} is installed")) })
}

/// Enables or disables a plugin.
#[utoipa::path(post, path = "/api/plugins/{id}/toggle", params(("id" = String, Path, description = "The plugin's name")), request_body = ToggleRequest, responses(
    (status = 200, description = "It is switched", body = Done),
    (status = 400, description = "The body is wrong", body = ApiError),
    (status = 404, description = "There is no such plugin", body = ApiError),
    (status = 409, description = "It is not an installed plugin", body = ApiError),
))]
pub async fn toggle(State(app): Shared, Id(id): Id, body: JsonBody) -> Result<Json<Done>, ApiError> {
    let (plugin, ToggleRequest { enabled }) = (installed(&app, &id)?, body.parse()?);
    blocking(move || plugin.store.set_enabled(&plugin.name, enabled).map_err(ApiError::internal)).await?;
    Ok(Json(Done {
        enabled: Some(enabled),
        ..done(format!("{id} is {}", if enabled { "enabled" } else { "disabled" }))
    }))
}

/// Uninstalls a plugin, and keeps its state and files.
#[utoipa::path(delete, path = "/api/plugins/{id}", params(("id" = String, Path, description = "The plugin's name")), responses(
    (status = 200, description = "It is removed", body = Done),
    (status = 404, description = "There is no such plugin", body = ApiError),
    (status = 409, description = "It is not an installed plugin", body = ApiError),
))]
pub async fn remove(State(app): Shared, Id(id): Id) -> Result<Json<Done>, ApiError> {
    let plugin = installed(&app, &id)?;
    let is_kept = blocking(move || plugin.store.remove(&plugin.name, Data::Keep).map_err(ApiError::internal)).await?;
    Ok(Json(done(format!("{id} is removed{}", if is_kept { "; its state, files and settings are kept" } else { "" }))))
}

fn installed(app: &Arc<App>, id: &str) -> Result<Installed, ApiError> {
    let entry = app.catalog.get(id).ok_or_else(|| ApiError::unknown_plugin(id))?;
    entry.installed().cloned().ok_or_else(|| {
        ApiError::new(
            StatusCode::CONFLICT,
            format_args!("{id} was named on the server's command line, and is not installed"),
        )
    })
}
