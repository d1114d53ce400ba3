//! `anteroom gc`: the daemon's clean-up, and a trim of the worker's cache on this machine.

use anteroom_schema::{
    Result,
    api::{CleanUp, NewCleanUp},
};
use clap::Args;
use indicatif::HumanBytes;

use super::{
    Context,
    output::{note, table, with_progress},
    worker::Cache,
};

#[derive(Args)]
pub struct Gc {
    /// Say what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    cache: Cache,
}

impl Gc {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (folder, allowance) = self.cache.settle(context)?;
        // This comes first, as on a full disk it may be what lets a daemon start.
        let mut cache = CleanUp { dry_run: self.dry_run, ..CleanUp::default() };
        allowance.trim(&folder, &mut cache)?;
        let ask =
            async { context.client()?.post::<CleanUp>("/gc", &NewCleanUp { dry_run: self.dry_run }).await };
        let mut report = with_progress("Cleaning up", async || None, ask).await.inspect_err(|_| {
            if !cache.removed.is_empty() {
                note(format_args!("{} from the worker's cache.", freed(&cache)));
            }
        })?;
        report.removed.extend(cache.removed);

        context.output.data(&report, |report| {
            table(report.removed.iter().map(|group| {
                let first = group.names.iter().take(3).map(|name| format!("{name:.40}"));
                let names = Vec::from_iter(first.chain((group.count > 3).then(|| "…".into()))).join(", ");
                [group.kind.to_string(), group.count.to_string(), HumanBytes(group.bytes).to_string(), names]
            }))
        });
        if !context.output.json {
            let [used, budget] = [report.used_bytes, report.budget_bytes].map(HumanBytes);
            note(format_args!(
                "{}, which leaves {used} in the data folder; its budget is {budget}.",
                freed(&report)
            ));
            report.warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
        }
        Ok(())
    }
}

fn freed(report: &CleanUp) -> String {
    format!("{} {}", if report.dry_run { "Would free" } else { "Freed" }, HumanBytes(report.freed_bytes()))
}
