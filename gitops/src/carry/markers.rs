//! Writes and reads the conflict markers that a carry leaves. They are git's, so editors know them.

use bstr::{ByteSlice, ByteVec};

pub(super) const JOB: &str = "job";
pub(super) const TARGET: &str = "target";
pub(super) const BOM: &[u8] = "\u{feff}".as_bytes();

/// Where a line stands among the markers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Outside,
    Opening,
    Job,
    Divider,
    Target,
    Closing,
}

/// A conflict between the job's side and the target's. Each marker says what that side did.
pub(super) fn block(sides: &[Vec<u8>; 2], [job_did, target_did]: [&str; 2]) -> Vec<u8> {
    let end = if sides.iter().any(|side| side.contains_str("\r\n")) { "\r\n" } else { "\n" };
    let mut block = Vec::from(if sides.iter().any(|side| side.starts_with(BOM)) { BOM } else { b"" });
    block.push_str(format!("<<<<<<< {JOB}: {job_did}{end}"));
    for (side, marker) in sides.iter().zip(["=======".into(), format!(">>>>>>> {TARGET}: {target_did}")]) {
        block.push_str(side.trim_prefix(BOM));
        if !block.ends_with(b"\n") {
            block.push_str(end);
        }
        block.push_str(marker + end);
    }
    block
}

/// Each line with its ending. Only a whole conflict with our labels counts as one: the rest is the user's text.
pub(super) fn lines(content: &[u8]) -> Vec<(Place, &[u8])> {
    let mut lines = Vec::from_iter(content.lines_with_terminator().map(|line| (Place::Outside, line)));
    let (mut opening, mut divider) = (None, None);
    for at in 0..lines.len() {
        let line = lines[at].1;
        if is_marker(line.trim_prefix(BOM), "<<<<<<< ", JOB) {
            (opening, divider) = (Some(at), None);
        } else if line.trim_end() == b"=======" {
            // It may underline a heading. Taking the last one never costs the job a line.
            divider = Some(at);
        } else if let (true, Some(start), Some(middle)) =
            (is_marker(line, ">>>>>>> ", TARGET), opening, divider)
        {
            for (index, (place, _)) in (start..).zip(&mut lines[start..=at]) {
                *place = match index {
                    _ if index == start => Place::Opening,
                    _ if index < middle => Place::Job,
                    _ if index == middle => Place::Divider,
                    _ if index < at => Place::Target,
                    _ => Place::Closing,
                };
            }
            opening = None;
        }
    }
    lines
}

/// The content as if every conflict in it were settled the job's way.
pub(super) fn job_sides(content: &[u8]) -> Vec<u8> {
    let kept = lines(content).into_iter().filter(|(place, _)| matches!(place, Place::Outside | Place::Job));
    bstr::concat(kept.map(|(_, line)| line))
}

fn is_marker(line: &[u8], sign: &str, label: &str) -> bool {
    let rest = line.strip_prefix(sign.as_bytes()).and_then(|rest| rest.strip_prefix(label.as_bytes()));
    rest.is_some_and(|rest| rest.starts_with(b":") || rest.trim_end().is_empty())
}
