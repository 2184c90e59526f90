//! Accepts connections, limits them, and lets running requests finish at shutdown.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::access::Access;
use crate::ui;

/// Well under the usual limit of 1,024 open files, which plugins share.
const MAX_CONNECTIONS: usize = 512;
/// Also how long an idle connection stays open.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 64 << 10;
/// How long the rest of a refused upload is read and thrown away.
const LINGER: Duration = Duration::from_secs(1);

pub async fn serve(
    listener: std::net::TcpListener,
    router: Router,
    access: Access,
    stop: impl Future<Output = i32>,
) -> Result<()> {
    listener.set_nonblocking(true)?;
    let (listener, access, mut stop) = (TcpListener::from_std(listener)?, Arc::new(access), pin!(stop));
    let (connections, closing) = (TaskTracker::new(), CancellationToken::new());
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = &mut stop => break,
        };
        match accepted {
            Ok((stream, _)) if connections.len() >= MAX_CONNECTIONS => {
                _ = tokio::spawn(close(
                    stream,
                    Some((StatusCode::TOO_MANY_REQUESTS, "the server has too many connections")),
                ))
            }
            Ok((stream, _)) => {
                _ = connections.spawn(converse(stream, router.clone(), access.clone(), closing.child_token()))
            }
            // Out of files, most likely; some will be closed in a moment.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
    drop(listener);
    ui::status("Stopping", "once the running calls have finished; a second signal stops at once");
    closing.cancel();
    connections.close();
    tokio::select! {
        () = connections.wait() => {}
        _ = crate::process::groups::take_over_signals() => {}
    }
    Ok(())
}

async fn converse(mut stream: TcpStream, router: Router, access: Arc<Access>, closing: CancellationToken) {
    let _ = stream.set_nodelay(true);
    // Ends a connection whose client has stopped reading.
    #[cfg(target_os = "linux")]
    let _ = rustix::net::sockopt::set_tcp_user_timeout(&stream, 30_000);
    let (router, access) = (&TowerToHyperService::new(router), &*access);
    let service = service_fn(|request| async move {
        match access.admit(request).await {
            Ok(request) => router.call(request).await,
            Err(refusal) => Ok::<_, Infallible>(refusal.into_response()),
        }
    });
    let result = {
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_header_size(MAX_HEAD_BYTES);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(&mut stream), service));
        tokio::select! {
            biased;
            result = &mut connection => result,
            () = closing.cancelled() => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        }
    };
    if !closing.is_cancelled() {
        close(
            stream,
            result
                .is_err_and(|error| error.is_timeout())
                .then_some((StatusCode::REQUEST_TIMEOUT, "no whole request arrived within 10s")),
        )
        .await;
    }
}

/// Closing with unread input would reset the connection, and the client would never see the refusal.
async fn close(mut stream: TcpStream, refusal: Option<(StatusCode, &str)>) {
    let farewell = async {
        if let Some((status, message)) = refusal {
            let body = serde_json::json!({ "status": "error", "message": message }).to_string();
            stream.write_all(format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes()).await?;
            stream.shutdown().await?;
        }
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    let _ = tokio::time::timeout(LINGER, farewell).await;
}
