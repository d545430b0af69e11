name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      # These are the steps of `make test`, since Windows has no make and lays out its environments otherwise.
      - run: python -m pip install --upgrade "pip>=25.1"
      - run: python -m pip install --editable ".[vector,cluster,volumes,annotations]" --group test
      - run: python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal -m "not long"
