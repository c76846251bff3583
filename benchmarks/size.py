"""What `pip install` puts on the disk."""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def installed_size():
    with tempfile.TemporaryDirectory(prefix="editdesk-bench-") as folder:
        source, venv = Path(folder, "source"), Path(folder, "venv")
        subprocess.run(["git", "clone", "--quiet", ROOT, source], check=True)
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        install = [
            venv / "bin" / "pip",
            "install",
            "--quiet",
            "--constraint",
            source / "constraints.txt",
            source,
        ]
        subprocess.run(install, check=True, capture_output=True)
        megabytes = int(subprocess.check_output(["du", "-sm", venv]).split()[0])
    yield "Installed size, with pip itself", f"{megabytes} MB", "380 MB"
