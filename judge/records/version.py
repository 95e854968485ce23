VERSION = "0.1.0"
BUDGET_VERSION = 2
"""Part of every challenge's version. Raise it in a release that changes any tolerance."""
