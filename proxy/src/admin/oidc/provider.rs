//! The operator's OpenID Connect provider: where to send a browser, and whom the code that it brings back is for.

use std::time::{Duration, Instant};

use anteroom_schema::{
    Code, Context, Digest, Error, Result,
    oidc::{self, Claims, OidcSettings, Person},
};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use openidconnect::{
    AdditionalClaims, AuthType, AuthorizationCode, ClaimsVerificationError, ClientId, ClientSecret,
    CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce,
    OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, SubjectIdentifier,
    TokenResponse, UserInfoClaims,
    core::{
        CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim, CoreIdToken,
        CoreProviderMetadata,
    },
};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use url::Url;

use crate::origins::is_private_line;

const PATIENCE: Duration = Duration::from_secs(15);
/// Anyone can start a sign-in, and must not be able to make the daemon flood the provider.
const DISCOVERY_KEPT: Duration = Duration::from_secs(300);

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

/// It is first asked at a sign-in, so the daemon starts, and tokens work, while it is down.
pub struct Provider {
    pub(in crate::admin) name: String,
    pub(super) settings: OidcSettings,
    issuer: IssuerUrl,
    secret: Option<ClientSecret>,
    http: reqwest::Client,
    discovered: Mutex<Option<(Instant, CoreProviderMetadata)>>,
}

/// One sign-in. Its state, nonce and PKCE verifier all follow from a secret that only its browser holds.
pub(super) struct Attempt {
    pub secret: String,
    pub callback: String,
}

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    all: Claims,
}

impl AdditionalClaims for OtherClaims {}

impl Provider {
    /// Without a `secret`, Anteroom is a public client.
    pub fn new(settings: OidcSettings, secret: Option<String>) -> Result<Self> {
        settings.check()?;
        let issuer = IssuerUrl::new(settings.issuer.clone()).ok().filter(|it| is_private_line(it.url()));
        let issuer = issuer.ok_or_else(|| {
            let hint =
                "Give the provider's issuer, such as `https://id.example.com`. Only loopback may use http.";
            Error::new(Code::InvalidConfig, "`oidc.issuer` is not an https URL", hint)
        })?;
        // A redirect would take the client's secret to a host that the provider never named.
        let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(PATIENCE);
        let name = settings.name.clone().filter(|name| !name.trim().is_empty());
        Ok(Self {
            name: name.unwrap_or_else(|| issuer.url().host_str().unwrap_or_default().into()),
            secret: secret.map(|secret| ClientSecret::new(secret.trim().into())),
            http: http.build().context("set up HTTP")?,
            discovered: Mutex::default(),
            issuer,
            settings,
        })
    }

