//! Accepts connections, limits them, and lets running requests finish at shutdown.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use axum::Router;
use axum::body::Body;
use axum::http::{Request, StatusCode};
use axum::response::IntoResponse;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::access::{Access, Caller};
use super::bodies::{Bodies, Room};
use super::reply::ApiError;
use crate::ui;

/// Well under the usual limit of 1,024 open files, which plugins share.
const MAX_CONNECTIONS: usize = 512;
/// Also how long an idle connection stays open.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 64 << 10;
/// How long the rest of a refused upload is read and thrown away.
const LINGER: Duration = Duration::from_secs(1);

/// What a request passes before it is routed.
pub struct Gates {
    pub access: Access,
    pub bodies: Bodies,
}

impl Gates {
    /// Gives the request with its whole body in memory. A stranger's is never read.
    async fn admit<'a>(&'a self, request: Request<Incoming>, room: &mut Room<'a>) -> Result<Request<Body>, ApiError> {
        let (head, body) = request.into_parts();
        let body = match self.access.check(&head)? {
            Caller::Anyone => Body::empty(),
            Caller::Operator => self.bodies.read(body, room).await?.into(),
        };
        Ok(Request::from_parts(head, body))
    }
}

pub async fn serve(
    listener: std::net::TcpListener,
    router: Router,
    gates: Gates,
    stop: impl Future<Output = i32>,
) -> Result<()> {
    listener.set_nonblocking(true)?;
    let (listener, gates, mut stop) = (TcpListener::from_std(listener)?, Arc::new(gates), pin!(stop));
    let (connections, closing) = (TaskTracker::new(), CancellationToken::new());
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = &mut stop => break,
        };
        match accepted {
            Ok((stream, _)) if connections.len() >= MAX_CONNECTIONS => {
                let message = format!("the server has {MAX_CONNECTIONS} connections open: try again shortly");
                tokio::spawn(close(stream, Some((StatusCode::TOO_MANY_REQUESTS, message))));
            }
            Ok((stream, _)) => {
                _ = connections.spawn(converse(stream, router.clone(), gates.clone(), closing.child_token()))
            }
            // Out of files, most likely; some will be closed in a moment.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
    drop(listener);
    let second_signal = crate::process::groups::take_over_signals();
    ui::status("Stopping", "once the running calls have finished; a second signal stops at once");
    closing.cancel();
    connections.close();
    tokio::select! {
        () = connections.wait() => Ok(()),
        _ = second_signal => bail!("stopped before the running calls had finished"),
    }
}

async fn converse(mut stream: TcpStream, router: Router, gates: Arc<Gates>, closing: CancellationToken) {
    let _ = stream.set_nodelay(true);
    // Ends a connection whose client has stopped reading.
    #[cfg(target_os = "linux")]
    let _ = rustix::net::sockopt::set_tcp_user_timeout(&stream, 30_000);
    let (router, gates) = (&TowerToHyperService::new(router), &*gates);
    let service = service_fn(|request| async move {
        let mut room = Room::default();
        match gates.admit(request, &mut room).await {
            Ok(request) => router.call(request).await,
            Err(refusal) => Ok::<_, Infallible>(refusal.into_response()),
        }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_header_size(MAX_HEAD_BYTES);
    let mut connection = builder.serve_connection(TokioIo::new(&mut stream), service);
    let result = tokio::select! {
        biased;
        result = &mut connection => result,
        () = closing.cancelled() => {
            std::pin::Pin::new(&mut connection).graceful_shutdown();
            _ = connection.await;
            return;
        }
    };
    // An idle connection gets no answer, which its client would take for that of its next request.
    let is_midway = !connection.into_parts().read_buf.is_empty();
    let refusal = (is_midway && result.is_err_and(|error| error.is_timeout())).then(|| {
        (StatusCode::REQUEST_TIMEOUT, format!("the request's headers did not arrive within {HEAD_TIMEOUT:?}"))
    });
    close(stream, refusal).await;
}

/// Closing with unread input would reset the connection, and the client would never see the refusal.
async fn close(mut stream: TcpStream, refusal: Option<(StatusCode, String)>) {
    let farewell = async {
        if let Some((status, message)) = refusal {
            let body = serde_json::to_string(&ApiError::new(status, message))?;
            let headers =
                format!("connection: close\r\ncontent-type: application/json\r\ncontent-length: {}", body.len());
            stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").as_bytes()).await?;
            stream.shutdown().await?;
        }
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    let _ = tokio::time::timeout(LINGER, farewell).await;
}
