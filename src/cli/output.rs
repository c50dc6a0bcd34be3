//! `-o`, and colour.

use anstream::{AutoStream, ColorChoice};
use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::terminal::printable;
use crate::api::patch::to_json;

#[derive(clap::Args)]
pub struct Output {
    /// The output's format
    #[arg(long = "output", short = 'o', value_name = "FORMAT")]
    pub format: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Wide,
    Json,
    Yaml,
}

impl Output {
    pub fn is_for_people(&self) -> bool {
        matches!(self.format, None | Some(Format::Wide))
    }

    /// `page` is told whether to be wide. It must use [`super::table`], which makes text safe.
    pub fn render(&self, data: &impl Serialize, page: impl FnOnce(bool) -> String) -> Result<String> {
        Ok(match self.format {
            Some(Format::Json) => format!("{:#}\n", harmless(to_json(data))),
            Some(Format::Yaml) => serde_saphyr::to_string(&harmless(to_json(data)))?,
            format => {
                let page = page(format.is_some());
                match AutoStream::choice(&std::io::stdout()) {
                    ColorChoice::Never => anstream::adapter::strip_str(&page).to_string(),
                    _ => page,
                }
            }
        })
    }
}

/// JSON's own escapes would not do: they leave some control characters, and `jq -r` undoes them.
fn harmless(value: Value) -> Value {
    match value {
        Value::String(text) => printable(&text).into(),
        Value::Array(items) => items.into_iter().map(harmless).collect(),
        Value::Object(members) => {
            members.into_iter().map(|(name, member)| (printable(&name), harmless(member))).collect()
        }
        other => other,
    }
}
