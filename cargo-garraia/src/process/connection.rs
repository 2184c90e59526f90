//! MCP as a client, in whichever era of the protocol the plugin speaks.

use std::time::Duration;

use serde_json::{Value, json};

use super::child::{Child, Fault};

const MODERN: &str = "2026-07-28";
const LEGACY: &str = "2025-11-25";
/// An older server may ignore `server/discover` and leave us waiting.
const DISCOVERY_PATIENCE: Duration = Duration::from_millis(500);
const MAX_PAGES: usize = 100;
/// How often one request is sent, where the plugin asks for it again.
const MAX_ROUNDS: usize = 100;
const ROUND_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
pub enum Era {
    /// Each request says who asks.
    Modern,
    /// `initialize` says it once.
    Legacy,
}

fn client() -> Value {
    json!({ "name": "cargo-garraia", "version": env!("CARGO_PKG_VERSION") })
}

/// Tries `server/discover`, then `initialize`.
pub async fn greet(child: &Child) -> Result<Era, Fault> {
    let offers_modern = |result: &Value| {
        result["supportedVersions"].as_array().is_some_and(|versions| versions.contains(&json!(MODERN)))
    };
    let mut discovery = Box::pin(Era::Modern.request(child, "server/discover", json!({})));
    match tokio::time::timeout(DISCOVERY_PATIENCE, &mut discovery).await {
        Ok(Ok(result)) if offers_modern(&result) => Ok(Era::Modern),
        Ok(Err(ended @ Fault::Ended { .. })) => Err(ended),
        Ok(_) => initialize(child).await,
        // It may only be slow to start, so either answer will do.
        Err(_) => match initialize(child).await {
            Err(refusal @ Fault::Refused(_)) => {
                discovery.await.ok().filter(offers_modern).map(|_| Era::Modern).ok_or(refusal)
            }
            result => result,
        },
    }
}

pub async fn initialize(child: &Child) -> Result<Era, Fault> {
    let hello = json!({ "protocolVersion": LEGACY, "capabilities": {}, "clientInfo": client() });
    child.request("initialize", hello).await.map_err(|fault| match fault {
        Fault::Refused(why) => Fault::Refused(format!("the plugin refused `initialize`, which opens MCP: {why}")),
        ended => ended,
    })?;
    child.notify("notifications/initialized", json!({}));
    Ok(Era::Legacy)
}

impl Era {
    pub async fn request(self, child: &Child, method: &str, mut params: Value) -> Result<Value, Fault> {
        if self == Self::Legacy {
            return child.request(method, params).await;
        }
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": MODERN,
            "io.modelcontextprotocol/clientInfo": client(),
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        for _ in 0..MAX_ROUNDS {
            let mut result = child.request(method, params.clone()).await?;
            let has_questions = result["inputRequests"].as_object().is_some_and(|asked| !asked.is_empty());
            match result["resultType"].as_str() {
                None | Some("complete") => return Ok(result),
                Some("input_required") if !has_questions && result["requestState"].is_string() => {
                    params["requestState"] = result["requestState"].take();
                    tokio::time::sleep(ROUND_PAUSE).await;
                }
                Some(other) => {
                    let advice = "which this client cannot follow up: have it take all that it needs as arguments";
                    return Err(Fault::Refused(format!("the plugin answered `{method}` with `{other:.50}`, {advice}")));
                }
            }
        }
        Err(Fault::Refused(format!("the plugin had no result for `{method}` after {MAX_ROUNDS} rounds")))
    }

    /// Every page of `tools/list` or `prompts/list`.
    pub async fn list(self, child: &Child, what: &str) -> Result<Vec<Value>, Fault> {
        let (mut items, mut params) = (Vec::new(), json!({}));
        for _ in 0..MAX_PAGES {
            let page = self.request(child, &format!("{what}/list"), params).await?;
            items.extend(page[what].as_array().into_iter().flatten().cloned());
            let Some(cursor) = page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) else {
                return Ok(items);
            };
            params = json!({ "cursor": cursor });
        }
        Err(Fault::Refused(format!("the plugin lists its {what} in more than {MAX_PAGES} pages: give more on each")))
    }
}
