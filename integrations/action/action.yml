name: Postern box
description: Run a command or an agent in a box, and put out its patch and signed record.

inputs:
  command:
    description: The command's words, one a line. No shell reads them.
    required: true
  input:
    description: Its standard input, such as a prompt.
    default: ""
  workspace:
    description: The folder to work on.
    default: "."
  policy:
    description: A policy file.
    default: ""
  allow:
    description: Rules to allow, one a line.
    default: ""
  presets:
    description: Presets to allow, one a line.
    default: ""
  secrets:
    description: Bindings such as KEY=env:KEY@HOST, one a line. Give the values in the step's env.
    default: ""
  env:
    description: Variables for the command, as NAME or NAME=VALUE, one a line.
    default: ""
  read:
    description: More paths to show read-only, one a line.
    default: ""
  options:
    description: Other options of `postern box`, one a line, as --flag or --flag=value.
    default: ""
  apply:
    description: >-
      "true" checks the patch and writes it to the workspace; "allow-sensitive" also lets it change
      CI workflows and the like. A refused patch fails the step and is not put out.
    default: "false"
  branch:
    description: >-
      A new branch of the workspace's repository for the job's commits, which are checked as a patch
      is. They are put out as a git bundle too. Refused commits fail the step.
    default: ""

outputs:
  code:
    description: The exit code of `postern box`.
    value: ${{ steps.box.outputs.code }}
  changed:
    description: '"true" if there is a patch and it is not empty.'
    value: ${{ steps.box.outputs.changed }}
  folder:
    description: The folder that holds the files below.
    value: ${{ steps.box.outputs.folder }}
  patch:
    description: The path of changes.patch.
    value: ${{ steps.box.outputs.patch }}
  patch-sha256:
    description: Its digest, for a later job to check.
    value: ${{ steps.box.outputs.patch-sha256 }}
  commit:
    description: The tip of `branch`, for a later job to check. Empty if the job changed nothing.
    value: ${{ steps.box.outputs.commit }}
  commits:
    description: The path of commits.bundle, a git bundle of that branch.
    value: ${{ steps.box.outputs.commits }}
  bundle:
    description: The path of run.pstn, the signed record.
    value: ${{ steps.box.outputs.bundle }}
  trust:
    description: The path of run.trust.json, which pins the key that signed it.
    value: ${{ steps.box.outputs.trust }}

runs:
  using: composite
  steps:
    - name: Install Postern
      shell: bash
      run: '"$GITHUB_ACTION_PATH/install"'
    - name: Run the box
      id: box
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_INPUT: ${{ inputs.input }}
        INPUT_WORKSPACE: ${{ inputs.workspace }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_ALLOW: ${{ inputs.allow }}
        INPUT_PRESETS: ${{ inputs.presets }}
        INPUT_SECRETS: ${{ inputs.secrets }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_READ: ${{ inputs.read }}
        INPUT_OPTIONS: ${{ inputs.options }}
        INPUT_APPLY: ${{ inputs.apply }}
        INPUT_BRANCH: ${{ inputs.branch }}
      run: 'exec /usr/bin/python3 -I "$GITHUB_ACTION_PATH/run_box.py"'
