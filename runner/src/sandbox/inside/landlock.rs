//! A second fence around the file system, should a mount or a descriptor ever let the host in.

use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    RulesetStatus, Scope, path_beneath_rules,
};

/// The newest version that we ask for. Older kernels enforce the part that they know.
const VERSION: ABI = ABI::V6;

/// Returns whether the kernel has Landlock.
pub fn restrict(writable: &[PathBuf]) -> Result<bool, RulesetError> {
    // Its first version forbids every move between folders, which package managers depend on.
    let usable =
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(AccessFs::Refer);
    let Ok(ruleset) = usable else { return Ok(false) };
    let status = ruleset
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(VERSION))?
        .scope(Scope::from_all(VERSION))?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::from_read(VERSION)))?
        .add_rules(path_beneath_rules(["/dev"], AccessFs::from_file(VERSION)))?
        .add_rules(path_beneath_rules(
            writable,
            AccessFs::from_all(VERSION) & !(AccessFs::MakeChar | AccessFs::MakeBlock),
        ))?
        .restrict_self()?;
    Ok(status.ruleset != RulesetStatus::NotEnforced)
}
