# For .github/workflows/ of a model's repository: fails a pull request that regresses abs_rel, overall
# or on one sequence, by more than the accepted model varies between seeds.
# The runner needs endoeval and the reference in /srv/imed. predict.py is the model's inference
# script, and baselines/ has the output of `endoeval-score --json` for five seeds of that model.
name: depth
on: pull_request
permissions:
  contents: read
jobs:
  regression-check:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v6
      - run: python predict.py --out predictions
      - shell: bash
        run: |
          baselines=(baselines/*.json)
          endoeval-score --protocol imed-depth /srv/imed predictions \
            --cache "$RUNNER_TOOL_CACHE/imed-depth.reference" "${baselines[@]/#/--baseline=}" \
            --tolerance abs_rel=1% --sequence-tolerance abs_rel=10% \
            --format markdown >> "$GITHUB_STEP_SUMMARY"
