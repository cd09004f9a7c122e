"""Correct implementations to learn from. They import only `delegate_check.contract`, so they can be copied out."""
