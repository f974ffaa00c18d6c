"""Makes a conda-forge environment with py-rattler, for a machine that has no conda.

solve.py PREFIX SPEC...
"""

import asyncio
import sys

import rattler


async def make_environment(prefix: str, specs: list[str]) -> None:
    parsed = [rattler.MatchSpec(spec, strict=False) for spec in specs]  # the strict form rejects name=version=build
    records = await rattler.solve(["conda-forge"], parsed, virtual_packages=rattler.VirtualPackage.detect())
    # The other solvers run the packages' link scripts too.
    await rattler.install(records, prefix, execute_link_scripts=True, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    try:
        asyncio.run(make_environment(sys.argv[1], sys.argv[2:]))
    except Exception as error:  # rattler's errors share no base class, and their text says it all
        sys.exit(f"py-rattler: {type(error).__name__}: {error}")