    pub(super) async fn authorize_url(&self, attempt: &Attempt) -> Result<Url> {
        let (client, state, nonce) = (self.client(attempt).await?, attempt.state(), attempt.nonce());
        let request = client
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, || CsrfToken::new(state), || nonce)
            .add_scopes(self.settings.scopes.iter().filter(|it| *it != "openid").cloned().map(Scope::new))
            .set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&attempt.verifier()));
        Ok(request.url().0)
    }

    pub(super) async fn person(&self, attempt: &Attempt, code: &str) -> Result<Person> {
        let (client, http) = (self.client(attempt).await?, self.sender());
        let exchange = client.exchange_code(AuthorizationCode::new(code.into()));
        let exchange = exchange.context("find its token endpoint").map_err(failed)?;
        let tokens = exchange.set_pkce_verifier(attempt.verifier()).request_async(&http).await;
        let tokens = tokens.context("trade the code for tokens").map_err(failed)?;
        let id_token =
            tokens.id_token().ok_or("it sent none").context("read its ID token").map_err(failed)?;

        let mut subject = self.verify(&client, id_token, attempt);
        if matches!(subject, Err(ClaimsVerificationError::SignatureVerification(_))) {
            // The provider may have a new key.
            self.discovered.lock().await.take();
            subject = self.verify(&self.client(attempt).await?, id_token, attempt);
        }
        let subject = subject.context("verify its ID token").map_err(failed)?;

        let mut claims = payload(id_token).map_err(failed)?;
        if !self.settings.is_content_with(&claims)
            && let Ok(request) = client.user_info(tokens.access_token().clone(), Some(subject.clone()))
        {
            let more: UserInfoClaims<OtherClaims, CoreGenderClaim> =
                request.request_async(&http).await.context("ask it about the user").map_err(failed)?;
            let more = serde_json::to_value(more).and_then(serde_json::from_value::<Claims>);
            claims = oidc::merge(claims, more.context("read the user's claims")?);
        }
        Ok(self.settings.person(&subject, &claims))
    }

    fn verify(
        &self,
        client: &Client,
        id_token: &CoreIdToken,
        attempt: &Attempt,
    ) -> Result<SubjectIdentifier, ClaimsVerificationError> {
        let verifier = client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
        let claims = id_token.claims(&verifier, &attempt.nonce())?;
        // A token with further audiences must say that it was issued to this client.
        let ours = |party: &ClientId| **party == self.settings.client_id;
        match claims.authorized_party().map_or(claims.audiences().len() == 1, ours) {
            true => Ok(claims.subject().clone()),
            false => Err(ClaimsVerificationError::InvalidAudience("it is another client's".into())),
        }
    }

    async fn client(&self, attempt: &Attempt) -> Result<Client> {
        let metadata = self.metadata().await?;
        let takes_basic = metadata
            .token_endpoint_auth_methods_supported()
            .is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let id = ClientId::new(self.settings.client_id.clone());
        Ok(CoreClient::from_provider_metadata(metadata, id, self.secret.clone())
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
            .set_redirect_uri(
                RedirectUrl::new(attempt.callback.clone()).context("write the callback's URL")?,
            ))
    }

    async fn metadata(&self) -> Result<CoreProviderMetadata> {
        let waiting = tokio::time::timeout(PATIENCE, self.discovered.lock()).await;
        let mut known = waiting.context("reach it").map_err(failed)?;
        if let Some((_, metadata)) = known.as_ref().filter(|(at, _)| at.elapsed() < DISCOVERY_KEPT) {
            return Ok(metadata.clone());
        }
        let metadata = CoreProviderMetadata::discover_async(self.issuer.clone(), &self.sender()).await;
        let metadata = metadata.context("read its configuration").map_err(failed)?;
        Ok(known.insert((Instant::now(), metadata)).1.clone())
    }

    fn sender(&self) -> impl Fn(HttpRequest) -> Sending + Send + Sync + use<> {
        let http = self.http.clone();
        move |request| Box::pin(send(http.clone(), request))
    }
}

type Sending = futures_util::future::BoxFuture<'static, reqwest::Result<HttpResponse>>;

async fn send(http: reqwest::Client, request: HttpRequest) -> reqwest::Result<HttpResponse> {
    let answer = http.execute(request.try_into()?).await?;
    let mut response = HttpResponse::default();
    (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
    *response.body_mut() = answer.bytes().await?.into();
    Ok(response)
}

impl Attempt {
    pub fn state(&self) -> String {
        self.derive("state")
    }

    fn nonce(&self) -> Nonce {
        Nonce::new(self.derive("nonce"))
    }

    fn verifier(&self) -> PkceCodeVerifier {
        PkceCodeVerifier::new(self.derive("verifier"))
    }

    fn derive(&self, label: &str) -> String {
        Digest::of(format!("{label} {}", self.secret)).to_string()
    }
}

/// Every claim of a token that has been verified. The library's own type keeps only the standard ones.
fn payload(id_token: &CoreIdToken) -> Result<Claims> {
    let json = BASE64_URL_SAFE_NO_PAD.decode(id_token.to_string().split('.').nth(1).unwrap_or_default());
    serde_json::from_slice(&json.context("read its ID token")?).context("read its ID token")
}

/// Whoever sees this has not signed in, so the cause goes to the log alone.
fn failed(cause: Error) -> Error {
    tracing::warn!(error = cause.detail, "the sign-in provider failed");
    let hint = "Try again. If it repeats, tell the operator: the daemon's log has the cause.";
    Error::new(Code::Unavailable, "the sign-in provider did not confirm who you are", hint)
}
