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
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
      - run: make lint vulncheck
      # The runner has an engine, and a registry within reach.
      # Some tests mount file systems or change user. They fail here if they cannot.
      - run: sudo --preserve-env env "PATH=$PATH" PADDOCK_TEST_ALL=1 make test test-mirror
