"""Programs that look suspicious and are not. They give the same bits and words as without the guard."""

import re

import pytest
from guarded import run

LOG_TIME = r"W\d{4} [\d:.]+ \d+"
HEALTHY = {
    "a GAN": """
    maker, judge = mlp(6), mlp(1)
    make, tell = torch.optim.Adam(maker.parameters()), torch.optim.RMSprop(judge.parameters())
    for step, (x,) in enumerate(batches(X, size=2)):
        tell.zero_grad(set_to_none=False)
        fake = maker(torch.randn_like(x))
        mixed = ((x + fake.detach()) / 2).requires_grad_()
        (slope,) = torch.autograd.grad(judge(mixed).sum(), mixed, create_graph=True)
        (judge(fake.detach()).mean() - judge(x).mean() + (slope.norm(dim=1) - 1).square().mean()).backward()
        tell.step()
        if step % 5 == 4:
            make.zero_grad()
            (-judge(fake)).mean().backward()
            make.step()
    show(maker, judge)
    """,
    "LBFGS over all batches": """
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=3, line_search_fn="strong_wolfe")
    def closure():
        optimizer.zero_grad()
        loss = sum(F.cross_entropy(model(x), y) for x, y in batches(X, Y, size=2))
        loss.backward()
        return loss
    for _ in range(2):
        optimizer.step(closure)
    show(model)
    """,
    "updates by hand": """
    for x, y in batches(X, Y, size=4):
        F.cross_entropy(model(x), y).backward()
        for parameter in model.parameters():
            parameter.data -= 0.1 * parameter.grad.data
            parameter.grad.data.zero_()
    show(model)
    """,
    "a teacher and an unused head": """
    teacher, net = mlp().eval(), nn.ModuleDict({"used": model, "dropped": mlp(), "idle": mlp()})
    def loss(x):
        net.dropped(x)
        return F.kl_div(net.used(x).log_softmax(1), teacher(x).softmax(1), reduction="batchmean")
    fit(net, batches(X), loss, epochs=3)
    """,
    "a body that joins later": """
    body, head = mlp(6), mlp()
    net, steps = nn.ModuleList([body, head]), iter(range(99))
    def loss(x, y):
        return F.cross_entropy(head(body(x).detach() if next(steps) < 20 else body(x)), y)
    fit(net, batches(X, Y), loss, epochs=3)
    """,
    "pairs compared on purpose": """
    def loss(x, y):
        s = model(x)[:, 0]
        ranking = (s[:, None] - s).relu().mean()
        nearest = (s[:, None] - y.float()).abs().amin(1).mean()
        return ranking + nearest + (model(x) * x[:, :1]).mean() + F.mse_loss(s, torch.ones(()).expand(8))
    fit(model, batches(X, Y), loss)
    """,
    "masks and missing values": """
    T = torch.where(X[:, :3] > 1, math.nan, X[:, :3].sigmoid())
    def loss(x, t):
        s = model(x)
        masked = (s + torch.tensor([1.0, 1, 0]).log()).logsumexp(1).mean()
        scores = F.binary_cross_entropy_with_logits(s, t.nan_to_num(-1), reduction="none")
        return masked + scores[~t.isnan()].mean() + s.masked_fill(s < s.median(1, True)[0], -math.inf).softmax(1).std()
    fit(model, batches(X, T), loss)
    print(T.mean().item(), (torch.zeros(()) / 0).item())
    """,
    "a fused optimizer that skips steps": """
    optimizer, scaler = torch.optim.Adam(model.parameters(), fused=True), torch.amp.GradScaler("cpu", 2.0**30)
    for x, y in batches(X, Y, size=2):
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.float16):
            loss = F.cross_entropy(model(x), y)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    show(model)
    """,
    "carried state, detached": """
    rnn, state, kept = nn.LSTM(6, 4), None, []
    def loss(x):
        global state
        out, state = rnn(x, state and tuple(part.detach() for part in state))
        kept.append(out.detach())
        return out.square().mean()
    fit(rnn, batches(X, size=2), loss)
    """,
    "checkpointing": """
    from torch.utils.checkpoint import checkpoint
    def loss(x, y):
        scores = checkpoint(model, x.requires_grad_(), use_reentrant=True) + checkpoint(model, x, use_reentrant=False)
        return F.cross_entropy(scores, y)
    fit(model, batches(X, Y), loss, epochs=2)
    """,
    "sparse gradients": """
    table = nn.Embedding(3, 2, sparse=True, max_norm=1)
    optimizer = torch.optim.SparseAdam(list(table.parameters()))
    fit(table, batches(Y), lambda y: torch.sparse.mm(torch.eye(8).to_sparse(), table(y)).sum(), 2, optimizer)
    """,
    "other kinds of tensor and mode": """
    from torch.utils.flop_counter import FlopCounterMode
    print(torch.vmap(torch.func.grad(lambda x: model(x).sum()))(X).sum())
    print(torch.func.hessian(lambda x: x.exp().sum())(X[0]))
    print(torch.func.grad(lambda x: F.one_hot(Y[:6], 3).mul(x[:, None]).sum())(X[0]))
    print(torch.fft.fft(X).conj().mul(2).abs().sum(), mlp().to("meta")(X.to("meta")).shape)
    print(torch.nested.nested_tensor([X[:2], X[:3]], layout=torch.jagged).relu().values().sum())
    print(torch.jit.trace(model, X)(X).sum(), torch.export.export(model, (X,)).module()(X).sum())
    with torch.inference_mode():
        print(model(X).relu_().sum(), F.one_hot(Y).sum())
    with FlopCounterMode(display=False) as counter:
        fit(model, batches(X, Y), lambda x, y: F.cross_entropy(model(x), y))
    print(counter.get_total_flops())
    """,
    "several threads": """
    import sys
    from concurrent.futures import ThreadPoolExecutor
    sys.setswitchinterval(1e-5)
    def work(net):
        optimizer = torch.optim.Adam(net.parameters())
        for x, y in DataLoader(TensorDataset(X, Y), 1):
            optimizer.zero_grad()
            F.cross_entropy(net(x), y).backward()
            optimizer.step()
        return net
    show(*ThreadPoolExecutor(4).map(work, [mlp() for _ in range(4)]))
    """,
    "an error in a worker, caught": """
    try:
        list(DataLoader([X[:1], X[:2]], 2, num_workers=1))
    except RuntimeError as error:
        print(type(error))
    """,
    "compiled, with the step inside": """
    optimizer = torch.optim.Adam(model.parameters())
    @torch.compile(backend="aot_eager")
    def step(x, y):
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()
    for x, y in batches(X, Y):
        step(x, y)
    show(model)
    """,
    "classes on the last axis, and a loss kept each epoch": """
    kept = []
    for epoch in range(20):
        for x, y in batches(X.view(16, 4, 6), Y.view(16, 4)):
            scores = model(x).log_softmax(-1)
            loss = F.nll_loss(scores.transpose(1, 2), y) + F.nll_loss(scores.view(-1, 3), y.view(-1))
            loss.backward()
        kept.append(loss)
    print(kept)
    """,
    "a codebook with a moving average": """
    model.codes = codes = nn.Parameter(torch.randn(5, 3))
    def loss(x):
        z = model(x)
        nearest = torch.cdist(z, codes).argmin(1)
        codes.data[nearest] = 0.9 * codes.data[nearest] + 0.1 * z.data
        return F.mse_loss(z, codes[nearest].detach())
    fit(model, batches(X), loss, epochs=2)
    """,
    "an input that is trained": """
    image = X[:4].clone().requires_grad_()
    fit(model, range(20), lambda _: model(image).square().mean(), optimizer=torch.optim.Adam([image]))
    print(image)
    """,
    "meta-learning over many tasks": """
    def after_a_step(x, y):
        weights = dict(model.named_parameters())
        slopes = torch.autograd.grad(F.cross_entropy(model(x), y), list(weights.values()), create_graph=True)
        adapted = {name: weights[name] - 0.1 * slope for name, slope in zip(weights, slopes)}
        return F.cross_entropy(torch.func.functional_call(model, adapted, x), y)
    fit(model, range(2), lambda _: sum(after_a_step(x, y) for x, y in batches(X, Y, size=2)))
    """,
    "gradients copied in, and weights averaged in place": """
    worker, optimizer = mlp(), torch.optim.SGD(model.parameters(), 0.1)
    for x, y in batches(X, Y):
        worker.zero_grad()
        F.cross_entropy(worker(x), y).backward()
        for own, other in zip(model.parameters(), worker.parameters()):
            own.grad = other.grad.clone() if own.grad is None else own.grad.copy_(other.grad)
        optimizer.step()
        worker.load_state_dict(model.state_dict())
    state = model.state_dict()
    for key, value in mlp().state_dict().items():
        state[key].lerp_(value, 0.5)
    model.load_state_dict(state)
    show(model)
    """,
    "kernels, contrasts and straight-through rounding": """
    def loss(x, y):
        s = model(x)
        pairs, places = s @ model(x + 0.1).T, torch.arange(8)
        contrast = F.nll_loss(pairs.log_softmax(1), places) + F.nll_loss(pairs.log_softmax(0), places)
        return contrast - (s[:, :1] - y).square().neg().exp().mean() + (s + (s.round() - s).detach() + s.sign()).mean()
    fit(model, batches(X, Y), loss)
    """,
    "ranked lists, heat maps and several digits": """
    ranker, maps, digits = mlp(1), nn.Conv2d(1, 16, 1), mlp(12)
    def loss(x, relevant):
        listed = -(ranker(x)[:, 0].log_softmax(0) * relevant).sum()
        located = F.cross_entropy(maps(x[:4, :4].reshape(1, 1, 4, 4)).view(-1, 16), Y[:16])
        return listed + located + F.cross_entropy(digits(x).view(-1, 3, 4), Y[:32].view(8, 4))
    fit(nn.ModuleList([ranker, maps, digits]), DataLoader([(x, torch.ones(8)) for x in X.split(8)], None), loss)
    """,
    "a term that is read and left out": """
    def loss(x, y):
        s = model(x)
        term = F.mse_loss(s[y > 5], x[y > 5, :3])
        return F.cross_entropy(s, y) + (0 if math.isnan(term.item()) else term)
    fit(model, batches(X, Y), loss)
    """,
    "loss scaling by hand": """
    optimizer, scale = torch.optim.SGD(model.parameters(), 0.1), 2.0**24
    for x, y in batches(X, Y):
        optimizer.zero_grad()
        (F.cross_entropy(model(x), y).half() * scale).backward()
        if all(parameter.grad.div_(scale).isfinite().all() for parameter in model.parameters()):
            optimizer.step()
        else:
            scale /= 32
    show(model)
    """,
    "a long run": """
    fit(model, batches(X, Y, size=2), lambda x, y: F.cross_entropy(model(x), y), epochs=8)
    """,
}


BEYOND_THE_SIMULATION = {
    "sparse gradients": "it has no sparse tensors",
    "compiled, with the step inside": "it can't run generated kernels",
}


@pytest.mark.parametrize("device", [None, "used"], ids=["cpu", "simulated"])
@pytest.mark.parametrize("name", HEALTHY)
def test_nothing_changes(name, device):
    if device and name in BEYOND_THE_SIMULATION:
        pytest.skip(BEYOND_THE_SIMULATION[name])
    plain = run(HEALTHY[name], guard=False, device=device).succeeded()
    assert plain.stdout
    for settings in ({}, {"verify": True}):
        outcome = run(HEALTHY[name], device=device, **settings).succeeded()
        assert (outcome.stdout, outcome["findings"]) == (plain.stdout, [])
        assert re.sub(LOG_TIME, "", outcome.stderr) == re.sub(LOG_TIME, "", plain.stderr)
