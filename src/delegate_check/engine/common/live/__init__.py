"""What `--live` needs for any real server. The token and the rules stay in the parent, away from the subject."""
