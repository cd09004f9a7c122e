"""What users call from their own tests: `claim_tests`, the fakes, and scenarios for Hypothesis."""
