//! The tokens behind people who are known elsewhere: to the sign-in provider, or to a platform. Nobody is told
//! such a token's secret. It gives all of one person's logins one id, and a way to be revoked.

use anteroom_schema::{
    Code, Digest, Error, Result,
    access::{Caller, Role},
    api::{AuditEvent, Token},
    oidc::Person,
    reach::Reach,
};

use crate::{
    coordinator::{Coordinator, access::audit, now, random, unguessable},
    store::{Statement, TokenRow},
};

impl Coordinator {
    /// Someone whom no rule admits any more loses the logins that they still had.
    pub(super) async fn admit_person(&self, person: Person) -> Result<Caller> {
        let Person { identity, name, rights } = person;
        let _turn = self.tokens.changing.lock().await;
        if let Some((role, reach)) = rights {
            return self.keep_identity(&identity, name, role, reach, Vec::new()).await;
        }
        let refusal = Error::new(
            Code::Forbidden,
            format!("{name} has no role in Anteroom"),
            "Ask the operator to add you to a group that `oidc.roles` names, then sign in again.",
        );
        let event = audit::event(None, "login", format!("no rule gives a role to {identity}"));
        let event = AuditEvent { actor: name, refusal: Some(refusal.code), ..event };
        self.end_identity(&identity, vec![event.into()]).await?;
        Err(refusal)
    }

    /// Commits `also` with it. The caller holds `tokens.changing`.
    ///
    /// Streams, preview links, shares and waiting approvals last as long as their token, so one that loses any
    /// right is replaced, which ends them all.
    pub(in crate::coordinator) async fn keep_identity(
        &self,
        identity: &str,
        name: String,
        role: Role,
        reach: Reach,
        mut also: Vec<Statement>,
    ) -> Result<Caller> {
        let known = self.tokens.of_identity(identity);
        let kept = known.as_ref().filter(|known| role.includes(known.role) && reach.covers(&known.reach));
        let token = Token {
            id: kept.map_or_else(|| random().into(), |kept| kept.id.clone()),
            created_at: kept.map_or_else(now, |kept| kept.created_at),
            identity: Some(identity.into()),
            job_id: None,
            expires_at: None,
            name,
            role,
            reach,
        };
        let replaced = known.map(|known| known.id).filter(|id| *id != token.id);
        let row = TokenRow { hash: Digest::of(unguessable()), token };
        also.extend(replaced.iter().map(TokenRow::delete).chain([row.save()]));
        self.store.commit(also).await?;
        replaced.inspect(|id| self.tokens.remove(id));
        let caller = row.token.caller();
        self.tokens.insert(row);
        Ok(caller)
    }

    /// Commits `also` with it. The caller holds `tokens.changing`.
    pub(in crate::coordinator) async fn end_identity(
        &self,
        identity: &str,
        also: Vec<Statement>,
    ) -> Result<()> {
        let known = self.tokens.of_identity(identity).map(|token| token.id);
        self.store.commit(also.into_iter().chain(known.iter().map(TokenRow::delete))).await?;
        known.inspect(|id| self.tokens.remove(id));
        Ok(())
    }
}
