"""What the guard must see to on a GPU alone, on the simulated device."""

import pytest
from guarded import marked_line, run
from simulated import events_in


def on_device(script, **settings):
    return run(script, device="there", **settings)


MISPLACED = {
    "batch": ("model.cuda()\nfor x, y in batches(X, Y):\n    model(x)  # here", "DataLoader"),
    "labels": (
        "model.cuda()\nfor x, y in batches(X, Y):\n    F.cross_entropy(model(x.cuda()), y)  # here",
        "DataLoader",
    ),
    "model": ("model(X.cuda())  # here", "a weight that was not moved"),
    "convolution": ("nn.Conv1d(6, 2, 1).cuda()(X[:, :, None])  # here", "64x6x1 (float32) on cpu"),
    "mask": ("mask = torch.ones(64, 6).tril()\nX.cuda() * mask  # here", "makes it on cpu"),
    "two devices": ("X.cuda(0) + X.cuda(1)  # here", "on cuda:1"),
    "numpy": ("X.cuda().numpy()  # here", ".cpu()"),
}


@pytest.mark.parametrize("name", MISPLACED)
def test_a_tensor_on_another_device_is_named(name):
    script, words = MISPLACED[name]
    outcome = on_device(script)
    finding = outcome.finding("device-mismatch")
    assert (finding["where"]["line"], words in str(finding)) == (marked_line(), True), outcome.stderr


@pytest.mark.parametrize("way_out", ["cpu()", "tolist()", "to('cpu', non_blocking=True)"])
def test_what_a_clamped_index_gave_never_reaches_the_host(way_out):
    outcome = on_device(f"Y[5] = 64\nrows = X.cuda()[Y.cuda()]  # here\nprint(rows.{way_out})")
    assert (outcome.stdout, outcome.finding("index-out-of-range")["where"]["line"]) == ("", marked_line())


def test_a_check_that_was_made_on_another_stream_is_waited_for():
    outcome = on_device("""
    Y[5] = 64
    x, y, side = X.cuda(), Y.cuda(), torch.Stream(device="cuda")
    side.wait_stream(torch.accelerator.current_stream())
    with side:
        x[y]  # here
    x.sum().item()
    """)
    assert [(finding["code"], finding["where"]["line"]) for finding in outcome["findings"]] == [
        ("index-out-of-range", marked_line())
    ]


def test_nothing_is_launched_in_the_pool_of_a_compiled_graph():
    script = """
    x, y = X.cuda(), Y.cuda()
    torch._C._cuda_beginAllocateCurrentThreadToPool(0, (0, 1))
    x[y].exp()
    torch._C._cuda_endAllocateToPool(0, (0, 1))
    """
    on_device(script, env={"SIMULATED_CUDA_TRACE": "trace"}).succeeded()
    assert events_in("trace")["kernel"] == 2
    assert on_device(script + "x[y + 64].cpu()").finding("index-out-of-range")


def test_a_step_waits_once():
    def waits(epochs):
        script = f"""
        model = nn.Sequential(nn.Embedding(3, 6), mlp())
        fit(model, batches(Y, size=1), lambda y: -model(y).log_softmax(1).gather(1, y[:, None]).mean(), {epochs})
        """
        run(script, device="used", env={"SIMULATED_CUDA_TRACE": f"trace{epochs}"}).succeeded()
        return events_in(f"trace{epochs}")["wait"]

    # In its first 200 steps the guard also studies how the program learns.
    assert 64 <= waits(6) - waits(5) < 64 * 1.2


def test_strict_stops_the_update_that_would_apply_a_nan():
    script = """
    optimizer = torch.optim.SGD(model.parameters(), 1)
    (model(X) * 0).sqrt().sum().backward()
    try:
        optimizer.step()
    except RuntimeError:
        print(all(weight.isfinite().all() for weight in model.parameters()))
    """
    assert run(script, device="used", strict=True).stdout == "True\n"
