"""Small corpora, and the chat model in plain PyTorch."""

import json
import random
import re
from pathlib import Path

import torch
import torch.nn.functional as F
from candor_cli import candor
from torch import nn

THINGS = ["key", "hat", "cup", "lamp", "book", "coat"]
PLACES = ["attic", "garden", "car", "office", "hall"]
PAIRS = [(f"Is the {thing} in the {place}?", f"The {place} has no {thing}.") for thing in THINGS for place in PLACES]
SMALL = "--hidden-size 12 --batch-size 8 --epochs 2 --optimizer adam --lr 0.01"
GO, END, UNKNOWN = 1, 2, 3


def write_pairs(pairs=PAIRS, path="pairs.tsv", encoding="utf-8"):
    Path(path).write_text("".join(f"{prompt}\t{reply}\n" for prompt, reply in pairs), encoding)
    return f"--corpus {path}"


def write_cornell(conversations, folder="cornell"):
    """Each conversation is a list of texts. Line ids count from L1."""
    lines, lists = [], []
    for texts in conversations:
        ids = [f"L{len(lines) + 1 + i}" for i in range(len(texts))]
        lines += [" +++$+++ ".join([id_, "u0", "m0", "ANN", text]) for id_, text in zip(ids, texts, strict=True)]
        lists.append(" +++$+++ ".join(["u0", "u1", "m0", str(ids)]))
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "movie_lines.txt").write_text("\n".join(reversed(lines)) + "\n", "cp1252")
    Path(folder, "movie_conversations.txt").write_text("\n".join(lists) + "\n")
    return f"--corpus {folder}"


def random_pairs(count, longest, seed=0):
    draw = random.Random(seed)
    sentences = [" ".join(draw.choices(THINGS + PLACES, k=draw.randint(1, longest))) for _ in range(2 * count)]
    return list(zip(sentences[::2], sentences[1::2], strict=True))


def exported(run="run"):
    """The state dict and the spec."""
    candor("export", run, "exported.pth --overwrite").succeeded()
    file = torch.load("exported.pth", weights_only=True)
    return file["state_dict"], json.loads(file["candor"])["spec"]


class Side(nn.Module):
    def __init__(self, rows, width, layers):
        super().__init__()
        self.embedding, self.lstm = nn.Embedding(rows, width, 0), nn.LSTM(width, width, layers)

    def forward(self, tokens, state=None):
        return self.lstm(self.embedding(torch.tensor(tokens)), state)


class Seq2Seq(nn.Module):
    """One pair at a time, so that there is no padding to get wrong."""

    def __init__(self, words, hidden_size, layers=1, attention=False, max_length=25):
        super().__init__()
        self.words, self.max_length = words, max_length
        self.encoder, self.decoder = (Side(len(words), hidden_size, layers) for _ in range(2))
        self.attention = nn.Linear(2 * hidden_size, hidden_size) if attention else None
        self.head = nn.Linear(hidden_size, len(words))

    @classmethod
    def of_run(cls, run="run"):
        state, spec = exported(run)
        sizes = [spec["architecture"][name] for name in ("hidden_size", "layers", "attention")]
        model = cls(spec["vocabulary"], *sizes, spec["reading"]["max_length"]).double()
        model.load_state_dict(state)
        return model

    def tokens(self, text):
        words = re.findall(r"<unknown>|\w+|\S", text.lower())[: self.max_length]
        return [self.words.index(word) if word in self.words else UNKNOWN for word in words]

    def forward(self, prompt, reply):
        """Log-probabilities after <go> and after each token of the reply."""
        memory, state = self.encoder(prompt[::-1])
        outputs, _ = self.decoder([GO, *reply], state)
        if self.attention:
            recalled = F.scaled_dot_product_attention(outputs[None], memory[None], memory[None])[0]
            outputs = self.attention(torch.cat([recalled, outputs], 1)).tanh()
        return self.head(outputs).log_softmax(1)

    def log_probability(self, prompt, reply):
        return -F.nll_loss(self(prompt, reply), torch.tensor([*reply, END]), reduction="sum")

    def loss(self, pairs):
        pairs = [(self.tokens(prompt), self.tokens(reply)) for prompt, reply in pairs]
        return -sum(self.log_probability(*pair) for pair in pairs) / sum(len(reply) + 1 for _, reply in pairs)

    def greedy(self, prompt, most):
        reply = []
        while len(reply) < most:
            first = END if reply else UNKNOWN
            token = first + self(prompt, reply)[-1, first:].argmax().item()
            if token == END:
                break
            reply.append(token)
        return reply
