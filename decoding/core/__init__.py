"""What every other folder shares: options, results, sources and charsets."""
