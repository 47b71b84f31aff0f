"""Runs clang-tidy on the files whose content, or whose headers' content, has not passed before.

usage: tidy.py CLANG_TIDY BUILD_DIR FILE...
"""
import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY, BUILD = sys.argv[1], Path(sys.argv[2])
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "spillway/tidy-passed"
FLAGS = ["-std=c++20", "-I.", "-isystem", str(BUILD / "generated"), "--gcc-toolchain=/usr",
         "--sysroot=/", "-w"]
INCLUDE = re.compile(rb'^#include "([^"]+)"', re.M)


def digest(source: str) -> str:
    """Hashes a file with every project header that it reaches, and the checks in force."""
    result = hashlib.sha256(Path(".clang-tidy").read_bytes() + source.encode())
    pending, seen = [source], {source}
    while pending:
        name = pending.pop()
        for path in (Path(name), BUILD / "generated" / name):
            if path.is_file():
                text = path.read_bytes()
                result.update(text)
                fresh = sorted({found.decode() for found in INCLUDE.findall(text)} - seen)
                seen.update(fresh)
                pending += fresh
    return result.hexdigest()


def check(source: str) -> bool:
    mark = CACHE / digest(source)
    if mark.exists():
        return True
    run = subprocess.run(["nice", TIDY, "--quiet", source, "--", *FLAGS], text=True,
                         stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if run.returncode:
        print(run.stdout, flush=True)
        return False
    mark.touch()
    return True


CACHE.mkdir(parents=True, exist_ok=True)
with ThreadPoolExecutor(os.cpu_count()) as pool:
    sys.exit(not all(list(pool.map(check, sys.argv[3:]))))
