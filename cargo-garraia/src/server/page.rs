//! The page's files, which are carried in the binary.

use axum::Router;
use axum::http::header;
use axum::routing::get;

/// Nothing inline and nothing from elsewhere, so a plugin's text could not run even if it became markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 7] = [
    ("/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    ("/style.css", "text/css; charset=utf-8", include_str!("../../page/style.css")),
    ("/app.js", SCRIPT, include_str!("../../page/app.js")),
    ("/api.js", SCRIPT, include_str!("../../page/api.js")),
    ("/dom.js", SCRIPT, include_str!("../../page/dom.js")),
    ("/form.js", SCRIPT, include_str!("../../page/form.js")),
    ("/result.js", SCRIPT, include_str!("../../page/result.js")),
];

pub fn serves(path: &str) -> bool {
    FILES.iter().any(|(own, ..)| *own == path)
}

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.into_iter().fold(Router::new(), |router, (path, kind, content)| {
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get(async move || (headers, content)))
    })
}
