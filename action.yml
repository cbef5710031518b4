name: adjudge
description: Judge an LLM application's answers, and gate the release on the result.

inputs:
  cases:
    description: The file of cases. By default, the one that adjudge.yaml names.
    default: ""
  baseline:
    description: A committed .jsonl run file to measure drops and rises from.
    default: ""
  run-args:
    description: More options for `adjudge run`, quoted as in a POSIX shell.
    default: ""
  gate-args:
    description: The rules for `adjudge gate`, unless adjudge.yaml has them.
    default: ""
  working-directory:
    description: The folder with adjudge.yaml. Paths in the other inputs start here.
    default: "."
  store:
    description: The folder of the store.
    default: .adjudge
  cache:
    description: Keep the store and the embedded models between runs, so that only changed answers are judged.
    default: "true"
  comment:
    description: Keep one comment with the summary on the pull request. It needs `pull-requests` set to write.
    default: "false"
  github-token:
    description: The token for the comment.
    default: ${{ github.token }}

outputs:
  result:
    description: pass, fail or inconclusive. The step succeeds only on pass.
    value: ${{ steps.gate.outputs.result }}
  run:
    description: The path of the run file, which can become the next baseline.
    value: ${{ steps.prepare.outputs.folder }}/run.jsonl
  junit:
    description: The path of the JUnit XML.
    value: ${{ steps.prepare.outputs.folder }}/junit.xml
  markdown:
    description: The path of the summary, which is also in the job's step summary.
    value: ${{ steps.prepare.outputs.folder }}/summary.md

runs:
  using: composite
  steps:
    # Into the job's own Python, so that --target can import the application.
    - name: Install adjudge
      shell: bash
      run: python -m pip install --quiet "$GITHUB_ACTION_PATH"

    - name: Prepare
      id: prepare
      shell: python
      working-directory: ${{ inputs.working-directory }}
      env:
        STORE: ${{ inputs.store }}
      run: |
        import os, tempfile

        with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as outputs:
            print(f"store={os.path.abspath(os.environ['STORE'])}", file=outputs)
            print(f"folder={tempfile.mkdtemp(prefix='adjudge-', dir=os.environ['RUNNER_TEMP'])}", file=outputs)
            print(f"nonce={os.urandom(8).hex()}", file=outputs)

    # A cache cannot be changed, so each run saves under a new key and restores the newest.
    - name: Restore the store
      id: store
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.prepare.outputs.store }}
        key: adjudge-store-${{ runner.os }}-${{ steps.prepare.outputs.nonce }}
        restore-keys: adjudge-store-${{ runner.os }}-

    - name: Restore the embedded models
      id: models
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ~/.cache/huggingface
        key: adjudge-models-${{ runner.os }}-${{ steps.prepare.outputs.nonce }}
        restore-keys: adjudge-models-${{ runner.os }}-

    - name: Judge and gate
      id: gate
      shell: python
      working-directory: ${{ inputs.working-directory }}
      env:
        CASES: ${{ inputs.cases }}
        BASELINE: ${{ inputs.baseline }}
        RUN_ARGS: ${{ inputs.run-args }}
        GATE_ARGS: ${{ inputs.gate-args }}
        STORE: ${{ steps.prepare.outputs.store }}
        FOLDER: ${{ steps.prepare.outputs.folder }}
      run: |
        import os, shlex, subprocess, sys
        from pathlib import Path

        env, models = os.environ, Path.home() / ".cache" / "huggingface"
        run_file, junit, markdown = (Path(env["FOLDER"], name) for name in ("run.jsonl", "junit.xml", "summary.md"))
        run_args = [*filter(None, [env["CASES"]]), *shlex.split(env["RUN_ARGS"]), "--out", run_file]
        gate_args = [run_file, *shlex.split(env["GATE_ARGS"]), "--junit", junit, "--markdown", markdown]
        if env["BASELINE"]:
            gate_args += ["--baseline", env["BASELINE"]]

        def adjudge(*arguments):
            return subprocess.call([sys.executable, "-m", "adjudge", *arguments, "--store", env["STORE"]])

        # Answers are printed below, and a line of one must not be taken for a workflow command.
        token, had_models = os.urandom(16).hex(), set(models.glob("*/*"))
        print(f"::stop-commands::{token}", flush=True)
        status = adjudge("run", *run_args)
        if status in (0, 3):  # an incomplete run is for the gate to weigh
            status = adjudge("gate", *gate_args)
        print(f"::{token}::", flush=True)
        with open(env["GITHUB_OUTPUT"], "a", encoding="utf-8") as outputs:
            print(f"downloaded={str(set(models.glob('*/*')) > had_models).lower()}", file=outputs)
            if markdown.exists():
                print("result=" + {0: "pass", 1: "fail", 3: "inconclusive"}.get(status, ""), file=outputs)
        sys.exit(status)

    # Also after a failure: the judge's replies were paid for.
    - name: Save the store
      if: always() && steps.store.outputs.cache-primary-key != ''
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.prepare.outputs.store }}
        key: ${{ steps.store.outputs.cache-primary-key }}

    - name: Save the embedded models
      if: always() && inputs.cache == 'true' && steps.gate.outputs.downloaded == 'true'
      uses: actions/cache/save@v5
      with:
        path: ~/.cache/huggingface
        key: ${{ steps.models.outputs.cache-primary-key }}

    - name: Comment on the pull request
      if: always() && inputs.comment == 'true' && steps.gate.outputs.result != '' && github.event.pull_request.number
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.github-token }}
        GH_REPO: ${{ github.repository }}
        NUMBER: ${{ github.event.pull_request.number }}
        SUMMARY: ${{ steps.prepare.outputs.folder }}/summary.md
      run: |
        # The mark tells this job's comment from those that other workflows post under the same name.
        mark="<!-- adjudge $GITHUB_JOB -->"
        printf '%s\n' "$mark" | cat - "$SUMMARY" > "$SUMMARY.comment"
        address="repos/$GH_REPO/issues/$NUMBER/comments" method=POST
        ours=$(gh api --paginate "$address" --jq ".[] | select(.body | startswith(\"$mark\")) | .id" | tail -n 1) || ours=""
        if [ -n "$ours" ]; then
          address="repos/$GH_REPO/issues/comments/$ours" method=PATCH
        fi
        gh api --silent --method "$method" "$address" --field "body=@$SUMMARY.comment" ||
          echo "::warning::The comment was not posted. A pull request from a fork has no right to write one."
