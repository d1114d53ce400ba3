//! The one sandbox.
