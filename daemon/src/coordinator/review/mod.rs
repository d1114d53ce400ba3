//! What a reviewer does: comments, grants, approval, and the landing that follows it.

pub(super) mod approvals;
pub(super) mod comments;
pub(super) mod grants;
pub(super) mod landing;
