"""Building C: for this machine with its own compiler, and for any platform with Zig's."""

import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from sympzoo.models.errors import SympzooError

_ZIG = (sys.executable, "-m", "ziglang", "cc")


def compile_c(sources: list[Path], output: Path, *flags: str, target: str | None = None) -> None:
    """Build for this machine, or for the target that Zig knows by this name."""
    compiler = _cross_compiler(target) if target else _native_compiler()
    command = [*compiler, "-std=c99", "-O2", *flags, *(str(each.absolute()) for each in sources)]
    try:
        subprocess.run([*command, "-o", output, "-lm"], check=True, capture_output=True, text=True)
    except FileNotFoundError:
        raise SympzooError(
            f"C files and FMUs need a C compiler, but {compiler[0]} was not found. Run pip install "
            "ziglang, or install gcc or clang. The environment variable CC may name one."
        ) from None
    except subprocess.CalledProcessError as error:
        raise SympzooError(f"{sources[0].name} does not compile:\n{error.stderr[:2000]}") from None


def require_zig() -> None:
    if not importlib.util.find_spec("ziglang"):
        raise SympzooError("A library for a named platform needs Zig: pip install ziglang")


def _cross_compiler(target: str) -> list[str]:
    require_zig()
    return [*_ZIG, "-target", target, "-s"]


def _native_compiler() -> list[str]:
    """What $CC names, or else `cc`, or else Zig."""
    if named := os.environ.get("CC", "").strip():
        # A Windows path has spaces that part no words, and backslashes that escape nothing.
        return [named] if shutil.which(named) else shlex.split(named.replace("\\", "\\\\"))
    if shutil.which("cc") or not importlib.util.find_spec("ziglang"):
        return ["cc"]
    # Zig would otherwise use every instruction of this processor, which another may lack.
    return [*_ZIG, "-mcpu=baseline", "-s"]
