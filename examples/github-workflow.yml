# For a kubebuilder operator's repository: copy it to .github/workflows/etcd-stress.yml, and edit
# `env`. docs/your-operator.md explains it.
name: etcd-stress

on:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: etcd-stress-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  HARNESS: git+https://github.com/OWNER/etcd-stress@COMMIT
  TARGET: target.yaml # its `install` must name the manifests
  FAILPOINT_FOLDERS: internal/controller # those with `// gofail:` comments
  IMAGE: my-operator:dev

jobs:
  stress:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(github.event_name == 'pull_request' && '["1/1"]' || '["1/3", "2/3", "3/3"]') }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install "$HARNESS"
      - name: Enable the failpoints
        run: |
          go get go.etcd.io/gofail@v0.2.0
          xargs go run go.etcd.io/gofail enable <<< "$FAILPOINT_FOLDERS"
      - run: make docker-build IMG="$IMAGE"
      - name: Run the scenarios
        timeout-minutes: 70 # under the job's, so that a run that hangs still uploads
        env:
          TIERS: ${{ github.event_name == 'pull_request' && 'tier1' || 'tier1 or tier2 or tier3' }}
          SHARD: ${{ matrix.shard }}
        run: >-
          etcd-stress run -m "$TIERS" -n 2 --stress-shard="$SHARD"
          --stress-target="$TARGET" --stress-operator-image="$IMAGE" --stress-reports=reports
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: shard-${{ strategy.job-index }}
          path: |
            reports
            !reports/latest
          overwrite: true
          retention-days: 14

  report:
    needs: stress
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install "$HARNESS"
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
      - name: Merge the shards
        run: |
          etcd-stress report shards --into merged
          cat merged/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: report
          path: merged
          overwrite: true
          retention-days: 30
