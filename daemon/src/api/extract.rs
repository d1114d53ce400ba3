//! Reads a request's parts, refusing bad ones in the one error shape.

use std::sync::Arc;

use anteroom_schema::{Code, Error};
use axum::{
    body::to_bytes,
    extract::{FromRequest, FromRequestParts, Request},
    http::{header, request::Parts},
};
use serde::de::DeserializeOwned;

use super::{DIFF_TYPE, MAILBOX_TYPE, Refusal, body};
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

    async fn from_request(request: Request, _: &Arc<Coordinator>) -> Result<Self, Refusal> {
        let content_type = request.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let media_type =
            content_type.and_then(|value| value.split(';').next()).unwrap_or_default().trim().to_lowercase();
        // The guard has received it, within its limits.
        let bytes = to_bytes(request.into_body(), usize::MAX).await.map_err(body::broken)?;
        Ok(Self { media_type, bytes: bytes.into() })
    }
}

impl<T: DeserializeOwned> FromRequest<Arc<Coordinator>> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, coordinator: &Arc<Coordinator>) -> Result<Self, Refusal> {
        Ok(Self(Raw::from_request(request, coordinator).await?.json()?))
    }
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
