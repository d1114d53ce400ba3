//! Git's smart HTTP: `/git/projects/NAME.git` and `/git/jobs/JOB.git`.

mod request;

use std::sync::Arc;

use anteroom_gitops::transport::{Push, Service, Version};
use anteroom_proxy::text_problem;
use anteroom_schema::{
    Code, Context, Error, Result,
    access::{Caller, Operation},
};
use axum::{
    Extension, Router,
    body::Body,
    extract::{Request, State},
    http::{HeaderMap, Method, Uri, header},
    response::{IntoResponse, Response},
    routing::any,
};
use futures_util::StreamExt;
use tokio::{process::Command, task::spawn_blocking};
use tokio_util::io::ReaderStream;

use crate::coordinator::{Coordinator, Remote, Subject};

const CHUNK_BYTES: usize = 64 * 1024;

/// What one request to a repository's URL asks for.
struct Call {
    subject: Subject,
    service: Service,
    version: Version,
    /// The first of a fetch or a push, which lists the refs.
    is_discovery: bool,
}

pub fn router() -> Router<Arc<Coordinator>> {
    Router::new().route("/git/{*path}", any(serve))
}

async fn serve(
    State(daemon): State<Arc<Coordinator>>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Response {
    answer(daemon, caller, request).await.unwrap_or_else(text_problem)
}

async fn answer(daemon: Arc<Coordinator>, caller: Caller, request: Request) -> Result<Response> {
    let call = Call::parse(request.method(), request.uri(), request.headers())?;
    let Call { service, version, is_discovery, .. } = call;
    let operation = if service == Service::UploadPack { Operation::GitFetch } else { Operation::GitPush };
    let (coordinator, who, subject) = (Arc::clone(&daemon), caller.clone(), call.subject.clone());
    let work = async move {
        let listing = if is_discovery { Some(coordinator.fetches.place(&who.token_id).await?) } else { None };
        let remote = coordinator.remote(&who, &subject).await?;
        match service {
            _ if is_discovery => {
                let refs = spawn_blocking(move || (remote.source.advertise(service, version), listing).0);
                refs.await.context("list the refs")?.map(Body::from)
            }
            Service::UploadPack => upload_pack(&coordinator, &who, &subject, version, request).await,
            Service::ReceivePack => receive_pack(coordinator, who, subject, &remote, request).await,
        }
    };
    // These futures are large, and an unoptimised build copies each several times on the stack.
    let body = daemon.perform(caller, operation, Some(call.subject), false, Box::pin(work)).await?;
    let media_type = media_type(service, if is_discovery { "advertisement" } else { "result" });
    Ok(([(header::CONTENT_TYPE, media_type)], body).into_response())
}

async fn upload_pack(
    daemon: &Coordinator,
    caller: &Caller,
    subject: &Subject,
    version: Version,
    request: Request,
) -> Result<Body> {
    let limit = u64::from(daemon.settings.request_body_bytes.get());
    let (wants, bytes) = request::save(request, daemon.inbox(), limit + 1).await?;
    if bytes? > limit {
        let detail = format!("the request's body is larger than `request_body_bytes`, which is {limit}");
        return Err(Error::new(Code::TooLarge, detail, "Fetch fewer objects at a time."));
    }
    let place = daemon.fetches.place(&caller.token_id).await?;
    // A client can hold its body back for as long as it likes, and the mirror may have been replaced since.
    let remote = daemon.remote(caller, subject).await?;
    let mut git = Command::from(remote.source.upload_pack(version)?);
    // Git reports its faults in the stream. If the client hangs up, git ends, and its packer with its pipe.
    let mut git = git
        .stdin(wants)
        .stderr(std::process::Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .context("start git")?;
    let output = ReaderStream::with_capacity(git.stdout.take().expect("it is piped"), CHUNK_BYTES);
    Ok(Body::from_stream(output.inspect(move |_| {
        let _lives_as_long_as_the_stream = (&git, &remote, &place);
    })))
}

/// The push's own refusal travels inside a successful response, the only place where git shows it.
async fn receive_pack(
    daemon: Arc<Coordinator>,
    caller: Caller,
    subject: Subject,
    remote: &Remote,
    request: Request,
) -> Result<Body> {
    let (file, saved) = request::save(request, daemon.inbox(), Push::request_bytes(&remote.limits)).await?;
    let Some(push) = spawn_blocking(|| Push::read(file)).await.context("read the push")?? else {
        return Ok(Body::empty());
    };
    let push = Arc::new(push);
    let work = Arc::clone(&daemon).push(caller.clone(), subject.clone(), Arc::clone(&push));
    let work = async move { saved.and(Ok(work))?.await };
    let outcome = daemon.perform(caller, Operation::GitPush, Some(subject), true, Box::pin(work)).await;
    spawn_blocking(move || push.answer(outcome)).await.context("answer the push")?.map(Body::from)
}

impl Call {
    fn parse(method: &Method, uri: &Uri, headers: &HeaderMap) -> Result<Self> {
        let unknown = || {
            let hint = "Use the `gitUrl` of a project or a job, with `git clone`, `git fetch` or `git push`.";
            Error::new(Code::NotFound, format!("git has nothing at {:?}", uri.path()), hint)
        };
        let [_, _, kind, name, action] = uri.path().splitn(5, '/').collect::<Vec<_>>()[..] else {
            return Err(unknown());
        };
        let name = name.strip_suffix(".git").unwrap_or(name);
        let subject = match kind {
            "projects" => name.parse().map(Subject::Project),
            "jobs" => name.parse().map(Subject::Job),
            _ => return Err(unknown()),
        };
        let is_discovery = method == Method::GET && action == "info/refs";
        let named = match is_discovery {
            true => uri
                .query()
                .into_iter()
                .flat_map(|query| query.split('&'))
                .find_map(|it| it.strip_prefix("service=")),
            false => (method == Method::POST).then_some(action),
        };
        let is_named =
            |service: &Service| named.and_then(|name| name.strip_prefix("git-")) == Some(service.name());
        let service =
            [Service::UploadPack, Service::ReceivePack].into_iter().find(is_named).ok_or_else(unknown)?;
        // No page can make a browser send this type to another origin, with a password that it remembers.
        let expected = media_type(service, "request");
        if !is_discovery && request::header(headers, header::CONTENT_TYPE.as_str()) != expected {
            return Err(Error::new(
                Code::UnsupportedMediaType,
                format!("the request is not {expected}"),
                "Use git.",
            ));
        }
        let asks_for_two = request::header(headers, "git-protocol").split(':').any(|it| it == "version=2");
        let version =
            if asks_for_two && service == Service::UploadPack { Version::Two } else { Version::Zero };
        Ok(Self { subject: subject.map_err(|_| unknown())?, service, version, is_discovery })
    }
}

fn media_type(service: Service, part: &str) -> String {
    format!("application/x-git-{}-{part}", service.name())
}
