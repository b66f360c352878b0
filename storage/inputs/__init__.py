"""Which files a job names, and under which options they are read."""
