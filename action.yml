name: pagetrace memory gate
description: Fails when a change makes a program use more memory, and names the code that does.
branding:
  icon: bar-chart-2
  color: blue

inputs:
  run:
    description: The command to measure.
    required: true
  build:
    description: The command that builds it. It runs for the base commit and for the checkout.
    default: ""
  base:
    description: >-
      The commit to compare with. By default, the one that a pull request was merged into for this
      run, the base of a merge group, or the commit before a push.
    default: ""
  runs:
    description: How often each side runs.
    default: "5"
  record-options:
    description: Options for recording, such as `--heap`.
    default: ""
  compare-options:
    description: Options for `pagetrace compare`, such as `--max-growth 10%`.
    default: ""
  working-directory:
    description: Where both commands run.
    default: .
  comment:
    description: >-
      `true` keeps the verdict in a comment on the pull request. Needs `pull-requests: write`.
    default: "false"

outputs:
  folder:
    description: Holds the profiles (base/, new/), verdict.md and verdict.json.
    value: ${{ steps.gate.outputs.folder }}

runs:
  using: composite
  steps:
    - id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GATE_BASE: ${{ inputs.base || github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        GATE_HEAD: ${{ !inputs.base && github.event.pull_request.head.sha || '' }}
        GATE_BUILD: ${{ inputs.build }}
        GATE_RUN: ${{ inputs.run }}
        GATE_RUNS: ${{ inputs.runs }}
        GATE_RECORD: ${{ inputs.record-options }}
        GATE_COMPARE: ${{ inputs.compare-options }}
      run: >-
        "$GITHUB_ACTION_PATH/scripts/ci-gate" --base "$GATE_BASE" --build "$GATE_BUILD"
        --run "$GATE_RUN" --runs "$GATE_RUNS" --record "$GATE_RECORD" --compare "$GATE_COMPARE"
        --pull-request-head "$GATE_HEAD"
    - if: ${{ !cancelled() && inputs.comment == 'true' && github.event.pull_request && steps.gate.outputs.folder }}
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        GH_REPO: ${{ github.repository }}
        GATE_NUMBER: ${{ github.event.pull_request.number }}
        GATE_FOLDER: ${{ steps.gate.outputs.folder }}
        GATE_KEY: >-
          ${{ github.workflow }} ${{ github.job }} ${{ toJSON(matrix) }}
          ${{ inputs.working-directory }} ${{ inputs.run }} ${{ inputs.record-options }}
      run: >-
        "$GITHUB_ACTION_PATH/scripts/ci-comment" "$GATE_NUMBER" "$GATE_KEY" "$GATE_FOLDER/verdict.md" ||
        echo "::warning::No comment was posted. It needs gh, and 'pull-requests: write', which forks do not get."
