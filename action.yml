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
    description: The evidence folder. Without it, `--out` in the arguments, the setting `out`, or `evidence`.
    default: ""
  artifact:
    description: The name to upload the evidence under. Empty for no upload.
    default: evidence
  extras:
    description: Extras of delegate-check to install, such as `host,pytest`.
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
        if ! version=$(python -P -c 'from importlib.metadata import version; print(version("delegate-check"))' 2>/dev/null); then
          python -m pip install "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"
        elif [ -n "$EXTRAS" ]; then
          python -m pip install "delegate-check[$EXTRAS]==$version"
        fi

    # Inputs reach the script as variables, so none of them can become shell code.
    # With -P, a project's own queue.py or glob.py does not take the place of Python's.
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
        python -P - <<'PYTHON' || code=$?
        import argparse, contextlib, glob, os, shlex, sys
        merge, arguments, out = (os.environ[name] for name in ("MERGE", "ARGUMENTS", "OUT"))
        parser = argparse.ArgumentParser("the action", argparse.SUPPRESS, add_help=False, allow_abbrev=False)
        parser.add_argument("--out")
        try:
            given, words = parser.parse_known_args(shlex.split(arguments))
        except ValueError as error:
            parser.error(f"`arguments` cannot be split into words: {error}.")
        if out and given.out and os.path.realpath(out) != os.path.realpath(given.out):
            parser.error("the input `out` and `--out` in `arguments` name different folders. Give one of them.")
        if not (out := out or given.out):
            out = "evidence"
            with contextlib.suppress(Exception):  # The command itself explains bad settings.
                from delegate_check.engine.gate.settings import load_settings
                out = load_settings().out
        with open(os.environ["GITHUB_OUTPUT"], "a") as outputs:
            print(f"evidence={os.path.realpath(out)}", file=outputs)
        command = ["merge", *(sorted(glob.glob(merge)) or [merge])] if merge else ["run"]
        os.execv(sys.executable, [sys.executable, "-P", "-m", "delegate_check", *command, f"--out={out}", *words])
        PYTHON
        echo "exit-code=$code" >> "$GITHUB_OUTPUT"
        exit "$code"

    - name: Upload the evidence
      if: ${{ !cancelled() && inputs.artifact != '' && steps.check.outputs.exit-code != '2' && steps.check.outputs.evidence != '' }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.check.outputs.evidence }}
