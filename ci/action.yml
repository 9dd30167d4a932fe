name: agentjail
description: Run a coding agent in a jail, write what it did to the job summary, and keep the record.

inputs:
  command:
    description: The agent and its arguments. Quotes group words; nothing is expanded.
    default: ""
  wrap:
    description: In place of a command, the names of agents to jail whenever a later step starts them.
    default: ""
  prompt:
    description: The agent's standard input. Text from an issue or a pull request is safe here.
    default: ""
  profile:
    description: Names of built-in or installed profiles. Files are refused.
    default: ci
  rules:
    description: More of the policy, as the text of a profile.
    default: ""
  options:
    description: More options for agentjail, such as --label or --audit.
    default: ""
  observe:
    description: Record commands, requests and model calls too. It needs sudo.
    default: "false"
  content:
    description: Keep prompts, replies and bodies in the record and the reports.
    default: "false"
  fail-on:
    description: What fails the job, of deny, alert and gap; or never.
    default: alert,gap
  artifact:
    description: The name of the artifact that holds the record and the reports.
    default: agentjail
  retention-days:
    description: How long the artifact is kept.
    default: "30"

outputs:
  result:
    description: The folder that holds record/, summary.md, report.html and report.json.
    value: ${{ steps.install.outputs.folder }}/result

# Inputs reach the scripts as variables, never as part of their text.
runs:
  using: composite
  steps:
    - id: install
      shell: bash
      env:
        AGENTJAIL_CI_OBSERVE: ${{ inputs.observe }}
      run: |
        AGENTJAIL_CI_FOLDER=$(mktemp -d "$RUNNER_TEMP/agentjail-XXXXXX")
        export AGENTJAIL_CI_FOLDER
        "$GITHUB_ACTION_PATH/install"
        echo "folder=$AGENTJAIL_CI_FOLDER" >>"$GITHUB_OUTPUT"

    - id: run
      shell: bash
      env:
        AGENTJAIL_CI_FOLDER: ${{ steps.install.outputs.folder }}
        AGENTJAIL_CI_COMMAND: ${{ inputs.command }}
        AGENTJAIL_CI_WRAP: ${{ inputs.wrap }}
        AGENTJAIL_CI_PROMPT: ${{ inputs.prompt }}
        AGENTJAIL_CI_PROFILE: ${{ inputs.profile }}
        AGENTJAIL_CI_RULES: ${{ inputs.rules }}
        AGENTJAIL_CI_OPTIONS: ${{ inputs.options }}
        AGENTJAIL_CI_OBSERVE: ${{ inputs.observe }}
        AGENTJAIL_CI_CONTENT: ${{ inputs.content }}
        AGENTJAIL_CI_FAIL_ON: ${{ inputs.fail-on }}
      run: '"$GITHUB_ACTION_PATH/run"'

    - if: always() && steps.install.outputs.folder && !steps.run.outputs.wrapped
      shell: bash
      env:
        AGENTJAIL_CI_FOLDER: ${{ steps.install.outputs.folder }}
        AGENTJAIL_CI_CONTENT: ${{ inputs.content }}
      run: '"$GITHUB_ACTION_PATH/report"'

    - if: always() && steps.install.outputs.folder && !steps.run.outputs.wrapped
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.install.outputs.folder }}/result
        retention-days: ${{ inputs.retention-days }}
