"""The child process that runs a submission, and the judge's side of it."""
