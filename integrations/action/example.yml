# An agent proposes a change, in three jobs that share no privilege. Copy this to .github/workflows/,
# and point OWNER/postern at a commit of this repository.
name: Agent

on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent should do
        required: true

permissions: {}

jobs:
  # It can read the repository. The agent gets a placeholder in place of the key.
  agent:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    outputs:
      changed: ${{ steps.box.outputs.changed }}
      patch-sha256: ${{ steps.box.outputs.patch-sha256 }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: npm install --global @anthropic-ai/claude-code
        working-directory: ${{ runner.temp }}
      - id: box
        uses: OWNER/postern/integrations/action@COMMIT
        env:
          MODEL_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          command: |
            claude
            --print
            --dangerously-skip-permissions
          input: ${{ inputs.task }}
          presets: claude-code
          secrets: ANTHROPIC_API_KEY=env:MODEL_KEY@api.anthropic.com
          options: --no-deny-exit
          apply: "true"
      - if: ${{ !cancelled() && steps.box.outputs.folder }}
        uses: actions/upload-artifact@v4
        with:
          name: box
          path: ${{ steps.box.outputs.folder }}

  # It runs the agent's code, so it has no secrets.
  test:
    needs: agent
    if: needs.agent.outputs.changed == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: box
          path: ${{ runner.temp }}/box
      - run: git apply --index "$RUNNER_TEMP/box/changes.patch"
      - run: make test

  # It can write, so it runs nothing of the repository's. The digest comes from the first job,
  # since the tests could have replaced the artifact.
  pull-request:
    needs: [agent, test]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: box
          path: ${{ runner.temp }}/box
      - name: Open the pull request
        env:
          GH_TOKEN: ${{ github.token }}
          PATCH_SHA256: ${{ needs.agent.outputs.patch-sha256 }}
          TASK: ${{ inputs.task }}
        run: |
          patch=$RUNNER_TEMP/box/changes.patch
          branch=agent/$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT
          echo "$PATCH_SHA256  $patch" | sha256sum --check
          git apply --cached "$patch"
          git -c user.name=agent -c user.email=agent@users.noreply.github.com \
            commit --quiet --message "Apply the agent's changes" --message "$TASK"
          git push origin "HEAD:refs/heads/$branch"
          gh pr create --base "$GITHUB_REF_NAME" --head "$branch" \
            --title "The agent's changes" --body "$TASK"
