//! Tokens and logins.

use anteroom_schema::{
    Code, Error, TokenId,
    access::Caller,
    api::{CreatedToken, Link, NewLoginLink, NewToken, Page, Paging, Token},
};
use axum::{
    Extension, Json,
    http::{HeaderMap, StatusCode, header},
};

use super::{
    Answer, Daemon, Route,
    extract::{Body, Path, Query},
    handlers,
};

pub fn routes() -> Vec<Route> {
    handlers![get_caller, create_token, list_tokens, revoke_token, create_login_link]
}

/// Who the credential stands for
#[utoipa::path(get, path = "/caller", responses((status = 200, description = "The caller", body = Caller)))]
async fn get_caller(Extension(caller): Extension<Caller>) -> Json<Caller> {
    Json(caller)
}

/// Create a token
#[utoipa::path(post, path = "/tokens", request_body = NewToken,
    responses((status = 201, description = "The token, with its secret", body = CreatedToken)))]
async fn create_token(
    daemon: Daemon,
    caller: Extension<Caller>,
    Body(new): Body<NewToken>,
) -> Answer<(StatusCode, Json<CreatedToken>)> {
    Ok((StatusCode::CREATED, Json(daemon.create_token(&caller, new).await?)))
}

/// List tokens
#[utoipa::path(get, path = "/tokens", params(Paging),
    responses((status = 200, description = "Oldest first, without secrets", body = Page<Token>)))]
async fn list_tokens(daemon: Daemon, Query(paging): Query<Paging>) -> Answer<Json<Page<Token>>> {
    Ok(Json(daemon.list_tokens(&paging).await?))
}

/// Revoke a token, with its logins and preview links
#[utoipa::path(delete, path = "/tokens/{token}", params(("token" = String, Path, description = "The token's id")),
    responses((status = 204, description = "Revoked")))]
async fn revoke_token(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(id): Path<TokenId>,
) -> Answer<StatusCode> {
    daemon.revoke_token(&caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Make a link that logs a browser in once, as the caller, a named reviewer or a platform's end user
#[utoipa::path(post, path = "/login-links", request_body = Option<NewLoginLink>,
    responses((status = 201, description = "The link", body = Link)))]
async fn create_login_link(
    daemon: Daemon,
    caller: Extension<Caller>,
    headers: HeaderMap,
    Body(new): Body<NewLoginLink>,
) -> Answer<(StatusCode, Json<Link>)> {
    let scheme = headers.get(header::AUTHORIZATION).and_then(|value| value.as_bytes().get(..7));
    let for_another = new.reviewer.is_some() || new.end_user.is_some();
    if !for_another && !scheme.is_some_and(|scheme| scheme.eq_ignore_ascii_case(b"bearer ")) {
        let hint = "Run `anteroom login`, or ask an admin for a link.";
        return Err(Error::new(Code::Forbidden, "a login cannot renew itself", hint).into());
    }
    Ok((StatusCode::CREATED, Json(daemon.create_login_link(&caller, new).await?)))
}
