# Checks the bundled suite through the action. With a backend in place of the oracle, it is a gate for a model.
name: Evaluation
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  oracle:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: ./
        with:
          tasks: evals
          agent: oracle
          min-pass-rate: "1"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: evaluation
          path: eval-results
