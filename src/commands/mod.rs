//! One file for each command.

pub mod completions;
pub mod crds;
pub mod diff;
pub mod explain;
mod follow;
pub mod log;
pub mod origin;
pub mod render;
pub mod replay;
pub mod run;
mod summary;
pub mod trust;

/// How a command that could do its job ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Fine,
    /// Something is not Ready, differs or diverges.
    Finding,
}

impl Verdict {
    pub fn of(all_is_well: bool) -> Self {
        if all_is_well { Self::Fine } else { Self::Finding }
    }
}
