"""The machine and the versions that a run's figures belong to."""

import os
import platform
import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import psutil


def conditions(postgres, peers):
    server = subprocess.run([postgres.programs / "postgres", "--version"], capture_output=True, text=True, check=True)
    return {
        "date": datetime.now(UTC).date().isoformat(),
        "processor": _processor(),
        "cores": os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30),
        "busy_percent": psutil.cpu_percent(interval=1),
        "versions": {
            "Python": platform.python_version(),
            "PostgreSQL": server.stdout.split()[2],
            **{peer.title: peer.version for peer in peers if not peer.variant},
        },
    }


def _processor():
    described = Path("/proc/cpuinfo")
    named = described.exists() and re.search(r"model name\s*: (.+)", described.read_text())
    return named[1] if named else platform.machine()
