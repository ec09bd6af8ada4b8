name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yaml

  archive:
    strategy:
      matrix:
        # The oldest Ubuntu on offer, because a binary needs the glibc that it was built on.
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
      - run: scripts/release-archive
      - name: Check the version against the tag, and run the quick start from the archive
        run: |
          tar -C "$RUNNER_TEMP" -xzf dist/*.tar.gz
          cd "$RUNNER_TEMP/bursar-${GITHUB_REF_NAME#v}"-*
          ./bursar render examples/quickstart
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/*.tar.gz

  publish:
    needs: [check, archive]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Push the image, and pack the chart with its name
        run: |
          repository=ghcr.io/${GITHUB_REPOSITORY,,}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker build --tag "$repository:${GITHUB_REF_NAME#v}" .
          docker push "$repository:${GITHUB_REF_NAME#v}"
          sed -i "s|^  repository: bursar$|  repository: $repository|" deploy/chart/values.yaml
          helm package deploy/chart --destination dist
      - name: Publish the archives, with the changelog's section for this version
        run: |
          (cd dist && sha256sum -- *gz >SHA256SUMS)
          awk -v version="${GITHUB_REF_NAME#v}" '/^## / { on = $2 == version; next } on' CHANGELOG.md >notes.md
          gh release create "$GITHUB_REF_NAME" --notes-file notes.md dist/*
