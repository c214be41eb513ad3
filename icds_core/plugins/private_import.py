"""Importing a user's files under a package name of their own.

Python would reuse any module of the same name: one from before an edit, another plug-in's `helper`, or our `tasks`.
Then the code that runs would not be the code that the results are keyed by.
"""

import builtins
import importlib
import sys
from collections.abc import Collection, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from icds_core.plugins.imported_files import note


class PrivatePackage:
    def __init__(self, name: str, roots: Sequence[Path], own_names: Collection[str]) -> None:
        self._name, self._own_names = name, own_names
        self._builtins = {**vars(builtins), "__import__": self._import}
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(root) for root in roots]
        sys.modules[name] = module_from_spec(spec)
        sys.meta_path.insert(0, self)
        if str(roots[0]) not in sys.path:
            sys.path.append(str(roots[0]))  # for what is imported by name at run time, as by a pickle
        importlib.invalidate_caches()

    def import_module(self, module: str) -> ModuleType:
        return importlib.import_module(f"{self._name}.{module}")

    def run_file(self, file: Path) -> ModuleType:
        name = f"{self._name}.{file.stem.replace('.', '_')}"
        spec = spec_from_file_location(name, file, loader=_Loader(name, str(file), self._builtins))
        assert spec is not None and spec.loader is not None
        sys.modules[name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def find_spec(self, fullname: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if not fullname.startswith(f"{self._name}."):
            return None
        spec = PathFinder.find_spec(fullname, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(fullname, spec.loader.path, self._builtins)
        return spec

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        top = name.partition(".")[0]
        if level or top not in self._own_names:
            module = builtins.__import__(name, globals, locals, fromlist, level)
            note(getattr(sys.modules.get(name, module), "__file__", None), sys._getframe())  # it may not run again
            return module
        module = builtins.__import__(f"{self._name}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self._name}.{top}"]


class _Loader(SourceFileLoader):
    def __init__(self, fullname: str, path: str, own_builtins: dict[str, Any]) -> None:
        super().__init__(fullname, path)
        self._builtins = own_builtins

    def exec_module(self, module: ModuleType) -> None:
        # From the source: cached bytecode goes by the second in which a file was saved.
        vars(module)["__builtins__"] = self._builtins
        exec(compile(self.get_data(self.path), self.path, "exec", dont_inherit=True), vars(module))
