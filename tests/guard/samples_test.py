"""A sample's index survives whatever lies between the data set and the fault."""

import random

import pytest
from guarded import run

PLANT = "Y[41] = 7\n"
LOSS = "\nfit(model, loader, lambda x, y: F.cross_entropy(model(x), y))"
TEXTS = """
texts = [torch.randint(1, 9, (2 + i % 5,)) for i in range(64)]
texts[41][1] = 12
table = nn.Embedding(9, 3)
pad = nn.utils.rnn.pad_sequence
def train(collate, **options):
    fit(table, DataLoader(texts, 8, shuffle=True, collate_fn=collate, **options), lambda ids: table(ids).sum())
"""
WAYS = {
    "nested subsets": "loader = DataLoader(Subset(Subset(TensorDataset(X, Y), range(9, 60)), range(7, 50)), 8)" + LOSS,
    "joined sets": "loader = DataLoader(TensorDataset(X[:9], Y[:9]) + TensorDataset(X, Y), 8)" + LOSS,
    "workers out of order": "loader = batches(X, Y, num_workers=2, in_order=False)" + LOSS,
    "persistent workers, left early": """
loader = batches(X, Y, num_workers=2, persistent_workers=True)
next(iter(loader))""" + LOSS,
    "a sampler of batches": """
loader = DataLoader(TensorDataset(X, Y), None, sampler=BatchSampler(RandomSampler(X), 8, False))""" + LOSS,
    "batches loaded ahead": "loader = list(batches(X, Y))" + LOSS,
    "a wrapper of the user's own": """
class Noisy(Dataset):
    def __init__(self, part): self.part = part
    def __len__(self): return len(self.part)
    def __getitem__(self, i):
        x, y = self.part[i]
        return x + torch.randn(6), y
loader = DataLoader(Noisy(Subset(TensorDataset(X, Y), range(20, 60))), 8)""" + LOSS,
    "a stream": """
class Stream(IterableDataset):
    def __iter__(self): return zip(X, Y)
loader = DataLoader(Stream(), 5)""" + LOSS,
    "no loader, slices": "loader = [(X[i:i + 8], Y[i:i + 8]) for i in range(0, 64, 8)]" + LOSS,
    "no loader, a permutation": "loader = ((X[rows], Y[rows]) for rows in torch.randperm(64).split(8))" + LOSS,
    "no loader, a shuffled copy": """
order = torch.randperm(64)
X, Y = X[order], Y[order]
loader = zip(X.split(2), Y.split(2))""" + LOSS,
    "dictionaries": """
loader = DataLoader([{"x": x, "more": {"y": y}} for x, y in zip(X, Y)], 8, shuffle=True)
fit(model, loader, lambda batch: F.cross_entropy(model(batch["x"]), batch["more"]["y"].float().long()))""",
    "labels as text": """
loader = DataLoader([(x, str(y)) for x, y in zip(X, Y.tolist())], 8, shuffle=True)
fit(model, loader, lambda x, y: F.cross_entropy(model(x), torch.tensor([int(name) for name in y])))""",
    "sorted and padded, in workers": TEXTS + "train(lambda batch: pad(sorted(batch, key=len), True), num_workers=2)",
    "time first": TEXTS + "train(pad)",
    "joined end to end": TEXTS + "train(torch.cat)",
    "padded on the left": TEXTS + "train(lambda batch: pad(batch[::-1], True, padding_side='left'))",
}  # fmt: skip


def blamed(outcome):
    assert len(outcome["findings"]) == 1, outcome.stderr
    finding = outcome["findings"][0]
    return sorted([finding["where"].get("sample"), *finding.get("samples", [])])


@pytest.mark.parametrize("way", WAYS)
def test_the_sample_is_named(way):
    outcome = run(PLANT + WAYS[way])
    assert blamed(outcome) == ["41"], outcome.stderr


def test_each_guilty_sample_is_named():
    assert blamed(run("Y[[3, 41]] = 7\nloader = batches(X, Y, size=64)" + LOSS)) == ["3", "41"]


def test_its_file_is_named():
    outcome = run("""
    class Files(Dataset):
        def __init__(self): self.root, self.items = ".", [(f"{i}.txt", i % 3 + 7 * (i == 5)) for i in range(9)]
        def __len__(self): return 9
        def __getitem__(self, i): return X[i], self.items[i][1]
    open("5.txt", "w").close()
    fit(model, DataLoader(Files(), 4, shuffle=True), lambda x, y: F.cross_entropy(model(x), y))
    """)
    assert {"file": "5.txt"} in [related["where"] for related in outcome.finding("label-out-of-range")["related"]]


MOVES = [
    "t.transpose(0, -1)",
    "t.contiguous()",
    "t.flatten()",
    "t.reshape(2, -1)",
    "t[None].expand(2, *t.shape)",
    "t.double().long()",
    "t + 0",
    "torch.stack([t * 0, t], -1)",
    "torch.cat([t * 0, t])",
    "t[torch.randperm(len(t))]",
    "t[t >= 0].view(2, -1)",
    "t.index_select(-1, torch.randperm(t.size(-1)))",
    "t.new_zeros(3, *t.shape)[1].copy_(t)",
]


@pytest.mark.parametrize("seed", range(12))
def test_it_survives_any_moves(seed):
    choose = random.Random(seed)
    sample = choose.randrange(64)
    moves = "".join(f"    t = {move}\n" for move in choose.choices(MOVES, k=5))
    script = f"""
ids = torch.ones(64, 4, 6, dtype=torch.long)
ids[{sample}, {choose.randrange(4)}, {choose.randrange(6)}] = 99
for (t,) in batches(ids):
{moves}    F.embedding(t, X)
"""
    assert blamed(run(script)) == [str(sample)], moves
