"""Which files a job reads, how it knows them again, and the reading of one."""
