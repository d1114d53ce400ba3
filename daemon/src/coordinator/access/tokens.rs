//! Tokens. Every request checks one, so the live ones are kept in memory, by hash.

use std::{collections::HashMap, sync::RwLock};

use anteroom_schema::{
    Code, Digest, Error, ProjectName, Result, TokenId,
    access::{Caller, Operation, Role},
    api::{AuditEvent, CreatedToken, NewToken, Page, Paging, Token},
};

use crate::{
    coordinator::{Coordinator, access::audit, not_found, now, random, unguessable},
    store::TokenRow,
};

#[derive(Default)]
pub(in crate::coordinator) struct Tokens(RwLock<Live>);

#[derive(Default)]
struct Live {
    ids: HashMap<Digest, TokenId>,
    tokens: HashMap<TokenId, Token>,
}

impl Coordinator {
    pub async fn create_token(&self, caller: &Caller, new: NewToken) -> Result<CreatedToken> {
        let NewToken { role, project, job_id, name, expires_at } = new;
        let invalid = |detail: &str, hint: &str| Err(Error::new(Code::InvalidRequest, detail, hint));
        match (role, &project) {
            (Role::Author, None) => {
                return invalid("an author's token needs a project", "Name one with `--project`.");
            }
            (Role::Admin | Role::Worker | Role::Monitor, Some(_)) => {
                return invalid(
                    "only an author or a reviewer can be limited to a project",
                    "Leave the project out.",
                );
            }
            _ => (),
        }
        if expires_at.is_some_and(|end| end <= now()) {
            return invalid("`expiresAt` is in the past", "Give a later time, or leave it out.");
        }
        if let Some(job) = &job_id
            && (role != Role::Author || Some(self.job(caller, job).await?.project) != project)
        {
            return invalid(
                "only an author of the job's project can be limited to it",
                "Check `role` and `project`.",
            );
        }
        let id = TokenId::from(random());
        let name = name.map_or_else(|| format!("{role}-{:.6}", id), |name| name.trim().into());
        if name.is_empty() || name.len() > 100 || name.chars().any(char::is_control) {
            return invalid("a token's name must be one line of 1 to 100 bytes", "Choose another name.");
        }
        let _keeps_project = match &project {
            Some(project) => {
                Some((self.project_locks.shared(project.clone()).await, self.rules(project).await?))
            }
            None => None,
        };

        let secret = secret();
        let event = audit::event(Some(caller), Operation::CreateToken, format!("{id}: {name}, {role}"));
        let event = AuditEvent { project: project.clone(), ..event };
        let row = TokenRow {
            hash: Digest::of(&secret),
            token: Token { id, name, role, project, job_id, created_at: now(), expires_at },
        };
        self.store.commit([row.insert(), event.into()]).await?;
        self.tokens.insert(row.hash, row.token.clone());
        Ok(CreatedToken { details: row.token, token: secret })
    }

    pub async fn list_tokens(&self, paging: &Paging) -> Result<Page<Token>> {
        Ok(self.store.tokens(paging).await?.map(|row| row.token))
    }

    pub async fn revoke_token(&self, caller: &Caller, id: &TokenId) -> Result<()> {
        let revoked = self.tokens.find(|token| token.id == *id && *id != local_id(token.role));
        let revoked = revoked.ok_or_else(|| not_found("token", id))?;
        let event = audit::event(Some(caller), Operation::RevokeToken, format!("{id}: {}", revoked.name));
        self.store
            .commit([TokenRow::delete(id), AuditEvent { project: revoked.project, ..event }.into()])
            .await?;
        self.tokens.remove(|token| token.id == *id);
        Ok(())
    }

    /// A token for the operator's own commands, or for the local worker. Its secret ends with this process, but
    /// its id is the same at every start, so that its jobs and logins carry over.
    pub fn local_token(&self, role: Role, name: String) -> String {
        let secret = secret();
        let token = Token {
            id: local_id(role),
            name,
            role,
            project: None,
            job_id: None,
            created_at: now(),
            expires_at: None,
        };
        self.tokens.insert(Digest::of(&secret), token);
        secret
    }
}

impl Tokens {
    pub fn new(rows: Vec<TokenRow>) -> Self {
        let tokens = Self::default();
        rows.into_iter().for_each(|row| tokens.insert(row.hash, row.token));
        tokens
    }

    pub fn authenticate(&self, secret: &str) -> Option<Caller> {
        let id = self.0.read().unwrap().ids.get(&Digest::of(secret)).cloned()?;
        self.caller(&id)
    }

    pub fn caller(&self, id: &TokenId) -> Option<Caller> {
        let live = self.0.read().unwrap();
        let Token { id, name, role, project, job_id, .. } =
            live.tokens.get(id).filter(|token| is_current(token))?.clone();
        Some(Caller { token_id: id, name, role, project, only_job: job_id })
    }

    pub fn is_live(&self, id: &TokenId) -> bool {
        self.0.read().unwrap().tokens.get(id).is_some_and(is_current)
    }

    /// It may have expired.
    pub fn find(&self, wanted: impl Fn(&Token) -> bool) -> Option<Token> {
        self.0.read().unwrap().tokens.values().find(|token| wanted(token)).cloned()
    }

    pub fn remove_project(&self, project: &ProjectName) {
        self.remove(|token| token.project.as_ref() == Some(project));
    }

    fn insert(&self, hash: Digest, token: Token) {
        let mut live = self.0.write().unwrap();
        live.ids.insert(hash, token.id.clone());
        live.tokens.insert(token.id.clone(), token);
    }

    fn remove(&self, revoked: impl Fn(&Token) -> bool) {
        let Live { ids, tokens } = &mut *self.0.write().unwrap();
        tokens.retain(|_, token| !revoked(token));
        ids.retain(|_, id| tokens.contains_key(id));
    }
}

pub(in crate::coordinator) fn is_current(token: &Token) -> bool {
    token.expires_at.is_none_or(|end| now() < end)
}

/// The prefix lets secret scanners know one.
fn secret() -> String {
    format!("anteroom_{}{}", unguessable(), unguessable())
}

fn local_id(role: Role) -> TokenId {
    [0, 0, 0, 0, 0, 0, 0, u8::from(role == Role::Worker)].into()
}
