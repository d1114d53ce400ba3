//! `anteroom owner`.

use std::{num::ParseIntError, str::FromStr};

use anteroom_schema::{
    OwnerId, Result,
    api::{Meter, Owner, OwnerUsage, Quotas},
};
use clap::Subcommand;

use super::{
    Context,
    output::{fields, table},
};
use crate::client::Client;

#[derive(Subcommand)]
pub enum Command {
    /// List owners, each with their project
    List,
    /// Show what an owner has used of each quota
    Show {
        /// The platform's id for its end user
        id: OwnerId,
    },
    /// Change an owner's quotas; `default` goes back to the daemon's
    #[command(group = clap::ArgGroup::new("quota").required(true).multiple(true))]
    Quota {
        /// The platform's id for its end user
        id: OwnerId,
        /// Model tokens in one period
        #[arg(long, value_name = "N", group = "quota")]
        model_tokens: Option<Quota>,
        /// Builds in one period
        #[arg(long, value_name = "N", group = "quota")]
        builds: Option<Quota>,
        /// Disk for the project, its open jobs and its releases
        #[arg(long, value_name = "N", group = "quota")]
        disk_bytes: Option<Quota>,
        /// Servers that run at once
        #[arg(long, value_name = "N", group = "quota")]
        live_servers: Option<Quota>,
    },
    /// End an owner's logins and ownership; the project stays
    Remove {
        /// The platform's id for its end user
        id: OwnerId,
    },
}

#[derive(Clone)]
pub struct Quota(Option<u64>);

impl Command {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (client, output) = (context.client()?, context.output);
        match self {
            Self::List => output.data(&client.list::<Owner>("/owners").await?, |owners| {
                table(owners.iter().map(|it| [it.id.to_string(), it.project.to_string(), it.name.clone()]))
            }),
            Self::Show { id } => {
                output.data(&usage(&client, client.get(&format!("/owners/{id}")).await?).await?, describe)
            }
            Self::Quota { id, model_tokens, builds, disk_bytes, live_servers } => {
                let old = client.get::<Owner>(&format!("/owners/{id}")).await?.quotas;
                let changed = |new: Option<Quota>, old| new.map_or(old, |new| new.0);
                let quotas = Quotas {
                    model_tokens: changed(model_tokens, old.model_tokens),
                    builds: changed(builds, old.builds),
                    disk_bytes: changed(disk_bytes, old.disk_bytes),
                    live_servers: changed(live_servers, old.live_servers),
                };
                let owner = client.put(&format!("/owners/{id}/quotas"), &quotas).await?;
                output.data(&usage(&client, owner).await?, describe);
            }
            Self::Remove { id } => {
                client.delete(&format!("/owners/{id}")).await?;
                output.data(&serde_json::json!({"removed": id}), |_| String::new());
            }
        }
        Ok(())
    }
}

impl FromStr for Quota {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        (text != "default").then(|| text.parse()).transpose().map(Self)
    }
}

async fn usage(client: &Client, owner: Owner) -> Result<OwnerUsage> {
    client.get(&format!("/projects/{}/usage", owner.project)).await
}

fn describe(usage: &OwnerUsage) -> String {
    let meter = |Meter { used, quota }| {
        Some(quota.map_or(format!("{used}, with no quota"), |quota| format!("{used} of {quota}")))
    };
    fields([
        ("owner", Some(usage.owner.id.to_string())),
        ("name", Some(usage.owner.name.clone())),
        ("project", Some(usage.owner.project.to_string())),
        ("model tokens", meter(usage.model_tokens)),
        ("builds", meter(usage.builds)),
        ("disk bytes", meter(usage.disk_bytes)),
        ("live servers", meter(usage.live_servers)),
        ("resets", Some(usage.resets_at.to_string())),
    ])
}
