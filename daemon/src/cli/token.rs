//! `anteroom token` and `anteroom login`.

use std::time::{Duration, SystemTime};

use anteroom_schema::{
    JobId, ProjectName, Result, TokenId,
    access::Role,
    api::{CreatedToken, Link, NewLoginLink, NewToken, Token},
};
use clap::{
    Args, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};
use strum::VariantNames;

use super::{Context, output::table};

#[derive(Subcommand)]
pub enum Command {
    /// Print a new token, and nothing else
    Create {
        /// What it may do
        #[arg(long, value_parser = PossibleValuesParser::new(Role::VARIANTS).try_map(|role| role.parse::<Role>()))]
        role: Role,
        /// The one project that it opens; an author needs one
        #[arg(long, value_name = "NAME")]
        project: Option<ProjectName>,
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
    /// Open this job's review page
    job: Option<JobId>,
    /// Log in a reviewer of this name, in place of yourself
    #[arg(long, value_name = "NAME")]
    reviewer: Option<String>,
    /// Limit that reviewer to one project
    #[arg(long, value_name = "NAME", requires = "reviewer")]
    project: Option<ProjectName>,
}

impl Command {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (client, output) = (context.client()?, context.output);
        match self {
            Self::Create { role, project, name, expires_in } => {
                let expires_at = expires_in
                    .map(|days| (SystemTime::now() + Duration::from_hours(24 * u64::from(days))).into());
                let created: CreatedToken = client
                    .post("/tokens", &NewToken { role, project, job_id: None, name, expires_at })
                    .await?;
                output.data(&created, |created| created.token.clone());
            }
            Self::List => output.data(&client.list::<Token>("/tokens").await?, |tokens| {
                table(tokens.iter().map(|token| {
                    let project = token.project.as_ref().map_or("-".into(), ToString::to_string);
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
        let link: Link = context
            .client()?
            .post(
                "/login-links",
                &NewLoginLink { job_id: self.job, reviewer: self.reviewer, project: self.project },
            )
            .await?;
        context.output.data(&link, |link| link.url.clone());
        Ok(())
    }
}
