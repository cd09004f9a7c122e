"""The benchmark on public programs. `python -m field --help` lists its commands, and README.md here has the format."""
