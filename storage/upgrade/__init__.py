"""Opens outputs in format versions 1 and 2. Their next commit makes them version 3."""
