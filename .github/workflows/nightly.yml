name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      new-baseline:
        description: Drop the baseline, to accept a change that was meant
        type: boolean
        default: false

permissions:
  contents: read

concurrency:
  group: nightly-${{ github.ref }}

jobs:
  part:
    name: ${{ matrix.part }} ${{ matrix.shard }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        part: [default, slow]
        shard: [1/3, 2/3, 3/3]
        include:
          - part: clients
          - part: drain
          - part: mutants
          - part: qos
          - part: explore
          - part: sweep
          - part: harness
          - part: users-path
            python: "3.14"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # the upgrade starts from an earlier commit
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python || '3.13' }}
      - name: Use the containerd image store
        if: matrix.part == 'users-path'
        shell: bash # for pipefail
        run: |
          settings=$( (sudo cat /etc/docker/daemon.json || echo '{}') | jq '.features["containerd-snapshotter"] = true')
          echo "$settings" | sudo tee /etc/docker/daemon.json
          sudo systemctl restart docker
          docker info | grep io.containerd.snapshotter
      - run: make "nightly-$PART"
        timeout-minutes: 80 # under the job's, so that a part that hangs still uploads
        env:
          PART: ${{ matrix.part }}
          SHARD: ${{ matrix.shard || '1/1' }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: part-${{ matrix.part }}-${{ strategy.job-index }}
          path: |
            reports/nightly
            !reports/nightly/**/latest
          overwrite: true
          retention-days: 14

  compare:
    needs: part
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      actions: read
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v8
        with:
          pattern: part-*
          merge-multiple: true
          path: reports/nightly
      - name: Fetch the last good runs
        if: ${{ !inputs.new-baseline }}
        env:
          GH_TOKEN: ${{ github.token }}
        # A fork's pull request can upload an artifact of the same name.
        run: |
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=baseline&per_page=100" --jq '
            [.artifacts[] | select(.expired | not) | .workflow_run
              | select(.head_repository_id == .repository_id and .head_branch == env.GITHUB_REF_NAME)
              | .id] | max // empty')
          if [ -n "$run" ]; then
            gh run download "$run" --name baseline --dir reports/baseline
          fi
      - run: make nightly-compare
      - name: Show the night's page
        if: always()
        run: cat reports/nightly/night.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: report
          path: |
            reports/nightly/night.md
            reports/nightly/merged
            reports/nightly/qos
            reports/nightly/explore
            reports/nightly/sweep
          overwrite: true
          retention-days: 30
      - run: make nightly-keep
        id: keep
        if: ${{ !cancelled() }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.keep.outcome == 'success' }}
        with:
          name: baseline
          path: reports/baseline
          if-no-files-found: warn
          overwrite: true
          retention-days: 90
