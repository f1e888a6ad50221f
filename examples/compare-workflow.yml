# A GitHub Actions workflow that fails a pull request which makes a job slower or larger.
# Set the repository's variable MSSAMPLE_URL to mssample's git address, and JOB to your command.
# Recordings are not redacted: drop the last step if the job's arguments or paths are private.
name: resources
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  compare:
    runs-on: ubuntu-latest
    env:
      JOB: python3 benchmark.py
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: old
      - uses: actions/checkout@v4
        with:
          path: new
      - name: Install mssample
        env:
          URL: ${{ vars.MSSAMPLE_URL }}
        run: |
          sudo apt-get update
          sudo apt-get install -y cmake pkg-config libmsgpack-dev libyaml-dev libzstd-dev libdw-dev
          pipx install "git+$URL"
      - name: Run both, in turns
        run: |
          for side in old new; do (cd "$side" && sh -c "$JOB"); done  # fills the caches
          for run in 1 2 3 4 5; do
            (cd old && mssample -q -o "../before/$run.mss" -- sh -c "$JOB")
            (cd new && mssample -q -o "../after/$run.mss" -- sh -c "$JOB")
          done
      - name: Compare
        run: |
          code=0
          mssample report before --compare after --markdown --redact \
            --fail-if 'change.cpu.total_s > 10%' \
            --fail-if 'change.memory.peak_bytes > 10%' > report.md || code=$?
          cat report.md >> "$GITHUB_STEP_SUMMARY"
          exit "$code"
      # A fork's pull request gets a token that can't comment.
      - name: Comment
        if: ${{ !cancelled() && hashFiles('report.md') != '' && !github.event.pull_request.head.repo.fork }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        run: gh pr comment "$PULL_REQUEST" --body-file report.md
      - uses: actions/upload-artifact@v4
        if: ${{ failure() }}
        with:
          name: recordings
          path: |
            before
            after
