"""What a matrix means for a CI job: evidence, baselines, settings and shards."""
