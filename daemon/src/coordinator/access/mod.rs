//! Who is calling, what they may do, and the record of what they did.

pub(super) mod audit;
mod identities;
pub(super) mod live;
pub(super) mod logins;
pub(super) mod tokens;
