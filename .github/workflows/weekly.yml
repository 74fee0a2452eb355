# What is too slow for every commit: the ignored tests, and each way of installing.
name: Weekly

on:
  schedule:
    - cron: "17 3 * * 0"
  workflow_dispatch:

permissions:
  contents: read

env:
  # The `rust-version` of Cargo.toml.
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  long-tests:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: scripts/test --include-ignored

  install:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          # The API is compared with that of the released commit.
          fetch-depth: 0
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy
      - name: Get what the features opencl and mpi need
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends \
            ocl-icd-opencl-dev libopenmpi-dev openmpi-bin libclang-dev python3-venv
      - run: scripts/test-install
