"""The simulated device catches a planted mistake of each kind, and takes the mended program."""

import signal

import pytest
from guarded import run
from simulated import events_in

pytestmark = pytest.mark.usefixtures("work")
TRACED = {"SIMULATED_CUDA_TRACE": "trace"}


def on_device(script, **env):
    return run(script, guard=False, device="there", env=env)


SIDE_STREAM = """
side, own = torch.Stream(device="cuda"), torch.accelerator.current_stream()
x = X.cuda()
side.wait_stream(own)
with side:
    y = x * 2
{}
y.sum()
"""
TWINS = {
    "host and device": ("X.cuda() + X{}", "", ".cuda()", "found at least two devices, cuda:0 and cpu"),
    "two devices": ("X.cuda(0) @ X.cuda({}).t()", "1", "0", "found at least two devices, cuda:0 and cuda:1"),
    "no such device": ("X.cuda({})", "2", "1", "invalid device ordinal"),
    "too much memory": ("torch.empty(2**{}, device='cuda')", "32", "20", "OutOfMemoryError"),
    "streams": (SIDE_STREAM, "", "own.wait_stream(side)", "races with a write on another stream"),
    "atomics": (
        "torch.use_deterministic_algorithms(True)\n"
        "F.avg_pool{0}d(torch.ones([2] * ({0} + 2), device='cuda', requires_grad=True), 2).sum().backward()",
        "3",
        "2",
        "avg_pool3d_backward does not have a deterministic implementation",
    ),
    "a download that has not arrived": (
        "pinned = X.pin_memory().copy_(X.cuda() * 2, non_blocking=True)\n{}\nassert pinned.equal(X * 2)",
        "",
        "torch.cuda.synchronize(0)",
        "AssertionError",
    ),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_mistake_is_refused(name):
    script, mistake, remedy, words = TWINS[name]
    assert words in on_device(script.format(mistake)).stderr
    on_device(script.format(remedy)).succeeded()


def test_the_host_cannot_read_device_memory():
    script = "import ctypes\nx = X{}\nprint(ctypes.c_float.from_address(x.data_ptr()).value)"
    assert on_device(script.format(".cuda()")).status in {-signal.SIGSEGV, -signal.SIGBUS}
    on_device(script.format("")).succeeded()


def test_a_bad_index_is_reported_late_and_for_good():
    outcome = on_device("""
    x = X.cuda()
    rows = x[torch.tensor([64], device="cuda")] * 2
    print("it went on")
    for attempt in (lambda: rows.sum().item(), lambda: x + 1):
        try:
            attempt()
        except RuntimeError as error:
            print(str(error).splitlines()[0])
    """)
    assert outcome.stdout.splitlines() == ["it went on", *["CUDA error: device-side assert triggered"] * 2]


def test_kernels_copies_and_waits_are_counted():
    on_device(
        "x = X.to('cuda', non_blocking=True)\n(x.t() @ x).relu().view(-1).sum().item()\nx[x > 0]", **TRACED
    ).succeeded()
    events = events_in("trace")
    assert [events[kind] for kind in ("upload", "kernel", "wait", "download")] == [1, 5, 2, 1], events
