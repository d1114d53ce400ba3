//! Making and revoking tokens.

use anteroom_schema::{
    Code, Digest, Error, Result, TokenId,
    access::{Caller, Operation, Role},
    api::{AuditEvent, CreatedToken, NewToken, Page, Paging, Token},
    reach::Reach,
};

use crate::{
    coordinator::{Coordinator, access::audit, not_found, now, random, unguessable},
    store::{Statement, TokenRow},
};

const MOST_PROJECTS: usize = 1000;

impl Coordinator {
    pub async fn create_token(&self, caller: &Caller, new: NewToken) -> Result<CreatedToken> {
        let NewToken { role, project, projects, job_id, name, expires_at } = new;
        let reach = Reach::given(project, projects);
        let invalid = |detail: &str, hint: &str| Err(Error::new(Code::InvalidRequest, detail, hint));
        match (role, reach.names()) {
            (Role::Owner, _) => {
                return invalid("an owner has logins, and no token", "Use `anteroom login --end-user`.");
            }
            (Role::Author, None) => {
                return invalid("an author's token needs a project", "Name one with `--project`.");
            }
            (Role::Admin | Role::Worker | Role::Monitor, Some(_)) => {
                return invalid(
                    "only an author or a reviewer can be limited to a project",
                    "Leave the project out.",
                );
            }
            (_, Some(names)) if !(1..=MOST_PROJECTS).contains(&names.len()) => {
                return invalid("`projects` must have 1 to 1,000 names", "For every project, leave it out.");
            }
            _ => (),
        }
        if expires_at.is_some_and(|end| end <= now()) {
            return invalid("`expiresAt` is in the past", "Give a later time, or leave it out.");
        }
        if let Some(job) = &job_id
            && (role != Role::Author || Some(&self.job(caller, job).await?.project) != reach.sole())
        {
            return invalid(
                "only an author of the job's project can be limited to it",
                "Check `role` and `project`.",
            );
        }
        let id = TokenId::from(random());
        let name = token_name(&name.unwrap_or_else(|| format!("{role}-{id:.6}")))?;
        let mut keeps_projects = Vec::new();
        for project in reach.names().unwrap_or_default() {
            keeps_projects
                .push((self.project_locks.shared(project.clone()).await, self.rules(project).await?));
        }

        let secret = secret();
        let event = audit::event(Some(caller), Operation::CreateToken, format!("{id}: {name}, {role}"));
        let token = Token { id, name, role, reach, job_id, identity: None, created_at: now(), expires_at };
        let row = TokenRow { hash: Digest::of(&secret), token: token.clone() };
        self.store.commit(in_each_trail(&token.reach, event).into_iter().chain([row.save()])).await?;
        self.tokens.insert(row);
        Ok(CreatedToken { details: token, token: secret })
    }

    pub async fn list_tokens(&self, paging: &Paging) -> Result<Page<Token>> {
        Ok(self.store.tokens(paging).await?.map(|row| row.token))
    }

    pub async fn revoke_token(&self, caller: &Caller, id: &TokenId) -> Result<()> {
        let _turn = self.tokens.changing.lock().await;
        let revoked = self.tokens.find(|token| token.id == *id && *id != local_id(token.role));
        let revoked = revoked.ok_or_else(|| not_found("token", id))?;
        let event = audit::event(Some(caller), Operation::RevokeToken, format!("{id}: {}", revoked.name));
        self.store
            .commit(in_each_trail(&revoked.reach, event).into_iter().chain([TokenRow::delete(id)]))
            .await?;
        self.tokens.remove(id);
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
            reach: Reach::EVERY_PROJECT,
            identity: None,
            job_id: None,
            created_at: now(),
            expires_at: None,
        };
        self.tokens.insert(TokenRow { hash: Digest::of(&secret), token });
        secret
    }
}

/// A name goes into commit trailers.
pub(in crate::coordinator) fn token_name(name: &str) -> Result<String> {
    let name = name.trim();
    if name.is_empty() || name.len() > 100 || name.chars().any(char::is_control) {
        let detail = "a name must be one line of 1 to 100 bytes";
        return Err(Error::new(Code::InvalidRequest, detail, "Choose another name."));
    }
    Ok(name.into())
}

/// The event, in the trail of each project that a token is limited to.
fn in_each_trail(reach: &Reach, event: AuditEvent) -> Vec<Statement> {
    let of = |project| AuditEvent { project, ..event.clone() }.into();
    reach.names().map_or_else(|| vec![of(None)], |names| names.iter().cloned().map(Some).map(of).collect())
}

/// The prefix lets secret scanners know one.
fn secret() -> String {
    format!("anteroom_{}{}", unguessable(), unguessable())
}

fn local_id(role: Role) -> TokenId {
    [0, 0, 0, 0, 0, 0, 0, u8::from(role == Role::Worker)].into()
}
