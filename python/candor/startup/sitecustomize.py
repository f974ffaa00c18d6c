"""`candor run` puts this folder on PYTHONPATH, so that each Python of the program starts the guard with torch."""

import contextlib
import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False  # typing is slow to import
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType

HERE = os.path.dirname(os.path.abspath(__file__))


class GuardFinder:
    """Finds torch as the other finders would, and starts the guard once it has been imported."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "importlib.machinery.ModuleSpec | None":
        if name == "candor":  # the program's Python need not be the one in which it is installed
            return importlib.util.spec_from_file_location(name, os.path.join(os.path.dirname(HERE), "__init__.py"))
        if name != "torch":
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or spec.loader is None:
            return spec
        import_torch = spec.loader.exec_module

        def exec_module(module: "ModuleType") -> None:
            import_torch(module)
            importlib.import_module("candor.session").start_or_exit()

        spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec


sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != HERE]
sys.meta_path.insert(0, GuardFinder())
with contextlib.suppress(KeyError, OSError):  # a daemon may outlive `candor run`
    open(os.path.join(os.environ["CANDOR_GUARD_SPOOL"], "reached"), "w").close()

hidden = importlib.machinery.PathFinder.find_spec("sitecustomize")
if hidden is not None and hidden.loader is not None:
    sys.modules["sitecustomize"] = importlib.util.module_from_spec(hidden)
    hidden.loader.exec_module(sys.modules["sitecustomize"])
