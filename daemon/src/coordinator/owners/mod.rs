//! Owners: a platform's end users. Each owns one project and a project has one owner, so whatever happens in that
//! project counts against that owner's quotas.

mod disk;
mod quotas;

use std::{
    collections::HashMap,
    sync::{Arc, RwLock},
};

use anteroom_schema::{
    Code, Error, OwnerId, ProjectName, Result, TokenId,
    access::{Caller, Operation, Role},
    api::{AuditEvent, Owner, Page, Paging, Quotas},
    reach::Reach,
};

use self::{disk::Disk, quotas::Tally};
use super::{
    Coordinator,
    access::{audit, tokens::token_name},
    not_found, now,
};
use crate::store::Statement;

/// By project and in memory, so that a project with no quota pays one lookup and no query.
pub(super) struct Owners(RwLock<HashMap<ProjectName, Account>>);

#[derive(Clone)]
struct Account {
    owner: Arc<Owner>,
    tally: Arc<Tally>,
    disk: Arc<Disk>,
}

impl Coordinator {
    /// The token of an end user's logins. The first link makes them the project's owner.
    pub(super) async fn owner_token(
        &self,
        caller: &Caller,
        id: OwnerId,
        name: Option<String>,
        project: ProjectName,
    ) -> Result<TokenId> {
        caller.may(Operation::CreateToken)?;
        let _keeps_project = (self.project_locks.shared(project.clone()).await, self.rules(&project).await?);
        let _turn = self.tokens.changing.lock().await;
        let known = self.store.owner(&id).await?;
        if let Some(taken) = known.clone().or_else(|| self.owners.of(&project).map(|it| (*it.owner).clone()))
            && (&taken.id, &taken.project) != (&id, &project)
        {
            let detail = format!("{} owns the project {} already", taken.id, taken.project);
            let hint = "An end user owns one project, and a project has one owner. \
                        Use another of each, or end that with `anteroom owner remove`.";
            return Err(Error::new(Code::AlreadyExists, detail, hint));
        }

        let name = name.or(known.as_ref().map(|known| known.name.clone()));
        let name = token_name(&name.unwrap_or_else(|| id.to_string()))?;
        let (quotas, created_at) =
            known.as_ref().map_or((Quotas::default(), now()), |it| (it.quotas, it.created_at));
        let owner = Owner { id, name: name.clone(), project: project.clone(), quotas, created_at };
        let mut writes = vec![Statement::save_owner(&owner)];
        writes.extend(known.is_none().then(|| event(caller, "add_owner", &owner, &name)));
        let identity = identity(&owner.id);
        let login = self.keep_identity(&identity, name, Role::Owner, Reach::only([project]), writes).await?;
        self.owners.keep(owner);
        Ok(login.token_id)
    }

    pub async fn list_owners(&self, paging: &Paging) -> Result<Page<Owner>> {
        self.store.owners(paging).await
    }

    pub async fn get_owner(&self, id: &OwnerId) -> Result<Owner> {
        self.store.owner(id).await?.ok_or_else(|| not_found("owner", id))
    }

    pub async fn set_quotas(&self, caller: &Caller, id: &OwnerId, quotas: Quotas) -> Result<Owner> {
        let _turn = self.tokens.changing.lock().await;
        let owner = Owner { quotas, ..self.get_owner(id).await? };
        let event = event(caller, Operation::SetQuotas, &owner, &serde_json::json!(quotas).to_string());
        self.store.commit([Statement::save_owner(&owner), event]).await?;
        self.owners.keep(owner.clone());
        self.keep_to_server_quota(&owner.project);
        Ok(owner)
    }

    /// Their logins end. The project stays, with its jobs and releases.
    pub async fn remove_owner(&self, caller: &Caller, id: &OwnerId) -> Result<()> {
        let _turn = self.tokens.changing.lock().await;
        let owner = self.get_owner(id).await?;
        let writes =
            vec![Statement::delete_owner(id), event(caller, Operation::RemoveOwner, &owner, &owner.name)];
        self.end_identity(&identity(id), writes).await?;
        self.owners.forget(&owner.project);
        Ok(())
    }
}

impl Owners {
    pub fn new(all: Vec<Owner>) -> Self {
        let owners = Self(RwLock::default());
        all.into_iter().for_each(|owner| owners.keep(owner));
        owners
    }

    pub fn forget(&self, project: &ProjectName) {
        self.0.write().unwrap().remove(project);
    }

    fn of(&self, project: &ProjectName) -> Option<Account> {
        self.0.read().unwrap().get(project).cloned()
    }

    fn keep(&self, owner: Owner) {
        let mut accounts = self.0.write().unwrap();
        let tally = accounts.remove(&owner.project).map(|account| account.tally).unwrap_or_default();
        // Growth is not followed while there is no quota, so the disk is measured afresh.
        accounts
            .insert(owner.project.clone(), Account { owner: Arc::new(owner), tally, disk: Arc::default() });
    }
}

/// A person's identity begins with a URL, so the two kinds cannot meet.
fn identity(id: &OwnerId) -> String {
    format!("owner {id}")
}

fn event(caller: &Caller, action: impl ToString, owner: &Owner, detail: &str) -> Statement {
    let event = audit::event(Some(caller), action, format!("{}: {detail}", owner.id));
    AuditEvent { project: Some(owner.project.clone()), ..event }.into()
}
