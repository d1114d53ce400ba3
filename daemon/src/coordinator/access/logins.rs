//! Login links and the sessions that they are traded for: the admin origin's view of the coordinator.

use std::{num::NonZeroU32, time::Duration};

use anteroom_proxy::{LoggedIn, Login, Sessions};
use anteroom_schema::{
    Code, Digest, Error, JobId, Result, TokenId,
    access::{Caller, Operation, Role},
    api::{AuditEvent, Link, NewLoginLink, NewToken, Token},
    oidc::Person,
    reach::Reach,
};

use crate::{
    coordinator::{
        Coordinator,
        access::{audit, live::is_current},
        now, unguessable,
    },
    store::{LoginKind, LoginRow, Statement},
};

impl Coordinator {
    pub async fn create_login_link(&self, caller: &Caller, new: NewLoginLink) -> Result<Link> {
        let NewLoginLink { job_id: job, reviewer, end_user, name, embed_in, project, projects } = new;
        let reach = Reach::given(project, projects);
        let invalid = |detail: &str, hint: &str| Err(Error::new(Code::InvalidRequest, detail, hint));
        if let Some(job) = &job
            && !reach.opens(&self.job(caller, job).await?.project)
        {
            return invalid("the job is in a project that this login would not open", "Check `jobId`.");
        }
        if end_user.is_none() && (name.is_some() || embed_in.is_some()) {
            return invalid(
                "`name` and `embedIn` are for an end user alone",
                "Give `endUser`, or leave them out.",
            );
        }
        let embedder = embed_in.map(|origin| self.origins.embedder(&origin)).transpose()?;
        let token = match (reviewer, end_user, reach.sole()) {
            (Some(_), Some(_), _) => {
                return invalid("a link is for a reviewer or an end user", "Give only one.");
            }
            (Some(name), None, _) => self.reviewer_named(caller, name, &reach).await?,
            (None, Some(id), Some(project)) => self.owner_token(caller, id, name, project.clone()).await?,
            (None, Some(_), None) => return invalid("an end user owns one project", "Name it in `project`."),
            (None, None, _) if reach.names().is_some() => {
                return invalid(
                    "`project` is for a named reviewer or an end user",
                    "Give `reviewer` or `endUser`.",
                );
            }
            (None, None, _) => caller.token_id.clone(),
        };
        let life = seconds(self.settings.login_link_seconds);
        let (code, row) = new_login(&token, LoginKind::Link { job }, embedder, life);
        let event = audit::event(Some(caller), Operation::CreateLoginLink, format!("for token {token}"));
        self.store
            .commit([row.insert(), AuditEvent { project: reach.sole().cloned(), ..event }.into()])
            .await?;
        Ok(Link { url: self.origins.login_url(&code), expires_at: row.expires_at })
    }

    /// Nobody is told a new reviewer's secret: the token only gives their logins a name, and a way to be revoked.
    async fn reviewer_named(&self, caller: &Caller, name: String, reach: &Reach) -> Result<TokenId> {
        caller.may(Operation::CreateToken)?;
        let wanted = (Role::Reviewer, name.trim(), reach, &None);
        let is_theirs =
            |it: &Token| (it.role, &*it.name, &it.reach, &it.identity) == wanted && is_current(it);
        if let Some(known) = self.tokens.find(is_theirs) {
            return Ok(known.id);
        }
        let new = NewToken {
            role: Role::Reviewer,
            project: None,
            projects: reach.names().map(Vec::from),
            name: Some(name),
            job_id: None,
            expires_at: None,
        };
        Ok(self.create_token(caller, new).await?.details.id)
    }

    /// A login for a frame ends when its origin leaves `embed_origins`.
    async fn login(&self, secret: &str) -> Result<Option<(LoginKind, LoggedIn)>> {
        let row = self.store.login(&Digest::of(secret), now()).await?;
        let row =
            row.filter(|row| row.embedder.iter().all(|origin| self.origins.embedders().contains(origin)));
        Ok(row.and_then(|LoginRow { kind, token, embedder, .. }| {
            Some((kind, LoggedIn { caller: self.tokens.caller(&token)?, embedder }))
        }))
    }

    async fn start_session(
        &self,
        LoggedIn { caller, embedder }: LoggedIn,
        life: Duration,
        job: Option<JobId>,
        sweep: Statement,
    ) -> Result<Login> {
        let (secret, session) = new_login(&caller.token_id, LoginKind::Session, embedder.clone(), life);
        let event = audit::event(Some(&caller), "login", format!("as {}", caller.role));
        let event = AuditEvent { project: caller.reach.sole().cloned(), ..event };
        self.store.commit([sweep, session.insert(), event.into()]).await?;
        Ok(Login { secret, life, job, edits: caller.role == Role::Owner, embedder })
    }
}

impl Sessions for Coordinator {
    async fn token_caller(&self, token: &str) -> Result<Option<Caller>> {
        Ok(self.tokens.authenticate(token))
    }

    async fn redeem(&self, code: &str, framed: bool) -> Result<Option<Login>> {
        let used = Digest::of(code);
        let _once = self.login_locks.exclusive(used.clone()).await;
        let Some((LoginKind::Link { job }, who)) = self.login(code).await? else { return Ok(None) };
        if framed && who.embedder.is_none() {
            let hint = "Open it in a tab, or make an end user's link with `embedIn`.";
            return Err(Error::new(Code::Forbidden, "this login link was not made for a frame", hint));
        }
        let life = seconds(self.settings.session_seconds);
        self.start_session(who, life, job, LoginRow::delete(&used, now())).await.map(Some)
    }

    async fn sign_in(&self, person: Person, life: Duration) -> Result<Login> {
        let who = LoggedIn { caller: self.admit_person(person).await?, embedder: None };
        self.start_session(who, life, None, LoginRow::sweep(now())).await
    }

    async fn session(&self, secret: &str) -> Result<Option<LoggedIn>> {
        let login = self.login(secret).await?;
        Ok(login.filter(|(kind, _)| matches!(kind, LoginKind::Session)).map(|(_, who)| who))
    }

    async fn end_session(&self, secret: &str) -> Result<()> {
        self.store.commit([LoginRow::delete(&Digest::of(secret), now())]).await
    }
}

fn new_login(
    token: &TokenId,
    kind: LoginKind,
    embedder: Option<String>,
    life: Duration,
) -> (String, LoginRow) {
    let secret = unguessable();
    let row = LoginRow {
        hash: Digest::of(&secret),
        token: token.clone(),
        kind,
        embedder,
        expires_at: now() + life,
    };
    (secret, row)
}

fn seconds(count: NonZeroU32) -> Duration {
    Duration::from_secs(count.get().into())
}
