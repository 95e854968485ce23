"""Run by root: executes Python with these arguments as a user without privileges.

An interpreter or a checkout under /root is closed to that user. So, in a mount namespace of this
process's own, the closed directory is covered with an empty one and only they are put back.
"""

import os
import stat
import sys
from pathlib import Path

from judge.sandbox.warden import kernel, namespaces

NOBODY = 65534
BIND, RECURSIVE, PRIVATE = 1 << 12, 1 << 14, 1 << 18

kernel.call("unshare", namespaces.NEWNS)
kernel.call("mount", None, "/", None, RECURSIVE | PRIVATE, None)
os.umask(0o022)
checkout = Path.cwd()
needed = sorted({Path(sys.base_prefix).resolve(), Path(sys.prefix).resolve(), checkout})
for path, descriptor in [(path, os.open(path, os.O_PATH)) for path in needed]:
    for parent in reversed(path.parents):
        if parent.exists() and not parent.stat().st_mode & stat.S_IXOTH:
            kernel.call("mount", "tmpfs", str(parent), "tmpfs", 0, "mode=755")
    if not path.exists():
        path.mkdir(parents=True)
        kernel.call("mount", f"/proc/self/fd/{descriptor}", str(path), None, BIND | RECURSIVE, None)

os.chdir(checkout)
os.setgroups([])
os.setgid(NOBODY)
os.setuid(NOBODY)
os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
