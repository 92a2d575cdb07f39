# Plan on a merge request, apply on merge, and look for drift on a schedule. Copy it to .gitlab-ci.yml.
# It expects the documents in inventory/, with `lock: platform` in their Inventory, and a runner that has invctl and can reach the platform.
# Set GOVC_URL, GOVC_USERNAME and GOVC_PASSWORD as CI/CD variables: a reader's for all environments,
# and a writer's, protected, for the environment "production".

plan:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      changes: ["inventory/**/*"]
  script:
    - invctl plan -f inventory/ --prune > plan.txt
    - cat plan.txt
  artifacts:
    expose_as: plan
    paths: [plan.txt]

apply:
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      changes: ["inventory/**/*"]
  environment: production # turn on "Prevent outdated deployment jobs", so that old files are never applied
  resource_group: inventory-apply # queues this project's applies; `lock: platform` in the Inventory keeps out all others
  variables:
    INVCTL_LOCK_HOLDER: gitlab-job-$CI_JOB_ID
  interruptible: false
  script:
    # A plan that restarts or erases something stops here, before any write, and names the flags that it needs.
    - invctl apply -f inventory/ --prune --yes --lock-timeout 15m --undo-out run.undo
  artifacts: # for invctl undo, above all after a failure
    when: always
    paths: [run.undo]

drift:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - invctl plan -f inventory/ --detailed-exitcode --fail-on-warning
