//! Callers who have a login and no token.

use reqwest::{
    header::{HeaderMap, HeaderName},
    redirect::Policy,
};
use serde_json::json;

use crate::{Api, Daemon, Project, Reply, http, text};

impl Daemon {
    /// Opens a login link, and then calls as the pages do: with the cookie, the origin and the CSRF token.
    #[track_caller]
    pub fn log_in(&self, link: &str) -> Api {
        let browser = http().redirect(Policy::none()).build().unwrap();
        let entered = Reply::to(browser.get(link));
        assert_eq!(entered.status, 303, "{}", entered.text());
        self.with_cookie(entered.header("set-cookie").split(';').next().unwrap())
    }

    #[track_caller]
    pub fn with_cookie(&self, cookie: &str) -> Api {
        let csrf = Reply::to(self.admin.http.get(format!("{}/csrf", self.url)).header("cookie", cookie)).ok();
        let headers = [("cookie", cookie), ("origin", &self.url), ("x-csrf-token", &text(&csrf["token"]))]
            .map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap()));
        let http = http().default_headers(HeaderMap::from_iter(headers)).redirect(Policy::none());
        Api { token: String::new(), http: http.build().unwrap(), ..self.admin.clone() }
    }

    /// The project as its owner has it, who is both its author and its reviewer.
    #[track_caller]
    pub fn owned(&self, project: &Project, end_user: &str) -> Project {
        let link = self.admin.post("/login-links", json!({"endUser": end_user, "project": project.name}));
        let owner = self.log_in(&text(&link.ok()["url"]));
        Project {
            name: project.name.clone(),
            json: project.json.clone(),
            author: owner.clone(),
            reviewer: owner,
        }
    }
}
