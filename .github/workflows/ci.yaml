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
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.100 --profile minimal --component clippy,rustfmt && rustup default 1.100
      - uses: Swatinem/rust-cache@v2
      - name: Fetch ESO's CRDs, for the second run of the end-to-end tests
        run: |
          git clone --quiet --depth 1 --branch v2.9.0 https://github.com/external-secrets/external-secrets "$RUNNER_TEMP/eso"
          mkdir "$RUNNER_TEMP/crds"
          cp "$RUNNER_TEMP"/eso/config/crds/bases/*external-secrets.io_*.yaml "$RUNNER_TEMP/crds"
      - run: BURSAR_TEST_CRDS="$RUNNER_TEMP/crds" .ci/run

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: docker build --tag bursar .
      - run: docker run --rm --read-only --volume "$PWD/examples:/examples:ro" bursar render /examples/quickstart
