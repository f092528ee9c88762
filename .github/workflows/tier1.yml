name: tier 1

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: tier1-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tier1:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: make tier1 ARGS="--stress-reports reports/tier1"
      - name: Show the summary
        if: always()
        run: find reports -path 'reports/tier1/*' -name summary.md -exec cat {} + >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: tier1
          path: |
            reports/tier1
            !reports/tier1/latest
          overwrite: true
          retention-days: 14
