name: tools
description: The pinned Rust toolchain and the programs that the checks need, fetched before any of them runs
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        rustup toolchain install 1.95.0 --profile minimal --component clippy,rustfmt
        rustup default 1.95.0
        cargo fetch --locked
    - uses: mamba-org/setup-micromamba@v2.0.4
      with:
        environment-name: tools
        cache-environment: true
        condarc: "channels: [conda-forge]"
        create-args: >-
          kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 kubernetes-helm=4.2.0
          kubernetes-kind=0.31.0 actionlint=1.7.12 shellcheck=0.11.0
          python=3.11 pyyaml=6.0.3
    - shell: bash
      run: |
        echo "KUBEBUILDER_ASSETS=$MAMBA_ROOT_PREFIX/envs/tools/bin" >>"$GITHUB_ENV"
        echo "$MAMBA_ROOT_PREFIX/envs/tools/bin" >>"$GITHUB_PATH"
