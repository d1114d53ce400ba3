//! Reads a request's parts, refusing bad ones in the one error shape.

use std::{sync::Arc, time::Duration};

use anteroom_schema::{Code, Error};
use axum::{
    body::BodyDataStream,
    extract::{FromRequest, FromRequestParts, Request},
    http::{header, request::Parts},
};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;

use super::{DIFF_TYPE, MAILBOX_TYPE, Refusal};
use crate::{coordinator::Coordinator, parse};

/// A JSON body. An empty one reads as `{}`.
pub struct Body<T>(pub T);
pub struct Path<T>(pub T);
pub struct Query<T>(pub T);

/// A body that may be in one of several forms.
pub struct Raw {
    /// In lower case, without parameters.
    pub media_type: String,
    pub bytes: Vec<u8>,
}

impl Raw {
    pub fn is_diff(&self) -> bool {
        [DIFF_TYPE, MAILBOX_TYPE, "text/x-patch"].contains(&self.media_type.as_str())
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        parse::json("the request's body", if self.bytes.is_empty() { b"{}" } else { &self.bytes })
    }
}

impl FromRequest<Arc<Coordinator>> for Raw {
    type Rejection = Refusal;

    async fn from_request(request: Request, coordinator: &Arc<Coordinator>) -> Result<Self, Refusal> {
        let content_type = request.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let media_type =
            content_type.and_then(|value| value.split(';').next()).unwrap_or_default().trim().to_lowercase();
        Ok(Self {
            media_type,
            bytes: read(request, coordinator.settings.request_body_bytes.get() as usize).await?,
        })
    }
}

impl<T: DeserializeOwned> FromRequest<Arc<Coordinator>> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, coordinator: &Arc<Coordinator>) -> Result<Self, Refusal> {
        Ok(Self(Raw::from_request(request, coordinator).await?.json()?))
    }
}

async fn read(request: Request, limit: usize) -> Result<Vec<u8>, Error> {
    let declared =
        request.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    let waits_for_permission = request.headers().contains_key(header::EXPECT);
    let mut chunks = request.into_body().into_data_stream();
    let too_large = |rest: Option<BodyDataStream>| {
        rest.into_iter().for_each(discard);
        let detail = format!("the request's body is larger than `request_body_bytes`, which is {limit}");
        Error::new(Code::TooLarge, detail, "Send the change as several smaller patches.")
    };
    if declared.is_some_and(|length: usize| length > limit) {
        return Err(too_large((!waits_for_permission).then_some(chunks)));
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| {
            Error::new(
                Code::MalformedRequest,
                format!("the request's body broke off: {error}"),
                "Send it again.",
            )
        })?;
        if bytes.len() + chunk.len() > limit {
            return Err(too_large(Some(chunks)));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

/// Most clients read no answer until they have sent everything; hanging up would show them only a reset.
fn discard(rest: BodyDataStream) {
    let until_broken = rest.take_while(|chunk| std::future::ready(chunk.is_ok()));
    tokio::spawn(tokio::time::timeout(Duration::from_secs(5), until_broken.count()));
}

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        match axum::extract::Path::from_request_parts(parts, state).await {
            Ok(path) => Ok(Self(path.0)),
            Err(rejection) => {
                Err(Error::new(Code::NotFound, rejection.body_text(), "Check the ids and paths in the URL.")
                    .into())
            }
        }
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        match axum::extract::Query::try_from_uri(&parts.uri) {
            Ok(query) => Ok(Self(query.0)),
            Err(rejection) => {
                Err(Error::new(Code::InvalidRequest, rejection.body_text(), super::SEE_ROUTES).into())
            }
        }
    }
}
