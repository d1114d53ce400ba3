//! Which server gets a place next: within the daemon's `live_servers`, and within its owner's quota.

use std::{collections::HashMap, sync::Arc};

use anteroom_schema::ProjectName;

use super::{
    Key, Servers,
    lending::TENURE,
    server::{Server, State},
};

type Known = HashMap<Key, Arc<Server>>;

/// A server that is to start, and the one of the same owner's that was stopped for it.
pub(super) struct Place {
    pub server: Arc<Server>,
    pub displaced: Option<Arc<Server>>,
}

impl Servers {
    pub fn live_in(&self, project: &ProjectName) -> u64 {
        live(&self.known.lock().unwrap(), Some(project)).count() as u64
    }

    /// Stops the project's least recently used servers, but for `most`.
    pub fn keep_only(&self, project: &ProjectName, most: u64) {
        let known = self.known.lock().unwrap();
        let mut servers = Vec::from_iter(live(&known, Some(project)));
        servers.sort_by_key(|server| server.used.at());
        servers.iter().rev().skip(most as usize).for_each(|server| server.stop());
        self.wake.notify_waiters();
    }

    /// The server that has waited longest, if there is room for it or the least recently used can make some. One
    /// that waits for its owner's quota holds up nobody else's.
    pub(super) fn take(&self, most: usize, quota: impl Fn(&ProjectName) -> Option<u64>) -> Option<Place> {
        let mut known = self.known.lock().unwrap();
        known.retain(|_, server| !server.is_forgotten());
        let mut queued =
            Vec::from_iter(known.values().filter(|it| matches!(*it.state.borrow(), State::Queued)));
        queued.sort_by_key(|server| server.wanted_at);
        queued.into_iter().find_map(|next| {
            let own = Some(&next.project);
            let mut displaced = None;
            match quota(&next.project) {
                // It is refused as soon as it is taken, and needs no place for that.
                Some(0) => (),
                Some(quota) if live(&known, own).count() as u64 >= quota => {
                    displaced = Some(make_room(&known, own)?)
                }
                _ if live(&known, None).count() >= most => drop(make_room(&known, None)?),
                _ => (),
            }
            next.advance(State::Starting);
            Some(Place { server: Arc::clone(next), displaced })
        })
    }
}

/// A project's, or everyone's.
fn live<'a>(known: &'a Known, project: Option<&ProjectName>) -> impl Iterator<Item = &'a Arc<Server>> {
    known.values().filter(move |server| {
        project.is_none_or(|project| server.project == *project)
            && matches!(*server.state.borrow(), State::Starting | State::Listening { .. })
    })
}

fn make_room(known: &Known, project: Option<&ProjectName>) -> Option<Arc<Server>> {
    let settled = live(known, project).filter(
        |it| matches!(*it.state.borrow(), State::Listening { since, .. } if since.elapsed() >= TENURE),
    );
    settled.min_by_key(|server| server.used.at()).cloned().inspect(|server| server.stop())
}
