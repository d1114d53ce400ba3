//! An S3 bucket as the place for artifacts: its address, its credentials, and what its failures mean.

use std::{iter, sync::Arc, time::Duration};

use anteroom_schema::{Code, Context, Error, Result};
use object_store::{
    BackoffConfig, ClientConfigKey, ClientOptions, ObjectStore, RetryConfig,
    aws::{AmazonS3Builder, AmazonS3ConfigKey as Key},
    path::Path,
    prefix::PrefixStore,
};
use percent_encoding::percent_decode_str;
use reqwest::Url;

/// Any one set is enough. Given none, the client would ask whatever answers at a cloud's metadata address.
const CREDENTIALS: [&[Key]; 5] = [
    &[Key::AccessKeyId, Key::SecretAccessKey],
    &[Key::WebIdentityTokenFile, Key::RoleArn],
    &[Key::ContainerCredentialsRelativeUri],
    &[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile],
    &[Key::MetadataEndpoint],
];

/// `url` is `s3://BUCKET/PREFIX` or `http(s)://[KEY:SECRET@]HOST/BUCKET/PREFIX`. No message quotes it.
pub fn open(
    url: &str,
    environment: impl IntoIterator<Item = (String, String)>,
) -> Result<Arc<dyn ObjectStore>> {
    let url = Url::parse(url.trim()).map_err(|cause| invalid(&format!("cannot be read: {cause}")))?;
    if url.path().contains('@') || url.query().is_some() || url.fragment().is_some() {
        return Err(invalid("has a `?`, a `#`, or a `/` before its host"));
    }
    // Someone waits for each call, and is better served by an error than by minutes of retries.
    let backoff = BackoffConfig { max_backoff: Duration::from_secs(1), ..BackoffConfig::default() };
    let retry = RetryConfig { backoff, max_retries: 3, retry_timeout: Duration::from_secs(10) };
    // A download takes as long as its visitor does, so only silence is timed.
    let client = ClientOptions::new().with_timeout_disabled().with_read_timeout(Duration::from_secs(20));
    let mut builder = AmazonS3Builder::new().with_retry(retry).with_client_options(client);
    for (name, value) in environment.into_iter().filter(|(_, value)| !value.is_empty()) {
        if let Some(key) = name.starts_with("AWS_").then(|| name.to_lowercase().parse().ok()).flatten() {
            builder = builder.with_config(key, value.trim());
        }
    }
    let path = url.path().trim_matches('/');
    let (bucket, prefix) = match url.scheme() {
        "s3" => (url.host_str().unwrap_or_default(), path),
        "http" | "https" => {
            builder = builder.with_config(Key::S3Endpoint, url.origin().ascii_serialization());
            path.split_once('/').unwrap_or((path, ""))
        }
        _ => return Err(invalid("starts with none of s3://, https:// and http://")),
    };
    if bucket.is_empty() {
        return Err(invalid("names no bucket"));
    }
    if let Some(secret) = url.password() {
        let [key, secret] = [url.username(), secret].map(|part| percent_decode_str(part).decode_utf8_lossy());
        builder = builder.with_access_key_id(key).with_secret_access_key(secret);
    }
    let value = |key: &Key| builder.get_config_value(key);
    if !CREDENTIALS.iter().any(|keys| keys.iter().all(|key| value(key).is_some())) {
        let hint =
            "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; docs/operations.md lists the other ways.";
        return Err(Error::new(Code::InvalidConfig, "there are no credentials for the S3 store", hint));
    }
    if value(&Key::S3Endpoint).or(value(&Key::Endpoint)).is_some_and(|endpoint| endpoint.starts_with("http:"))
    {
        builder = builder.with_config(Key::Client(ClientConfigKey::AllowHttp), "true");
    }
    let prefix = Path::from_url_path(prefix).map_err(|_| invalid("has an empty or a dotted folder"))?;
    let store = builder.with_bucket_name(bucket).build().context("set up the S3 client")?;
    Ok(Arc::new(PrefixStore::new(store, prefix)))
}

/// What went wrong at the server, if `error` came from one. Its answer can quote the signed request, session token
/// and all, so only the answer's code is kept.
pub fn cause(error: &(dyn std::error::Error + 'static)) -> Option<String> {
    use object_store::Error::*;
    let chain = || iter::successors(Some(error), |error| error.source());
    let inner = error.downcast_ref::<std::io::Error>().and_then(|error| error.get_ref()?.downcast_ref());
    let found: &object_store::Error = inner.or_else(|| error.downcast_ref())?;
    let text = found.to_string();
    let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')).map(|(code, _)| code);
    match (found, code) {
        (_, Some("NoSuchKey")) => None,
        (_, Some(code)) => Some(format!("it answered {code}")),
        (Generic { store: "S3", .. }, _) => chain().last().map(|cause| cause.to_string()),
        (PermissionDenied { .. } | Unauthenticated { .. }, _) => Some("it refused the credentials".into()),
        _ => None,
    }
}

/// Tells what only the operator can mend from what may pass.
pub fn unusable(cause: &str) -> Error {
    const REFUSALS: [&str; 6] = [
        "AccessDenied",
        "InvalidAccessKeyId",
        "SignatureDoesNotMatch",
        "NoSuchBucket",
        "Authorization",
        "credentials",
    ];
    let is_refusal = REFUSALS.iter().any(|refusal| cause.contains(refusal));
    let code = if is_refusal { Code::InvalidConfig } else { Code::StorageUnavailable };
    let hint = "Check the S3 URL, the region and the credentials. They must allow reading, listing, writing and \
                deleting in a bucket that exists.";
    Error::new(code, format!("the S3 store cannot be used: {cause}"), hint)
}

fn invalid(cause: &str) -> Error {
    let hint = "Write it as s3://BUCKET/PREFIX or https://HOST/BUCKET/PREFIX. Credentials go in \
                AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or, percent-encoded, as KEY:SECRET@ before the host.";
    Error::new(Code::InvalidConfig, format!("the S3 URL {cause}"), hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_url_is_refused_without_being_quoted() {
        for (url, cause) in [
            ("http://127.0.0.1:1/bucket", "no credentials"),
            ("http://key:hunter2@127.0.0.1:1", "names no bucket"),
            ("http://key:hunter2/x@127.0.0.1:1/bucket", "cannot be read"),
            ("http://key:12/hunter2@127.0.0.1:1/bucket", "before its host"),
            ("ftp://key:hunter2@127.0.0.1:1/bucket", "starts with none"),
        ] {
            let error = open(url, []).err().unwrap();
            assert!(error.detail.contains(cause) && !error.detail.contains("hunter2"), "{url}: {error}");
        }
    }
}
