"""The `candor` command of the wheel that holds the whole program. It starts that on the torch that pip installed."""

import importlib.metadata
import os
import ssl
import sys
from pathlib import Path

from . import launch

TRAINER = Path(__file__).with_name("trainer")


def refuse(cause: str, fix: str) -> int:
    print(f"error[version-skew]: this candor can't start\n  cause: {cause}\n  fix:   {fix}", file=sys.stderr)
    return 1


def main() -> int:
    if sys.argv[1:2] == ["run"]:  # the guard is compiled for any torch
        return launch.main()
    wanted = (TRAINER / "torch").read_text()
    try:
        torch = importlib.metadata.distribution("torch")
    except importlib.metadata.PackageNotFoundError:
        return refuse("this Python has no torch", f"pip install torch=={wanted}")
    found, _, variant = torch.version.partition("+")
    libraries = Path(str(torch.locate_file("torch/lib")))
    if found != wanted:
        return refuse(
            f"it was built for torch {wanted}, and this Python has {found}",
            f"install the wheel whose name has +torch{found}, which `./dev wheel {found}` builds",
        )
    if not (libraries / "libtorch_cuda.so").exists():
        return refuse(f"this torch ({variant or found}) has no CUDA", f"pip install torch=={wanted} from PyPI")
    search = os.pathsep.join(filter(None, [str(libraries), os.environ.get("LD_LIBRARY_PATH")]))
    # The wheel's libcurl would look for the certificates of the machine that built it.
    certificates = {"SSL_CERT_FILE": ssl.get_default_verify_paths().cafile or ""}
    return os.execve(
        TRAINER / "candor", ["candor", *sys.argv[1:]], {**certificates, **os.environ, "LD_LIBRARY_PATH": search}
    )
