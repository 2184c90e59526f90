//! `cargo garraia serve`: the REST API, MCP over HTTP, metrics and the page.

mod access;
mod bodies;
mod calls;
mod connections;
mod invoke;
mod manage;
mod openapi;
mod page;
mod reply;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::http::uri::Authority;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use garraia_host::net::{AddressGuard, Endpoint};

pub use calls::Calls;

use crate::mcp::{self, Naming};
use crate::plugin::catalog::Catalog;
use crate::store::Store;
use crate::ui;
use access::Access;
use bodies::Bodies;
use connections::Gates;
use reply::{ApiError, Id};

#[derive(clap::Args, Clone)]
pub struct Settings {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:3888", value_parser = socket_address)]
    pub listen: SocketAddr,
    /// Accept this name in the Host header too, as behind a proxy; may be repeated
    #[arg(long, value_name = "NAME", value_parser = host_name)]
    allow_host: Vec<String>,
    /// The most calls at once; one plugin gets at most half
    #[arg(long, value_name = "N", default_value_t = 128, value_parser = clap::value_parser!(u32).range(2..=400))]
    pub max_calls: u32,
    /// The most that the running calls' max_memory_mb may add up to; one plugin gets at most half
    #[arg(long, value_name = "MIB", default_value_t = 8192, value_parser = clap::value_parser!(u32).range(1..))]
    max_memory_mb: u32,
    /// The largest request body
    #[arg(long, value_name = "MIB", default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..=1024))]
    max_body_mb: u32,
}

fn socket_address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replacen("localhost:", "127.0.0.1:", 1)
        .parse()
        .map_err(|_| "write an address and a port, such as 127.0.0.1:3888")
}

fn host_name(text: &str) -> Result<String, &'static str> {
    text.parse::<Authority>()
        .map(|name| name.host().into())
        .map_err(|_| "write a name alone, such as plugins.example.com")
}

struct App {
    catalog: Arc<Catalog>,
    store: Store,
    calls: Arc<Calls>,
    guard: Arc<AddressGuard>,
    /// One install at a time, since each may hold a whole package in memory.
    installing: tokio::sync::Mutex<()>,
}

type Shared = State<Arc<App>>;

/// Before anything is built, so that a taken port is found at once.
pub fn listen(address: SocketAddr) -> Result<std::net::TcpListener> {
    std::net::TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address}; choose another address with --listen"))
}

pub async fn serve(
    listener: std::net::TcpListener,
    catalog: Arc<Catalog>,
    store: Store,
    settings: Settings,
    allow_private: Vec<Endpoint>,
) -> Result<()> {
    let stop = crate::process::groups::take_over_signals();
    let (address, max_body) = (listener.local_addr()?, (settings.max_body_mb as usize) << 20);
    let access = Access::new(&store.home, address, settings.allow_host)?;
    let calls = Arc::new(Calls::new(settings.max_calls, settings.max_memory_mb));
    let mcp = mcp::route(mcp::Server::new(catalog.clone(), Naming::Qualified, Some(calls.clone())), max_body);
    let app = App {
        catalog,
        store,
        calls,
        guard: Arc::new(AddressGuard::new(allow_private)),
        installing: Default::default(),
    };

    let router = Router::new()
        .route("/api/plugins", get(manage::list))
        .route(
            "/api/plugins/install",
            // A plugin may have this name too.
            post(manage::install)
                .get(|app| manage::details(app, Id("install".into())))
                .delete(|app| manage::remove(app, Id("install".into()))),
        )
        .route("/api/plugins/{id}", get(manage::details).delete(manage::remove))
        .route("/api/plugins/{id}/toggle", post(manage::toggle))
        .route("/api/plugins/{id}/invoke", post(invoke::invoke))
        .route("/openapi.json", get(openapi::document))
        .route("/healthz", get(health))
        .route("/metrics", get(metrics))
        .route("/mcp", mcp)
        .merge(page::routes())
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is no such route: see /openapi.json"))
        .method_not_allowed_fallback(async || {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method: see /openapi.json")
        })
        .with_state(Arc::new(app));

    if !address.ip().is_loopback() {
        ui::warning(
            "other machines can reach this address, and the token travels unencrypted: put a TLS proxy in front",
        );
    }
    ui::status("Listening", format_args!("on {}", access.login_link()));
    ui::status("Token", format_args!("for the API: {}", access.token_source));
    connections::serve(listener, router, Gates { access, bodies: Bodies::new(max_body) }, stop).await
}

/// Whether the server is up. It needs no token.
#[utoipa::path(get, path = "/healthz", security(()), responses((status = 200, description = "It is", body = Object)))]
async fn health() -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], r#"{"status":"ok"}"#)
}

/// Calls, outcomes and latency by plugin, for Prometheus.
#[utoipa::path(get, path = "/metrics", responses((status = 200, description = "The metrics, in OpenMetrics text", content_type = "application/openmetrics-text", body = String)))]
async fn metrics(State(app): Shared) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], app.calls.metrics())
}
