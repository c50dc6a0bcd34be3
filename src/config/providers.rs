//! `multiKueue.clusterProfile`: the only programs that may be run to get a worker's credentials.

use super::field::{Field, FieldError};

const V1: &str = "client.authentication.k8s.io/v1";
const V1BETA1: &str = "client.authentication.k8s.io/v1beta1";

#[derive(Clone, Debug, PartialEq)]
pub struct AccessProvider {
    pub name: String,
    /// Of the ExecCredential that the program reads and prints.
    pub api_version: &'static str,
    pub command: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub install_hint: Option<String>,
    pub provide_cluster_info: bool,
}

pub(super) fn read(section: &Field) -> Result<Vec<AccessProvider>, FieldError> {
    let [current, deprecated] = section.members(["accessProviders", "credentialsProviders"])?;
    let lists = [current.items()?, deprecated.items()?];
    deprecated.require(lists.iter().any(Vec::is_empty), "cannot be combined with accessProviders")?;
    lists.iter().flatten().map(read_provider).collect()
}

fn read_provider(provider: &Field) -> Result<AccessProvider, FieldError> {
    let [name, exec] = provider.members(["name", "execConfig"])?;
    let name = name.required_text()?.to_owned();
    let [version, command, args, env, hint, cluster_info, mode] = exec.members([
        "apiVersion",
        "command",
        "args",
        "env",
        "installHint",
        "provideClusterInfo",
        "interactiveMode",
    ])?;
    let api_version = version.choice(&[(V1, V1), (V1BETA1, V1BETA1)])?;
    // Required as in Kueue, although neither ever gives the program a terminal.
    mode.required_text()?;
    mode.choice(&["Never", "IfAvailable", "Always"].map(|mode| (mode, ())))?;
    Ok(AccessProvider {
        name,
        api_version: api_version.ok_or_else(|| version.error("is required"))?,
        command: command.required_text()?.to_owned(),
        args: args.items()?.iter().map(text_or_empty).collect::<Result<_, _>>()?,
        env: env.items()?.iter().map(read_variable).collect::<Result<_, _>>()?,
        install_hint: hint.text()?.map(str::to_owned),
        provide_cluster_info: cluster_info.boolean()? == Some(true),
    })
}

fn read_variable(variable: &Field) -> Result<(String, String), FieldError> {
    let [name, value] = variable.members(["name", "value"])?;
    Ok((name.required_text()?.to_owned(), text_or_empty(&value)?))
}

fn text_or_empty(field: &Field) -> Result<String, FieldError> {
    Ok(field.text()?.unwrap_or_default().to_owned())
}
