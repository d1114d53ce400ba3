//! Tells when a target's branch may have moved. It is a hint: whoever acts on the tip reads it again.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use anteroom_schema::{Context, Result};
use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::Target;

/// One for all targets, as a user may have only 128 inotify instances for all their programs. Its lock is
/// taken first. Its thread takes only that of the listeners, which is never held while waiting for it.
static WATCHER: Mutex<Option<RecommendedWatcher>> = Mutex::new(None);
static LISTENERS: Mutex<Vec<Arc<Listener>>> = Mutex::new(Vec::new());

/// Ends when it is dropped.
pub struct Watch(Arc<Listener>);

struct Listener {
    folders: Vec<(PathBuf, RecursiveMode)>,
    /// Where git may keep the branch.
    files: [PathBuf; 3],
    changed: Box<dyn Fn() + Send + Sync>,
}

impl Target {
    /// `changed` runs on the thread that serves all watches, so it should only pass the news on.
    pub fn watch(&self, changed: impl Fn() + Send + Sync + 'static) -> Result<Watch> {
        let inside = |name: &str| self.common().join(name);
        let folders = match inside("reftable") {
            tables if tables.is_dir() => vec![(tables, RecursiveMode::NonRecursive)],
            _ => vec![
                (self.common().into(), RecursiveMode::NonRecursive),
                (inside("refs/heads"), RecursiveMode::Recursive),
            ],
        };
        let files = [&self.reference(), "packed-refs", "reftable/tables.list"].map(inside);
        let watch = Watch(Arc::new(Listener { folders, files, changed: Box::new(changed) }));
        watch.start().context("watch the target's branch")?;
        Ok(watch)
    }
}

impl Watch {
    fn start(&self) -> notify::Result<()> {
        let mut watcher = WATCHER.lock().expect("nothing panics while holding it");
        // Reads must cause no event: every look at the tip is one.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = match &mut *watcher {
            Some(watcher) => watcher,
            none => none.insert(RecommendedWatcher::new(tell_listeners, config)?),
        };
        LISTENERS.lock().expect("no listener panics").push(self.0.clone());
        self.0.folders.iter().try_for_each(|(folder, mode)| watcher.watch(folder, *mode))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut watcher = WATCHER.lock().expect("nothing panics while holding it");
        let mut listeners = LISTENERS.lock().expect("no listener panics");
        listeners.retain(|listener| !Arc::ptr_eq(listener, &self.0));
        let is_shared = listeners.iter().any(|listener| listener.folders == self.0.folders);
        drop(listeners);
        if let Some(watcher) = watcher.as_mut().filter(|_| !is_shared) {
            // This fails only for a folder that is gone, and its watch with it.
            self.0.folders.iter().for_each(|(folder, _)| drop(watcher.unwatch(folder)));
        }
    }
}

fn tell_listeners(event: notify::Result<Event>) {
    let event = event.ok().filter(|event| !event.need_rescan());
    for listener in LISTENERS.lock().expect("no listener panics").iter() {
        // A folder counts too: the branch's file may be in a new one before that is watched.
        let concerns = |path: &Path| listener.files.iter().any(|file| file.starts_with(path));
        if event.as_ref().is_none_or(|event| event.paths.iter().any(|path| concerns(path))) {
            (listener.changed)();
        }
    }
}
