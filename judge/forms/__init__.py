"""From a submission's source to something that runs: one package for each form."""
