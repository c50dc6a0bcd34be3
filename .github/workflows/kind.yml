name: kind
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  e2e:
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    env:
      MKHUB_IMAGE: mkhub:ci
    steps:
      - uses: actions/checkout@v5.0.0
      - uses: ./.github/actions/tools
      - name: "Set-up: build the image and the tests"
        run: |
          docker build --tag "$MKHUB_IMAGE" .
          cargo test --locked --test e2e --no-run
          # Three nodes need more than the runner allows.
          sudo sysctl fs.inotify.max_user_instances=512
      - name: Run the suite
        run: |
          MKHUB_SANDBOX=kind cargo test --locked --test e2e || status=$?
          if [[ ${status:-0} == 2 ]]; then
            echo "::error title=Set-up failed::The clusters did not come up, and no test has run."
          fi
          exit "${status:-0}"
      - run: target/debug/mkhub demo --kind
      - if: failure()
        uses: actions/upload-artifact@v4.6.2
        with:
          name: logs
          path: |
            target/tmp
            /tmp/mkhub-logs-*
