"""What the pytest plugin and `claim_tests` do once they are used."""
