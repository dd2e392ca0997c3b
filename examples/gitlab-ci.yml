# For .gitlab-ci.yml of a model's repository: the check of workflow.yml, with the same requirements,
# on a runner with Bash. The merge request lists each gated value as a test.
regression-check:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - python predict.py --out predictions
    - |
      baselines=(baselines/*.json)
      endoeval-score --protocol imed-depth /srv/imed predictions \
        --cache "$HOME/.cache/imed-depth.reference" "${baselines[@]/#/--baseline=}" \
        --tolerance abs_rel=1% --sequence-tolerance abs_rel=10% \
        --format junit > endoeval.xml
  artifacts:
    when: always
    reports:
      junit: endoeval.xml
