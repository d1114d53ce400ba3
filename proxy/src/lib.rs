//! The two front doors: the admin origin, which knows who is calling, and the preview gateway, which serves
//! untrusted pages on origins of their own. Neither knows git or the database.

mod admin;
mod cookie;
mod gateway;
mod media_type;
mod origins;
mod refusal;
mod server;
mod standby;
mod traffic;

pub use self::{
    admin::{LoggedIn, Login, Provider, REQUEST_LOG, Readiness, Sessions, health_routes, serve_admin},
    gateway::{
        Backend, Connection, Content, PreviewLinks, PreviewLog, Previews, Server, Site, serve_previews,
    },
    origins::Origins,
    refusal::{problem, text_problem},
    standby::serve_standby,
    traffic::{CurrentRequest, Traffic},
};
