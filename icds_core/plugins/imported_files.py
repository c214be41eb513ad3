"""The user's files that a plug-in loads from anywhere else: through `sys.path`, `PYTHONPATH`, or by a computed name.

No reading of its source can find them all, so they are also noted as they run.
"""

import sys
import sysconfig
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path
from types import FrameType
from typing import Any

import psutil

_OURS = [Path(__file__).resolve().parents[2] / name for name in ("icds_core", "tasks", "flows")]
_LIBRARIES = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")]

_ARCHIVES = (".zip", ".egg", ".pyz", ".whl")  # which Python imports from

_owners: dict[str, set[str]] = defaultdict(set)  # the plug-ins that each source file belongs to
_seen: dict[str, set[Path]] = defaultdict(set)  # by plug-in


@cache
def is_users(path: Path) -> bool:
    """Neither Python's own, nor installed, nor ours."""
    real = path.resolve()
    return not any(part in ("site-packages", "dist-packages") for part in real.parts) and not any(
        map(real.is_relative_to, [*_OURS, *_LIBRARIES])
    )


def note(name: str | None, frame: FrameType | None) -> None:
    """Puts a file down to every plug-in whose code led to `frame`."""
    if name and name.endswith((".py", ".so", ".pyd")) and is_users(file := Path(name).absolute()):
        file = next((each for each in file.parents if each.suffix in _ARCHIVES and each.is_file()), file)
        while frame:
            for plugin in _owners.get(frame.f_code.co_filename, ()):
                _seen[plugin].add(file.resolve())
            frame = frame.f_back


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec":
        note(getattr(arguments[0], "co_filename", None), sys._getframe())
    elif event == "open" and isinstance(arguments[0], str | Path) and str(arguments[0]).endswith(".py"):
        caller = sys._getframe().f_back  # as in exec(open(file).read()), where the code has no file name
        while caller and caller.f_globals.get("__name__", "").partition(".")[0] in ("pathlib", "codecs"):
            caller = caller.f_back
        if caller and caller.f_code.co_filename in _owners:
            note(str(arguments[0]), caller)


def watch(plugin: str, files: Iterable[Path]) -> None:
    if not _owners:
        sys.addaudithook(_audit)
    for file in files:
        _owners[str(file)].add(plugin)


def seen(plugin: str) -> set[Path]:
    return {file for file in _seen[plugin] if file.is_file()}


def forget_old_copies(files: Collection[Path]) -> None:
    """Python would reuse a module from before an edit, or bytecode that was saved in the same second as one."""
    changed = {file.resolve(): file.stat().st_mtime for file in files if file.is_file() and is_users(file)}
    for file in (file for file in changed if file.suffix == ".py"):
        with suppress(OSError):
            if (compiled := Path(cache_from_source(str(file)))).stat().st_mtime < changed[file] + 2:
                compiled.unlink()
    if max(changed.values(), default=0) < psutil.Process().create_time() - 2:
        return
    names = {file.name for file in changed if file.suffix in (".py", *_ARCHIVES)}
    for name, module in list(sys.modules.items()):
        file = Path(str(getattr(module, "__dict__", {}).get("__file__")))
        is_old = names.intersection(file.parts) and changed.keys() & {file.resolve(), *file.resolve().parents}
        if is_old and not name.startswith(("__", "icds_plugin_")):
            del sys.modules[name]
