//! Git's own protocol. Fetches are served from a mirror or a job. A push goes to a throwaway repository, and
//! only what the gate admits is copied out of it.

mod copy;
mod history;
mod inbox;
mod judge;
mod pack;
mod packet;
mod push;
mod receiver;
mod shape;
mod source;

pub use history::Lineage;
pub use inbox::Inbox;
pub use judge::{Destination, Judged, Pushed};
pub use push::Push;
pub use source::{Service, Source, Version};
