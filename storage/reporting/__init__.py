"""What a commit tells people: the summary, its notes and the report."""
