"""Packs the program, its libraries from this environment and the guard into a wheel, and prints its path."""

import argparse
import importlib.metadata
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "python"))

from candor import __version__  # noqa: E402

TAG = "py3-none-linux_x86_64"


def own_libraries(program: Path, prefixes: list[Path]) -> dict[str, Path]:
    """By the names that they are loaded under. torch's come with torch, and the C library with the system."""
    listing = subprocess.check_output(["ldd", program], text=True)
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (/\S+)", listing)}
    folders = [(prefix / "lib").resolve() for prefix in prefixes]
    return {name: path for name, path in found.items() if path.parent in folders and not name.startswith("libgomp")}


def add_program(program: Path, libraries: dict[str, Path], folder: Path) -> None:
    (folder / "lib").mkdir(parents=True)
    for name, library in libraries.items():
        shutil.copyfile(library, folder / "lib" / name)
    shutil.copy(program, folder / "candor")
    subprocess.run(["x86_64-conda-linux-gnu-strip", "--strip-debug", *folder.glob("lib/*")], check=True)
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/lib", folder / "candor"], check=True)
    for library in folder.glob("lib/*-candor.so*"):  # FFmpeg's would look in the environment that built them
        subprocess.run(["patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", library], check=True)


def add_licences(libraries: dict[str, Path], folder: Path) -> None:
    """Those of the conda packages that own the libraries. The texts are in the solver's cache, if it is kept."""
    prefix = Path(sys.prefix).resolve()
    files = {str(path.relative_to(prefix)) for path in libraries.values() if path.is_relative_to(prefix)}
    folder.mkdir()
    lines = []
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if files.isdisjoint(package["files"]):
            continue
        lines.append(f"{package['name']} {package['version']}: {package.get('license')}\n")
        texts = Path(package.get("extracted_package_dir") or record, "info/licenses")
        if texts.is_dir():
            shutil.copytree(texts, folder / package["name"])
        else:
            print(f"no licence text was found for {package['name']}, so the wheel only names it", file=sys.stderr)
    (folder / "LIBRARIES.txt").write_text("".join(lines))


def add_guard(package: Path) -> None:
    """Its C++ travels as source, as in the guard's own wheel."""
    shutil.copytree(ROOT / "python/candor", package, ignore=shutil.ignore_patterns("__pycache__"))
    for layer in ("diag", "rules", "guard"):
        shutil.copytree(ROOT / "src" / layer, package / "src" / layer, ignore=shutil.ignore_patterns("CMakeLists.txt"))


def add_metadata(folder: Path, version: str) -> None:
    folder.mkdir()
    shutil.copy(ROOT / "LICENSE", folder)
    (folder / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: candor\nVersion: {version}\nRequires-Python: >=3.10\n"
    )
    (folder / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: candor\nRoot-Is-Purelib: false\nTag: {TAG}\n")
    (folder / "entry_points.txt").write_text("[console_scripts]\ncandor = candor.program:main\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("out", type=Path, help="the folder for the wheel")
    parser.add_argument("--ffmpeg", type=Path, help="the build of tools/ffmpeg.sh that the program links")
    args = parser.parse_args()

    torch = importlib.metadata.version("torch").partition("+")[0]
    version = f"{__version__}+torch{torch}"
    libraries = own_libraries(args.program, [Path(sys.prefix), *([args.ffmpeg] if args.ffmpeg else [])])
    args.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        add_guard(Path(scratch, "candor"))
        add_program(args.program, libraries, Path(scratch, "candor/trainer"))
        Path(scratch, "candor/trainer/torch").write_text(torch)
        metadata = Path(scratch, f"candor-{version}.dist-info")
        add_metadata(metadata, version)
        add_licences(libraries, metadata / "licenses")
        if args.ffmpeg:
            shutil.copytree(args.ffmpeg / "licenses", metadata / "licenses/ffmpeg")
        subprocess.run([sys.executable, "-m", "wheel", "pack", "--dest-dir", args.out, scratch], stdout=2, check=True)
    print(args.out / f"candor-{version}-{TAG}.whl")


if __name__ == "__main__":
    main()
