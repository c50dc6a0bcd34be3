//! `mkhub completion`: prints a shell's completion script.

use anyhow::Result;
use clap_complete::Shell;

use super::admin::block_on;
use super::terminal::emit;

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

pub fn run(args: Args, mut command: clap::Command) -> Result<()> {
    // The generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "mkhub", &mut script);
    block_on(async { emit(script) })
}
