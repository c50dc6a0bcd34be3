#!/usr/bin/env bash
# Makes the README's picture anew. Needs what `cargo test` does, and Debian's chromium-driver and fonts-inter.
# The pictures of the other views stay in target/tmp/screenshots.
set -euo pipefail
cd "$(dirname "$0")/../.."

cargo test --locked --test e2e -- --ignored --exact page::screenshots
cp target/tmp/screenshots/fleet-1280-light.png docs/images/fleet.png
