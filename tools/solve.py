"""Makes a conda-forge environment with py-rattler, for a machine that has no conda.

solve.py PREFIX SPEC...
"""

import asyncio
import sys

import rattler


async def make_environment(prefix: str, specs: list[str]) -> None:
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    # The other solvers run the packages' link scripts too.
    await rattler.install(records, prefix, execute_link_scripts=True, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(make_environment(sys.argv[1], sys.argv[2:]))
