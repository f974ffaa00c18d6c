"""Scenarios for data whose layout is to be recognised."""

from candor_cli import TINY, candor
from scans import save, scan
from scenarios import SETTLED, scenario


@scenario
def layout_unknown(faulty):
    for name in "abc":
        save(f"photos/{name}.png", scan(name)[0])
    return candor("check", "photos" if faulty else ".", TINY, SETTLED)
