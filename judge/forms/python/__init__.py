"""Submissions in Python: what their forms share. Only a submission's process imports torch here."""
