"""Speed and search quality, as ratios within one run. See docs/benchmarks.md."""
