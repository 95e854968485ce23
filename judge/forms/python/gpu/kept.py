"""The builds that one process of a grading hands on to the next.

A submission can put anything here. So the judge never opens the archive, and no later grading
gets it.
"""

import json
import os
import zipfile
from pathlib import Path

VARIABLE = "JUDGE_KEPT"
FOLDER = "kept"
TRITON = "triton"
PREBUILT: dict[Path, bytes] = {}
"""What the fork server has built for all its children, by its place in the folder."""


class Kept:
    def __init__(self, workdir: Path) -> None:
        self.folder = workdir / FOLDER
        for place, content in PREBUILT.items():
            (self.folder / place).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / place).write_bytes(content)
        self._handed_on = self._files()

    def pack(self, fd: int) -> None:
        """Writes nothing if nothing is new."""
        if (files := self._files()) != self._handed_on:
            with os.fdopen(fd, "wb", closefd=False) as file, zipfile.ZipFile(file, "w") as archive:
                for path in files:
                    archive.writestr(str(path.relative_to(self.folder)), path.read_bytes())
            self._handed_on = files

    def unpack(self, fd: int) -> None:
        with os.fdopen(fd, "rb", closefd=False) as file, zipfile.ZipFile(file) as archive:
            archive.extractall(self.folder)
        # Triton lists each kernel's files by their whole paths, which were another folder's.
        for group in self.folder.glob(f"{TRITON}/*/__grp__*"):
            names = json.loads(group.read_bytes())["child_paths"]
            paths = {name: str(group.with_name(name)) for name in names}
            group.write_text(json.dumps({"child_paths": paths}))
        self._handed_on = self._files()

    def _files(self) -> set[Path]:
        return {path for path in self.folder.rglob("*") if path.is_file()}
