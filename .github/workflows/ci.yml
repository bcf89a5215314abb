# Checked by actionlint in `make test`; it has not run on GitHub.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Let Postern and the lab make user namespaces
        run: sudo packaging/apparmor/install
      - run: .ci/run
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: results-checks
          path: build/results

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Let Postern and the lab make user namespaces
        run: sudo packaging/apparmor/install
      - run: make package-check deb
      - uses: actions/upload-artifact@v4
        with:
          name: package
          path: build/*.deb

  # All of them take over an hour of processor time, so pull requests leave them out.
  generated-mutants:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Let Postern and the lab make user namespaces
        run: sudo packaging/apparmor/install
      - run: make --keep-going mutants-generated mutants-enforcement SHARD="$SHARD"
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: results-generated-${{ matrix.shard }}
          path: build/results
