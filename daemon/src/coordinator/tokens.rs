//! Tokens. Every request checks one, so the live ones are kept in memory, by hash.

use std::{collections::HashMap, sync::RwLock};

use anteroom_schema::{
    Code, Digest, Error, ProjectName, Result, TokenId,
    access::{Caller, Operation, Role},
    api::{AuditEvent, CreatedToken, NewToken, Page, Paging, Token},
};

use super::{Coordinator, audit, not_found, now, random, unguessable};
use crate::store::TokenRow;

#[derive(Default)]
pub(super) struct Tokens(RwLock<Live>);

#[derive(Default)]
struct Live {
    ids: HashMap<Digest, TokenId>,
    callers: HashMap<TokenId, Caller>,
}

impl Coordinator {
    pub async fn create_token(&self, caller: &Caller, new: NewToken) -> Result<CreatedToken> {
        let NewToken { role, project, name } = new;
        let invalid = |detail: &str, hint: &str| Err(Error::new(Code::InvalidRequest, detail, hint));
        match (role, &project) {
            (Role::Author, None) => {
                return invalid("an author's token needs a project", "Name one with `--project`.");
            }
            (Role::Admin | Role::Worker, Some(_)) => {
                return invalid(
                    "only an author or a reviewer can be limited to a project",
                    "Leave the project out.",
                );
            }
            _ => (),
        }
        let id = TokenId::from(random());
        let name = name.map_or_else(|| format!("{role}-{:.6}", id), |name| name.trim().into());
        if name.is_empty() || name.len() > 100 || name.chars().any(char::is_control) {
            return invalid("a token's name must be one line of 1 to 100 bytes", "Choose another name.");
        }
        let _keeps_project = match &project {
            Some(project) => {
                Some((self.project_locks.shared(project.clone()).await, self.project_row(project).await?))
            }
            None => None,
        };

        let secret = secret();
        let event = audit::event(Some(caller), Operation::CreateToken, format!("{id}: {name}, {role}"));
        let event = AuditEvent { project: project.clone(), ..event };
        let row = TokenRow {
            hash: Digest::of(&secret),
            token: Token { id, name, role, project, created_at: now() },
        };
        self.store.commit([row.insert(), event.into()]).await?;
        self.tokens.insert(row.hash, row.token.clone());
        Ok(CreatedToken { details: row.token, token: secret })
    }

    pub async fn list_tokens(&self, paging: &Paging) -> Result<Page<Token>> {
        Ok(self.store.tokens(paging).await?.map(|row| row.token))
    }

    pub async fn revoke_token(&self, caller: &Caller, id: &TokenId) -> Result<()> {
        let revoked = self.tokens.caller(id).filter(|holder| *id != local_id(holder.role));
        let revoked = revoked.ok_or_else(|| not_found("token", id))?;
        let event = audit::event(Some(caller), Operation::RevokeToken, format!("{id}: {}", revoked.name));
        self.store
            .commit([TokenRow::delete(id), AuditEvent { project: revoked.project, ..event }.into()])
            .await?;
        self.tokens.remove(|holder| holder.token_id == *id);
        Ok(())
    }

    /// A token for the operator's own commands, or for the local worker. Its secret ends with this process, but
    /// its id is the same at every start, so that its jobs and logins carry over.
    pub fn local_token(&self, role: Role, name: String) -> String {
        let secret = secret();
        let token = Token { id: local_id(role), name, role, project: None, created_at: now() };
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
        let live = self.0.read().unwrap();
        live.callers.get(live.ids.get(&Digest::of(secret))?).cloned()
    }

    pub fn caller(&self, id: &TokenId) -> Option<Caller> {
        self.0.read().unwrap().callers.get(id).cloned()
    }

    pub fn is_live(&self, id: &TokenId) -> bool {
        self.0.read().unwrap().callers.contains_key(id)
    }

    pub fn remove_project(&self, project: &ProjectName) {
        self.remove(|holder| holder.project.as_ref() == Some(project));
    }

    fn insert(&self, hash: Digest, Token { id, name, role, project, .. }: Token) {
        let mut live = self.0.write().unwrap();
        live.ids.insert(hash, id.clone());
        live.callers.insert(id.clone(), Caller { token_id: id, name, role, project });
    }

    fn remove(&self, revoked: impl Fn(&Caller) -> bool) {
        let Live { ids, callers } = &mut *self.0.write().unwrap();
        callers.retain(|_, caller| !revoked(caller));
        ids.retain(|_, id| callers.contains_key(id));
    }
}

/// The prefix lets secret scanners know one.
fn secret() -> String {
    format!("anteroom_{}{}", unguessable(), unguessable())
}

fn local_id(role: Role) -> TokenId {
    [0, 0, 0, 0, 0, 0, 0, u8::from(role == Role::Worker)].into()
}
