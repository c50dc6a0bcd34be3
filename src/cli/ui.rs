//! `mkhub ui`: the fleet in a browser.

use anyhow::Result;

use super::admin::{Access, block_on_threads, dns_label, read_kubeconfig};
use super::terminal::{remark, say};
use crate::ui::{Server, Settings};

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Show only the jobs of this namespace [default: all if you may list them, or else the context's]
    #[arg(long, short, value_parser = dns_label)]
    namespace: Option<String>,
    #[command(flatten)]
    manager: Access,
}

pub fn run(Args { port, namespace, manager }: Args) -> Result<()> {
    block_on_threads(async {
        let config = manager.connect().await?.config;
        let context = manager.context.or(read_kubeconfig(manager.kubeconfig.as_deref())?.current_context);
        let server =
            Server::open(Settings { config, context: context.unwrap_or_default(), namespace, port }).await?;
        say(&server.address);
        remark(
            "Open that address in a browser. Whoever has it on this machine acts as you. Ctrl-C stops it.",
        );
        server.run().await
    })
}
