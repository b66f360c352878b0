"""What every other folder here uses: names, patterns and messages."""
