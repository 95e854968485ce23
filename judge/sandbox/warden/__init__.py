"""The processes between the judge and a confined command.

    judge ── warden ── init ── command ── ...

The warden stays outside: it measures the tree, and ends it. Init enters the namespaces and reaps.
The command locks itself in. Then it executes a program or, in a fork, goes on in Python.

This package starts once per command under `python -I -S`, so it imports only relatively, and
none of the standard library's slow modules (dataclasses, typing, re, pathlib). Hence the
modules here set aside the lint rules that ask for pathlib.
"""
