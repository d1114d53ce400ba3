//! Login links and the sessions that they are traded for: the admin origin's view of the coordinator.

use std::{num::NonZeroU32, time::Duration};

use anteroom_proxy::{Login, Sessions};
use anteroom_schema::{
    Code, Digest, Error, ProjectName, Result, TokenId,
    access::{Caller, Operation, Role},
    api::{Link, NewLoginLink, NewToken},
};

use crate::{
    coordinator::{
        Coordinator,
        access::{audit, tokens::is_current},
        now, unguessable,
    },
    store::{LoginKind, LoginRow},
};

impl Coordinator {
    pub async fn create_login_link(&self, caller: &Caller, new: NewLoginLink) -> Result<Link> {
        let NewLoginLink { job_id: job, reviewer, project } = new;
        if let Some(job) = &job {
            self.job(caller, job).await?;
        }
        let token = match (reviewer, project) {
            (Some(name), project) => self.reviewer_named(caller, name, project).await?,
            (None, None) => caller.token_id.clone(),
            (None, Some(_)) => {
                return Err(Error::new(
                    Code::InvalidRequest,
                    "`project` limits a named reviewer",
                    "Give `reviewer` too.",
                ));
            }
        };
        let (code, row) = new_login(&token, LoginKind::Link { job }, self.settings.login_link_seconds);
        let event = audit::event(Some(caller), Operation::CreateLoginLink, format!("for token {token}"));
        self.store.commit([row.insert(), event.into()]).await?;
        Ok(Link { url: self.origins.login_url(&code), expires_at: row.expires_at })
    }

    /// Nobody is told a new reviewer's secret: the token only gives their logins a name, and a way to be revoked.
    async fn reviewer_named(
        &self,
        caller: &Caller,
        name: String,
        project: Option<ProjectName>,
    ) -> Result<TokenId> {
        caller.may(Operation::CreateToken)?;
        let wanted = (Role::Reviewer, name.trim(), &project);
        match self
            .tokens
            .find(|token| (token.role, &*token.name, &token.project) == wanted && is_current(token))
        {
            Some(known) => Ok(known.id),
            None => {
                let new = NewToken {
                    role: Role::Reviewer,
                    project,
                    name: Some(name),
                    job_id: None,
                    expires_at: None,
                };
                Ok(self.create_token(caller, new).await?.details.id)
            }
        }
    }

    async fn login(&self, secret: &str) -> Result<Option<(LoginKind, Caller)>> {
        let row = self.store.login(&Digest::of(secret), now()).await?;
        Ok(row.and_then(|row| Some((row.kind, self.tokens.caller(&row.token)?))))
    }
}

impl Sessions for Coordinator {
    async fn token_caller(&self, token: &str) -> Result<Option<Caller>> {
        Ok(self.tokens.authenticate(token))
    }

    async fn redeem(&self, code: &str) -> Result<Option<Login>> {
        let used = Digest::of(code);
        let _once = self.login_locks.exclusive(used.clone()).await;
        let Some((LoginKind::Link { job }, caller)) = self.login(code).await? else { return Ok(None) };
        let (secret, session) =
            new_login(&caller.token_id, LoginKind::Session, self.settings.session_seconds);
        let event = audit::event(Some(&caller), "login", "");
        self.store.commit([LoginRow::delete(&used, now()), session.insert(), event.into()]).await?;
        Ok(Some(Login { secret, life: seconds(self.settings.session_seconds), job }))
    }

    async fn session_caller(&self, secret: &str) -> Result<Option<Caller>> {
        let login = self.login(secret).await?;
        Ok(login.filter(|(kind, _)| matches!(kind, LoginKind::Session)).map(|(_, caller)| caller))
    }

    async fn end_session(&self, secret: &str) -> Result<()> {
        self.store.commit([LoginRow::delete(&Digest::of(secret), now())]).await
    }
}

fn new_login(token: &TokenId, kind: LoginKind, life: NonZeroU32) -> (String, LoginRow) {
    let secret = unguessable();
    let row =
        LoginRow { hash: Digest::of(&secret), token: token.clone(), kind, expires_at: now() + seconds(life) };
    (secret, row)
}

fn seconds(count: NonZeroU32) -> Duration {
    Duration::from_secs(count.get().into())
}
