# Plan on a pull request, apply on merge, and look for drift each night. Copy it to .github/workflows/inventory.yml.
# It expects the documents in inventory/, with `lock: platform` in their Inventory, and a runner that has invctl and gh and can reach the platform.
name: inventory

on:
  pull_request:
    paths: [inventory/**]
  push:
    branches: [main]
    paths: [inventory/**]
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  GOVC_URL: ${{ vars.GOVC_URL }}

jobs:
  plan:
    # Pull requests from forks get no secrets.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: invctl plan -f inventory/ --prune -o markdown > "$RUNNER_TEMP/plan.md"
        env:
          GOVC_USERNAME: ${{ secrets.READER_USERNAME }}
          GOVC_PASSWORD: ${{ secrets.READER_PASSWORD }}
      - run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/plan.md"
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}

  apply:
    if: github.event_name == 'push'
    runs-on: self-hosted
    environment: production # holds the writer's secrets, and can ask for an approval
    concurrency: # queues this workflow's applies; `lock: platform` in the Inventory keeps out all others
      group: inventory-apply
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v4
        with:
          ref: main # its tip, so that a run that is repeated later does not apply old files
          persist-credentials: false
      # A plan that restarts or erases something stops here, before any write, and names the flags that it needs.
      - run: invctl apply -f inventory/ --prune --yes --lock-timeout 15m --undo-out "$RUNNER_TEMP/run.undo"
        env:
          INVCTL_LOCK_HOLDER: github-run-${{ github.run_id }}
          GOVC_USERNAME: ${{ secrets.WRITER_USERNAME }}
          GOVC_PASSWORD: ${{ secrets.WRITER_PASSWORD }}
      - uses: actions/upload-artifact@v4 # for invctl undo, above all after a failure
        if: always()
        with: {name: undo, path: "${{ runner.temp }}/run.undo", if-no-files-found: ignore}

  drift:
    if: github.event_name == 'schedule'
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: invctl plan -f inventory/ --detailed-exitcode --fail-on-warning -o markdown >> "$GITHUB_STEP_SUMMARY"
        env:
          GOVC_USERNAME: ${{ secrets.READER_USERNAME }}
          GOVC_PASSWORD: ${{ secrets.READER_PASSWORD }}
