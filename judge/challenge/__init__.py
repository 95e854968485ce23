"""Challenge directories: signatures, limits, cases and their inputs."""
