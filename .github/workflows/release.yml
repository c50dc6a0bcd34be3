# A tag vX.Y.Z publishes binaries, the chart and the manifests, and pushes the image to the repository
# that the variable IMAGE names, as REGISTRY_USER with the secret REGISTRY_PASSWORD.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  IMAGE: ${{ vars.IMAGE }}
  REGISTRY_USER: ${{ vars.REGISTRY_USER }}
jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  build:
    needs: ci
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-22.04}
          - {arch: arm64, runner: ubuntu-22.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v5.0.0
      - name: Build the binary and the image
        run: |
          : "${IMAGE:?set the repository variable IMAGE}"
          rustup toolchain install 1.95.0 --profile minimal
          cargo +1.95.0 build --release --locked
          test "$(target/release/mkhub --version)" = "mkhub ${GITHUB_REF_NAME#v}"
          tar -czf "mkhub-linux-$ARCH.tar.gz" LICENSE -C target/release mkhub
          docker build --provenance=false --tag "$IMAGE:${GITHUB_REF_NAME#v}-$ARCH" .
      - name: Push the image
        env:
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}" <<<"$REGISTRY_PASSWORD"
          docker push "$IMAGE:${GITHUB_REF_NAME#v}-$ARCH"
      - uses: actions/upload-artifact@v4.6.2
        with:
          name: binary-${{ matrix.arch }}
          path: mkhub-linux-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5.0.0
      - uses: ./.github/actions/tools
      - uses: actions/download-artifact@v5.0.0
        with:
          pattern: binary-*
          merge-multiple: true
          path: dist
      - name: Give both architectures one name
        env:
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}" <<<"$REGISTRY_PASSWORD"
          docker buildx imagetools create --tag "$IMAGE:${GITHUB_REF_NAME#v}" "$IMAGE:${GITHUB_REF_NAME#v}"-{amd64,arm64}
      - name: Package the chart and the manifests for that image
        run: |
          sed -i "s|newName: mkhub|newName: $IMAGE|" manifests/base/kustomization.yaml
          sed -i "s|repository: mkhub|repository: $IMAGE|" manifests/chart/values.yaml
          helm package manifests/chart --destination dist
          for folder in prerequisites manager worker; do
            kubectl kustomize "manifests/$folder" >"dist/$folder.yaml"
          done
          (cd dist && sha256sum -- *) >SHA256SUMS
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/* SHA256SUMS
