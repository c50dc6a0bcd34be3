//! Every image that the clusters will need, fetched or built before the first of them starts.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::command::{docker, run};
use crate::sandbox::objects::JOB_IMAGE;

/// Kubernetes 1.34.3 as published with kind 0.31.0.
const NODE_IMAGE: &str =
    "kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48";
pub const MKHUB_TAG: &str = "sandbox";

pub struct Images {
    pub node: String,
    /// Holds mkhub's image and the sample jobs'.
    pub archive: PathBuf,
}

impl Images {
    /// `files` holds the built-in files. `$MKHUB_NODE_IMAGE` and `$MKHUB_IMAGE` replace the defaults.
    pub async fn gather(files: &Path, mkhub: &Path) -> Result<Self> {
        let node = chosen("MKHUB_NODE_IMAGE").unwrap_or_else(|| NODE_IMAGE.to_owned());
        fetch(&node).await?;
        let own = format!("mkhub:{MKHUB_TAG}");
        match chosen("MKHUB_IMAGE") {
            Some(image) => {
                fetch(&image).await?;
                run(docker(&["tag", &image, &own])).await?
            }
            None => {
                let mut build = Command::new("bash");
                build.arg(files.join("image/build.sh")).arg(&own).arg(mkhub);
                run(build).await?
            }
        };
        let mut build = docker(&["build", "--force-rm", "--tag", JOB_IMAGE, "--file", "job.Dockerfile"]);
        build.arg(format!("--build-arg=NODE_IMAGE={node}")).arg(".").current_dir(files.join("kind-configs"));
        run(build).await?;

        let archive = files.with_file_name("images.tar");
        let mut save = docker(&["save", &own, JOB_IMAGE, "--output"]);
        save.arg(&archive);
        run(save).await?;
        Ok(Self { node, archive })
    }
}

fn chosen(variable: &str) -> Option<String> {
    std::env::var(variable).ok().filter(|image| !image.is_empty())
}

async fn fetch(image: &str) -> Result<()> {
    if run(docker(&["image", "inspect", image])).await.is_err() {
        run(docker(&["pull", image])).await?;
    }
    Ok(())
}
