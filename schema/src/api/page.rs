//! Lists come a page at a time.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Code, Error};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `?cursor=` for the next page; null on the last one.
    pub next_cursor: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `nextCursor` of the page before.
    pub cursor: Option<String>,
    /// Items in a page: 100 by default, 1,000 at most.
    pub limit: Option<u16>,
}

impl Paging {
    pub fn size(&self) -> usize {
        self.limit.unwrap_or(100).clamp(1, 1000).into()
    }

    pub fn bad_cursor() -> Error {
        Error::new(
            Code::InvalidRequest,
            "the cursor is not one of this list's",
            "Pass a page's `nextCursor`.",
        )
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next_cursor: self.next_cursor }
    }
}
