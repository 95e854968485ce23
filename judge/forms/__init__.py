"""From a submission's source to something that runs."""
