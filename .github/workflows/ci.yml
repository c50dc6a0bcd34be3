name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5.0.0
      - uses: ./.github/actions/tools
      - run: cargo fmt --check
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: cargo clippy --locked --all-targets --no-default-features -- -D warnings
      - run: actionlint && shellcheck image/*.sh
      - run: cargo test --locked
      - name: Check the installation
        env:
          MKHUB_BIN: target/debug/mkhub
        run: |
          cargo build --locked --no-default-features
          .ci/check_install.py
          .ci/check_install_image.py
      - if: failure()
        uses: actions/upload-artifact@v4.6.2
        with:
          name: logs
          path: |
            target/tmp
            /tmp/mkhub-logs-*
