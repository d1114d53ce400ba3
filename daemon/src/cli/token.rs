//! `anteroom token` and `anteroom login`.

use std::time::{Duration, SystemTime};

use anteroom_schema::{
    JobId, OwnerId, ProjectName, Result, TokenId,
    access::Role,
    api::{CreatedToken, Link, NewLoginLink, NewToken, Token},
};
use clap::{
    Args, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};

use super::{Context, output::table};

#[derive(Subcommand)]
pub enum Command {
    /// Print a new token, and nothing else
    Create {
        /// What it may do
        #[arg(long, value_parser = PossibleValuesParser::new(["author", "reviewer", "admin", "worker", "monitor"]).try_map(|role| role.parse::<Role>()))]
        role: Role,
        /// A project that it opens; repeat it for more. An author needs one
        #[arg(long, value_name = "NAME")]
        project: Option<Vec<ProjectName>>,
        /// Who holds it, for the audit trail and commit trailers
        #[arg(long)]
        name: Option<String>,
        /// Ends it after this many days
        #[arg(long, value_name = "DAYS")]
        expires_in: Option<u16>,
    },
    /// List tokens, without their secrets
    List,
    /// End a token, with its logins and preview links
    Revoke {
        /// The token's id, from `anteroom token list`
        id: TokenId,
    },
}

#[derive(Args)]
pub struct Login {
    /// Open this job's review page, or for an end user its editor
    job: Option<JobId>,
    /// Log in a reviewer of this name, in place of yourself
    #[arg(long, value_name = "NAME", group = "someone")]
    reviewer: Option<String>,
    /// Log in this end user of your platform, as the owner of a project
    #[arg(long, value_name = "ID", group = "someone", requires = "project")]
    end_user: Option<OwnerId>,
    /// The end user's project, or one that the reviewer is limited to; repeat it for more
    #[arg(long, value_name = "NAME", requires = "someone")]
    project: Option<Vec<ProjectName>>,
    /// What to call the end user
    #[arg(long, requires = "end_user")]
    name: Option<String>,
    /// The origin whose page will hold the end user's editor in a frame
    #[arg(long, value_name = "ORIGIN", requires = "end_user")]
    embed_in: Option<String>,
}

impl Command {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (client, output) = (context.client()?, context.output);
        match self {
            Self::Create { role, project, name, expires_in } => {
                let expires_at = expires_in
                    .map(|days| (SystemTime::now() + Duration::from_hours(24 * u64::from(days))).into());
                let created: CreatedToken = client
                    .post(
                        "/tokens",
                        &NewToken { role, project: None, projects: project, job_id: None, name, expires_at },
                    )
                    .await?;
                output.data(&created, |created| created.token.clone());
            }
            Self::List => output.data(&client.list::<Token>("/tokens").await?, |tokens| {
                table(tokens.iter().map(|token| {
                    let names = token
                        .reach
                        .names()
                        .map(|names| Vec::from_iter(names.iter().map(ProjectName::as_str)));
                    let project = names.map_or("-".into(), |names| names.join(","));
                    let expiry = token.expires_at.map(|end| format!("until {end}")).unwrap_or_default();
                    [token.id.to_string(), token.role.to_string(), project, token.name.clone(), expiry]
                }))
            }),
            Self::Revoke { id } => {
                client.delete(&format!("/tokens/{id}")).await?;
                output.data(&serde_json::json!({"revoked": id}), |_| String::new());
            }
        }
        Ok(())
    }
}

impl Login {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let Self { job: job_id, reviewer, end_user, project: projects, name, embed_in } = self;
        let new = NewLoginLink { job_id, reviewer, end_user, name, embed_in, project: None, projects };
        let link: Link = context.client()?.post("/login-links", &new).await?;
        context.output.data(&link, |link| link.url.clone());
        Ok(())
    }
}
