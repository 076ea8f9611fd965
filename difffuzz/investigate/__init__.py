"""From a failure to a finding: drop duplicates, shrink, confirm, describe and save."""
