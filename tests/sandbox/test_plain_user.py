import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CHECKOUT = HERE.parents[1]


@pytest.mark.long
@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run as a plain user")
def test_the_same_tests_pass_without_root():
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("root cannot make a mount namespace here")
    files = [HERE / f"test_{name}.py" for name in ("escapes", "caps", "survival", "confined")]
    options = ["-q", "-rs", "-p", "no:cacheprovider", "-p", "pytest_timeout"]
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, 65534, 65534)
        result = subprocess.run(
            [sys.executable, HERE / "as_plain_user.py", "-m", "pytest", *options, *files],
            cwd=CHECKOUT,
            env={
                "PATH": os.defpath,
                "HOME": home,
                "TMPDIR": home,
                "PYTHONPATH": str(CHECKOUT),
                "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            },
            capture_output=True,
            text=True,
        )
    assert result.returncode == 0, result.stdout + result.stderr
    if "SKIPPED" in result.stdout:
        pytest.skip(f"a plain user lacks a layer here:\n{result.stdout}")
