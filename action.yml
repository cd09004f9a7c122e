name: delegate-check
description: Check a delegation adapter against faithful fakes, and upload the evidence.

inputs:
  arguments:
    description: Such as `subject.py --shard 1/4`. They are split as a shell splits them, and nothing is expanded.
    default: ""
  merge:
    description: A glob of evidence folders, such as `shards/*`. With it, the action runs `merge` in place of `run`.
    default: ""
  out:
    description: The evidence folder.
    default: evidence
  artifact:
    description: The name to upload the evidence under. Empty for no upload.
    default: evidence
  extras:
    description: Extras of delegate-check to install, such as `sandbox,host`.
    default: ""
  working-directory:
    description: Where the subject and its settings are.
    default: .

outputs:
  exit-code:
    description: 0 the gate holds, 1 it fails, 2 bad input, 3 inconclusive, 4 a bug in delegate-check.
    value: ${{ steps.check.outputs.exit-code }}

runs:
  using: composite
  steps:
    # Into the job's own Python, because the adapter is imported. A version that the project pinned stays, and gets the extras.
    - name: Install delegate-check
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: |
        if ! version=$(python -c 'from importlib.metadata import version; print(version("delegate-check"))' 2>/dev/null); then
          python -m pip install "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"
        elif [ -n "$EXTRAS" ]; then
          python -m pip install "delegate-check[$EXTRAS]==$version"
        fi

    # Inputs reach the script as variables, so none of them can become shell code.
    - name: Check
      id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MERGE: ${{ inputs.merge }}
        ARGUMENTS: ${{ inputs.arguments }}
        OUT: ${{ inputs.out }}
      run: |
        code=0
        python - <<'PYTHON' || code=$?
        import glob, os, shlex, sys
        merge, arguments, out = (os.environ[name] for name in ("MERGE", "ARGUMENTS", "OUT"))
        command = ["merge", *(sorted(glob.glob(merge)) or [merge])] if merge else ["run"]
        os.execv(sys.executable, [sys.executable, "-m", "delegate_check", *command, *shlex.split(arguments), f"--out={out}"])
        PYTHON
        echo "exit-code=$code" >> "$GITHUB_OUTPUT"
        echo "evidence=$(realpath -- "$OUT")" >> "$GITHUB_OUTPUT"
        exit "$code"

    - name: Upload the evidence
      if: ${{ !cancelled() && inputs.artifact != '' && steps.check.outputs.evidence != '' }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.check.outputs.evidence }}
