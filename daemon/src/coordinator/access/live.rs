//! Every request checks a token, so the live ones are kept in memory, by hash.

use std::{collections::HashMap, sync::RwLock};

use anteroom_schema::{Digest, ProjectName, TokenId, access::Caller, api::Token};

use crate::{
    coordinator::{
        Coordinator,
        locks::{Exclusive, Locks},
        now,
    },
    store::TokenRow,
};

#[derive(Default)]
pub(in crate::coordinator) struct Tokens {
    live: RwLock<Live>,
    /// Held from reading a token or an owner to replacing it. It is taken after a project's lock.
    pub changing: tokio::sync::Mutex<()>,
    large_bodies: Locks<TokenId>,
}

#[derive(Default)]
struct Live {
    ids: HashMap<Digest, TokenId>,
    rows: HashMap<TokenId, TokenRow>,
}

impl Coordinator {
    /// A token has one large body at a time in memory or in the queue for it. It is taken before any other lock.
    pub async fn turn_for_large_body(&self, caller: &Caller) -> Exclusive {
        self.tokens.large_bodies.exclusive(caller.token_id.clone()).await
    }
}

impl Tokens {
    pub fn new(rows: Vec<TokenRow>) -> Self {
        let tokens = Self::default();
        rows.into_iter().for_each(|row| tokens.insert(row));
        tokens
    }

    pub fn authenticate(&self, secret: &str) -> Option<Caller> {
        let id = self.live.read().unwrap().ids.get(&Digest::of(secret)).cloned()?;
        self.caller(&id)
    }

    pub fn caller(&self, id: &TokenId) -> Option<Caller> {
        let live = self.live.read().unwrap();
        live.rows.get(id).map(|row| &row.token).filter(|token| is_current(token)).map(Token::caller)
    }

    pub fn is_live(&self, id: &TokenId) -> bool {
        self.live.read().unwrap().rows.get(id).is_some_and(|row| is_current(&row.token))
    }

    /// It may have expired.
    pub fn find(&self, wanted: impl Fn(&Token) -> bool) -> Option<Token> {
        self.live.read().unwrap().rows.values().map(|row| &row.token).find(|token| wanted(token)).cloned()
    }

    pub fn of_identity(&self, identity: &str) -> Option<Token> {
        self.find(|token| token.identity.as_deref() == Some(identity))
    }

    /// Those that are limited to `project`, alone or among others, as they will be without it.
    pub fn without_project(&self, project: &ProjectName) -> Vec<TokenRow> {
        let narrowed = |row: &TokenRow| {
            let token = Token { reach: row.token.reach.without(project)?, ..row.token.clone() };
            Some(TokenRow { hash: row.hash.clone(), token })
        };
        self.live.read().unwrap().rows.values().filter_map(narrowed).collect()
    }

    /// Takes the place of any with the same id. One that opens no project ends.
    pub fn insert(&self, row: TokenRow) {
        let Live { ids, rows } = &mut *self.live.write().unwrap();
        rows.remove(&row.token.id).inspect(|old| drop(ids.remove(&old.hash)));
        if !row.token.reach.is_empty() {
            ids.insert(row.hash.clone(), row.token.id.clone());
            rows.insert(row.token.id.clone(), row);
        }
    }

    pub fn remove(&self, id: &TokenId) {
        let Live { ids, rows } = &mut *self.live.write().unwrap();
        rows.remove(id).inspect(|old| drop(ids.remove(&old.hash)));
    }
}

pub(in crate::coordinator) fn is_current(token: &Token) -> bool {
    token.expires_at.is_none_or(|end| now() < end)
}
