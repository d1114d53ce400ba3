//! The model behind the built-in agent. Its key goes to its provider and nowhere else.

use std::time::Duration;

use anteroom_schema::{Code, Context, Error, Result};
use genai::{
    Client, ModelIden, ServiceTarget,
    adapter::AdapterKind,
    chat::{ChatRequest, ChatResponse},
    resolver::{AuthData, Endpoint},
};
use reqwest::{StatusCode, Url, header, redirect};

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// It has no `Debug`, so that its key cannot slip into a log.
pub struct Model {
    pub name: String,
    client: Client,
    target: ServiceTarget,
    key: Option<String>,
}

pub enum Failure {
    /// The provider may well answer later. It may have said when.
    Passing {
        cause: String,
        pause: Option<Duration>,
        /// The provider may have done the work, and charge for it.
        timed_out: bool,
    },
    /// The model answered with a tool call that cannot be read.
    Malformed(String),
    Lasting(String),
}

impl Model {
    /// With `url`, the server speaks OpenAI's protocol unless `name` begins with another's, as `anthropic::`.
    pub async fn new(name: String, key: Option<String>, url: Option<String>) -> Result<Self> {
        let invalid = |detail: String, hint: &str| Error::new(Code::InvalidConfig, detail, hint);
        // A redirect would take the key, or the code, to a host that the operator never named.
        let http =
            reqwest::Client::builder().redirect(redirect::Policy::none()).build().context("set up HTTP")?;
        let client = Client::builder().with_reqwest(http).build().context("set up the model's client")?;
        let mut target =
            client.resolve_service_target(name.as_str()).await.context("find the model's provider")?;
        match url {
            Some(url) => {
                let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
                let url = url.ok_or_else(|| {
                    invalid(
                        "ANTEROOM_MODEL_URL is not a URL".into(),
                        "Give one like http://127.0.0.1:11434/v1.",
                    )
                })?;
                target.endpoint = Endpoint::from_owned(format!("{}/", url.as_str().trim_end_matches('/')));
                if !name.contains("::") {
                    target.model = ModelIden::new(AdapterKind::OpenAI, name.as_str());
                }
            }
            None if key.is_none() && target.model.adapter_kind != AdapterKind::Ollama => {
                let hint = "Set it, or set ANTEROOM_MODEL_URL to a server of your own.";
                return Err(invalid(format!("the model {name} needs ANTEROOM_MODEL_KEY"), hint));
            }
            None => (),
        }
        let key = key.map(|key| key.trim().to_owned());
        target.auth = AuthData::from_single(key.as_deref().unwrap_or("none"));
        Ok(Self { name, client, target, key })
    }

    pub async fn ask(&self, request: ChatRequest, patience: Duration) -> Result<ChatResponse, Failure> {
        let asked =
            tokio::time::timeout(patience, self.client.exec_chat(self.target.clone(), request, None)).await;
        let stalled = format!("it gave no answer within {} seconds (`model_seconds`)", patience.as_secs());
        asked
            .map_err(|_| Failure::Passing { cause: stalled, pause: None, timed_out: true })?
            .map_err(|error| self.explain(error))
    }

    fn explain(&self, error: genai::Error) -> Failure {
        use genai::{Error as E, webc::Error as Web};
        let (E::WebModelCall { webc_error: cause, .. } | E::WebAdapterCall { webc_error: cause, .. }) = error
        else {
            return Failure::Malformed(self.quote(&error.to_string()));
        };
        match cause {
            // Providers quote part of a key that they refuse.
            Web::ResponseFailedStatus {
                status: status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN),
                ..
            } => Failure::Lasting(format!("it answered {status}; check ANTEROOM_MODEL_KEY")),
            Web::ResponseFailedStatus { status, body, headers } => {
                let cause = format!("it answered {status}: {}", self.quote(&body));
                let seconds =
                    headers.get(header::RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
                match status.is_server_error() || matches!(status.as_u16(), 408 | 429) {
                    true => Failure::Passing {
                        cause,
                        pause: seconds.map(|seconds| Duration::from_secs(seconds).min(LONGEST_PAUSE)),
                        timed_out: false,
                    },
                    false => Failure::Lasting(cause),
                }
            }
            Web::Reqwest(error) => {
                let cause = Err::<(), _>(error.without_url())
                    .context("reach it")
                    .err()
                    .map(|error| self.quote(&error.detail));
                Failure::Passing { cause: cause.unwrap_or_default(), pause: None, timed_out: false }
            }
            _ => Failure::Lasting("its answer is not JSON; check that ANTEROOM_MODEL_URL ends in /v1".into()),
        }
    }

    /// Authors read a turn's errors.
    fn quote(&self, text: &str) -> String {
        format!(
            "{:.400}",
            self.key.iter().fold(text.trim().to_owned(), |text, key| text.replace(key, "[key]"))
        )
    }
}

pub fn no_model() -> Error {
    let hint = "Start the daemon with ANTEROOM_MODEL and ANTEROOM_MODEL_KEY set, for Anthropic or OpenAI. For Ollama, \
                llama.cpp or another OpenAI-compatible server, set ANTEROOM_MODEL and ANTEROOM_MODEL_URL, ending in /v1.";
    Error::new(Code::Unsupported, "the built-in agent has no model", hint)
}
