# The tests of `make quick`, on each platform. Windows has no make, so the commands are written out.
name: quick

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  quick:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install uv
      - run: uv pip install --system --torch-backend=cpu --editable . --group dev
      - run: pyjvm-torch doctor
      - run: pytest -n 2 --dist loadfile -m "quick and not acceptance"
