# A job that runs Claude Code in a jail. docs/ci.md describes the variables.
#
# Keep this file in another project than the one under test: a merge request can edit its own pipeline.
# Set AGENTJAIL_CI_SOURCE to the URL of agentjail's repository, and AGENTJAIL_CI_REF to a commit of it.
agent:
  image: node:22-bookworm
  variables:
    AGENTJAIL_CI_COMMAND: claude --dangerously-skip-permissions -p
    AGENTJAIL_CI_PROMPT: Find out why the tests fail, and fix them.
    AGENTJAIL_CI_RULES: |
      [broker]
      agent = yes
      [limits]
      timeout = 30m
      tokens = 20M
    AGENTJAIL_CI_FOLDER: $CI_BUILDS_DIR/agentjail-$CI_JOB_ID
  before_script:
    - command -v claude || npm install --global @anthropic-ai/claude-code
    - git clone --quiet --no-checkout "$AGENTJAIL_CI_SOURCE" "$AGENTJAIL_CI_FOLDER/source"
    - git -C "$AGENTJAIL_CI_FOLDER/source" checkout --quiet "$AGENTJAIL_CI_REF"
    - '"$AGENTJAIL_CI_FOLDER/source/ci/install"'
    # The runner may have left the job's token in the remote's URL, where the agent could read it.
    - git remote set-url origin "$CI_PROJECT_URL"
  script:
    - '"$AGENTJAIL_CI_FOLDER/source/ci/run"'
  after_script:
    # Artifacts must lie in the checkout, where the agent may have put something of its own by this name.
    - /bin/rm -rf agentjail-result
    - '"$AGENTJAIL_CI_FOLDER/source/ci/report"'
    - /bin/mv "$AGENTJAIL_CI_FOLDER/result" agentjail-result
  artifacts:
    when: always
    access: developer
    expire_in: 30 days
    expose_as: agentjail report
    paths: [agentjail-result/]
