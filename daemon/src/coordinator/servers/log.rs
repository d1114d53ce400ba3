//! A job's preview log: what its servers print, and what the gateway notices. Only its end is kept, in memory.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime},
};

use anteroom_schema::{
    JobId, MirrorId, Result,
    access::Caller,
    api::{BuildLog, Paging},
};
use quick_cache::sync::Cache;

use crate::coordinator::{Coordinator, watch::Change};

const LOG_BYTES: usize = 256 << 10;
const LOGS: usize = 256;
/// A log that nobody reads is announced no more often than this.
const REMINDER: Duration = Duration::from_secs(1);

/// A job has a log for each mirror that it has rested on, so a retired mirror's output never reaches its author.
pub(super) struct PreviewLogs(Cache<(JobId, MirrorId), Arc<Mutex<PreviewLog>>>);

struct PreviewLog {
    text: String,
    /// The cursor after `text`.
    end: u64,
    /// When it was announced, unless it has been read since.
    unread: Option<Instant>,
}

impl Coordinator {
    /// Adds untrusted text, about a snapshot that rests on `mirror`.
    pub(in crate::coordinator) fn preview_note(&self, job: &JobId, mirror: &MirrorId, mut text: String) {
        text.retain(|character| !character.is_control() || matches!(character, '\n' | '\t'));
        if !text.ends_with('\n') {
            text.push('\n');
        }
        let log = self.servers.logs.of(job, mirror);
        let mut log = log.lock().unwrap();
        log.text += &text;
        log.end += text.len() as u64;
        keep_end(&mut log.text, LOG_BYTES);
        if log.unread.is_none_or(|since| since.elapsed() > REMINDER) {
            log.unread = Some(Instant::now());
            self.announce(Change::PreviewLog(job.clone()));
        }
    }

    /// What is kept of the log after `cursor`, without waiting for more.
    pub async fn get_preview_log(
        &self,
        caller: &Caller,
        job: &JobId,
        cursor: Option<&str>,
    ) -> Result<BuildLog> {
        let after: u64 = cursor.map_or(Ok(0), str::parse).map_err(|_| Paging::bad_cursor())?;
        let job = self.current_job(caller, job).await?;
        let (mirror, complete) = (&job.head()?.mirror, job.stage.is_final());
        let visible = self.sees_mirror(caller, &job.project, mirror).await?;
        let Some(log) = self.servers.logs.0.get(&(job.id.clone(), mirror.clone())).filter(|_| visible) else {
            return Ok(BuildLog { text: String::new(), cursor: after.to_string(), complete });
        };
        let mut log = log.lock().unwrap();
        log.unread = None;
        let start = log.text.len().saturating_sub(log.end.saturating_sub(after) as usize);
        let text = log.text[log.text.ceil_char_boundary(start)..].into();
        Ok(BuildLog { text, cursor: log.end.to_string(), complete })
    }
}

impl PreviewLogs {
    fn of(&self, job: &JobId, mirror: &MirrorId) -> Arc<Mutex<PreviewLog>> {
        // Cursors start from the clock, so one from an earlier log comes before all of this one.
        let end = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        let new = || Ok::<_, !>(Arc::new(PreviewLog { text: String::new(), end, unread: None }.into()));
        let Ok(log) = self.0.get_or_insert_with(&(job.clone(), mirror.clone()), new);
        log
    }
}

impl Default for PreviewLogs {
    fn default() -> Self {
        Self(Cache::new(LOGS))
    }
}

pub(super) fn keep_end(text: &mut String, bytes: usize) {
    text.drain(..text.ceil_char_boundary(text.len().saturating_sub(bytes)));
    text.shrink_to(2 * bytes);
}
