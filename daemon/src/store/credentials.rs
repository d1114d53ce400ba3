//! Tokens and logins, kept as hashes, and the daemon's own keys.

use anteroom_schema::{
    Digest, JobId, Result, Timestamp, TokenId,
    api::{Page, Paging, Token},
};
use serde::{Deserialize, Serialize};

use super::{Order, Statement, Store};

#[derive(Serialize, Deserialize)]
pub struct TokenRow {
    pub hash: Digest,
    pub token: Token,
}

/// A login link, or the session that it was traded for. Either lasts only as long as its token.
#[derive(Serialize, Deserialize)]
pub struct LoginRow {
    pub hash: Digest,
    pub token: TokenId,
    pub kind: LoginKind,
    /// The origin that may frame its pages.
    pub embedder: Option<String>,
    pub expires_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LoginKind {
    Link { job: Option<JobId> },
    Session,
}

impl TokenRow {
    /// One that opens no project any more is deleted.
    pub fn save(&self) -> Statement {
        if self.token.reach.is_empty() {
            return Self::delete(&self.token.id);
        }
        Statement::new(
            "INSERT INTO tokens (id, seq, project, record) VALUES ($1, $2, $3, $4)
             ON CONFLICT (id) DO UPDATE SET project = excluded.project, record = excluded.record",
        )
        .text(&self.token.id)
        .seq()
        .nullable(self.token.reach.sole())
        .record(self)
    }

    pub fn delete(id: &TokenId) -> Statement {
        Statement::new("DELETE FROM tokens WHERE id = $1").text(id)
    }
}

impl LoginRow {
    pub fn insert(&self) -> Statement {
        Statement::new("INSERT INTO logins (hash, expires_at, record) VALUES ($1, $2, $3)")
            .text(&self.hash)
            .number(self.expires_at.millis)
            .record(self)
    }

    pub fn sweep(now: Timestamp) -> Statement {
        Statement::new("DELETE FROM logins WHERE expires_at <= $1").number(now.millis)
    }

    /// Sweeps out the expired ones too.
    pub fn delete(hash: &Digest, now: Timestamp) -> Statement {
        Statement::new("DELETE FROM logins WHERE hash = $1 OR expires_at <= $2").text(hash).number(now.millis)
    }
}

impl Store {
    pub async fn all_tokens(&self) -> Result<Vec<TokenRow>> {
        self.all(Statement::new("SELECT record FROM tokens")).await
    }

    pub async fn tokens(&self, paging: &Paging) -> Result<Page<TokenRow>> {
        self.page(Statement::new("SELECT record, seq FROM tokens WHERE TRUE"), Order::OldestFirst, paging)
            .await
    }

    pub async fn login(&self, hash: &Digest, now: Timestamp) -> Result<Option<LoginRow>> {
        let select = Statement::new("SELECT record FROM logins WHERE hash = $1 AND expires_at > $2");
        self.first(select.text(hash).number(now.millis)).await
    }

    /// The key stored under `name`; `fresh` becomes that key if there is none.
    pub async fn key(&self, name: &str, fresh: [u8; 32]) -> Result<[u8; 32]> {
        if let Some(key) =
            self.first(Statement::new("SELECT record FROM secrets WHERE name = $1").text(name)).await?
        {
            return Ok(key);
        }
        let insert = Statement::new("INSERT INTO secrets (name, record) VALUES ($1, $2)");
        self.commit([insert.text(name).record(&fresh)]).await?;
        Ok(fresh)
    }
}
