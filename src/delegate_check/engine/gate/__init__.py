"""The gate: turns the results of a run into a CI job's exit code, using the settings and the baseline."""
