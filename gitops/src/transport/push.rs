//! One push, from its request to its answer: `read`, `receive`, `judge`, `answer`.

use std::{
    fs::File,
    io::{BufReader, Read, Seek, SeekFrom},
    sync::OnceLock,
};

use anteroom_hooks::protocol::{Refusal, Update, as_text, explain};
use anteroom_schema::{Code, Context, Error, ObjectId, Result, limits::Limits};

use super::{
    Destination, Inbox, Judged, Source, pack,
    packet::{self, FLUSH, MESSAGES, REPORT, in_band, packet},
    receiver::Receiver,
};

/// What may come before the pack: the refs, a shallow clone's boundary, and the options.
const PREAMBLE_BYTES: u64 = 4 << 20;

pub struct Push {
    pub updates: Vec<Update>,
    pub options: Vec<String>,
    has_side_bands: bool,
    request: File,
    pack_start: u64,
    /// Set once git has unpacked the push and its hook waits.
    receiver: OnceLock<Receiver>,
}

impl Push {
    /// A request that is cut off at this size is sure to be refused for its pack.
    pub fn request_bytes(limits: &Limits) -> u64 {
        limits.pack_bytes.saturating_add(PREAMBLE_BYTES + 1)
    }

    /// `None` for the empty request with which git tries its credentials before a large push.
    pub fn read(request: File) -> Result<Option<Self>> {
        let unreadable =
            || Error::new(Code::MalformedRequest, "the request is not a git push", "Use `git push`.");
        let mut preamble = BufReader::new(&request).take(PREAMBLE_BYTES);
        let mut lines = || -> Result<Vec<String>> {
            let packets = packet::read_list(&mut preamble).ok_or_else(unreadable)?;
            Ok(packets
                .iter()
                .map(|line| String::from_utf8_lossy(line).trim_end_matches('\n').into())
                .collect())
        };
        let (mut updates, mut abilities) = (Vec::new(), Vec::new());
        let commands = lines()?;
        for line in commands.iter().filter(|line| !line.starts_with("shallow ")) {
            let (update, listed) = line.split_once('\0').unwrap_or((line, ""));
            updates.push(Update::parse(update).ok_or_else(unreadable)?);
            abilities.extend(listed.split_whitespace());
        }
        if updates.is_empty() {
            return Ok(None);
        }
        // With no report, a client would take a refusal for a success.
        if !abilities.iter().any(|ability| ability.starts_with("report-status")) {
            return Err(unreadable());
        }
        let options = if abilities.contains(&"push-options") { lines()? } else { Vec::new() };
        let (has_side_bands, pack_start) =
            (abilities.contains(&"side-band-64k"), PREAMBLE_BYTES - preamble.limit());
        Ok(Some(Self { updates, options, has_side_bands, request, pack_start, receiver: OnceLock::new() }))
    }

    /// Has git unpack it, in a throwaway repository that borrows from `source`. Returns when the hook has called.
    pub fn receive(&self, inbox: &Inbox, source: &Source, limits: &Limits) -> Result<()> {
        let mut request = self.request.try_clone().context("read the push")?;
        let end = request.seek(SeekFrom::End(0)).context("read the push")?;
        request.seek(SeekFrom::Start(self.pack_start)).context("read the push")?;
        pack::check(BufReader::new(&request), end - self.pack_start, source.mirror.target().hash(), limits)?;
        request.rewind().context("read the push")?;
        let receiver = Receiver::start(inbox, source, request, &self.updates)?;
        self.receiver.set(receiver).map_err(|_| Error::internal("a push was received twice"))
    }

    /// Gates every commit that `tip` brings. It stores nothing.
    pub fn judge(&self, tip: &ObjectId, destination: &Destination<'_>) -> Result<Judged> {
        let receiver = self.receiver.get().ok_or_else(|| Error::internal("a push was judged unreceived"))?;
        let mirror = destination.mirror;
        destination.judge(receiver.view(&mirror.objects_folder(), mirror.target().hash())?, tip)
    }

    /// The response. `outcome` is the text for the pusher if the push was accepted.
    pub fn answer(&self, outcome: Result<String>) -> Result<Vec<u8>> {
        match (self.receiver.get(), outcome) {
            // The push is stored. Git would only go on to fill a repository that is about to go.
            (Some(_), Ok(text)) => Ok(self.report(&text, |reference| format!("ok {reference}\n"))),
            (Some(receiver), Err(error)) => receiver.refuse(&Refusal { text: explain(&error) }),
            (None, Err(error)) => Ok(self.refusal(&error)),
            (None, Ok(_)) => Err(Error::internal("a push was accepted unreceived")),
        }
    }

    /// What git would have answered had a hook refused. Of an HTTP error, it shows only the number.
    fn refusal(&self, error: &Error) -> Vec<u8> {
        let reason = if self.has_side_bands {
            error.code.to_string().replace('_', " ")
        } else {
            as_text(&error.detail)
        };
        self.report(&explain(error), |reference| format!("ng {reference:.4096} {reason}\n"))
    }

    fn report(&self, text: &str, status: impl Fn(&str) -> String) -> Vec<u8> {
        let refs = self.updates.iter().map(|update| packet(status(&update.reference)));
        let report = [packet("unpack ok\n"), refs.flatten().collect(), FLUSH.into()].concat();
        match self.has_side_bands {
            true => [in_band(MESSAGES, text.as_bytes()), in_band(REPORT, &report), FLUSH.into()].concat(),
            false => report,
        }
    }
}
