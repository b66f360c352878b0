"""What each kind of job does to an output, through a Revision."""
