"""Torch7 files: the format, the two nets, and what is said of any other content."""

import json
import math
import os
import random
import struct
import subprocess
from pathlib import Path

import pytest
import safetensors
import torch
import torch7
from torch import nn
from torch.nn import functional as F
from torch7 import Function, Object, Table, container, dumps, module

WORDS = ["<pad>", "<go>", "<eos>", "<unknown>", "hello", "'", "?"]


def convert(content):
    """Returns the exit status and the message."""
    if content is not None:
        Path("model.t7").write_bytes(content if isinstance(content, bytes) else dumps(content))
    command = [Path(os.environ["CANDOR_BUILD"], "tests", "convert_weights"), "model.t7", "out.safetensors"]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
    return result.returncode, result.stderr


def read(content=None):
    assert convert(content) == (0, "")
    with safetensors.safe_open("out.safetensors", "pt") as file:
        names = file.keys()
        return {name: file.get_tensor(name).clone() for name in names}, file.metadata()


def refusal(content=None):
    status, message = convert(content)
    assert status == 1
    return message


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def unet_state(width=1, channels=1, classes=2):
    torch.manual_seed(0)
    shapes = {"head": (classes, width, 1, 1)}
    for level, down in enumerate(["down1", "down2", "down3", "down4", "bottom"]):
        size = width << level
        blocks = {down: size // 2 if level else channels} | ({f"up{level + 1}": 2 * size} if level < 4 else {})
        for name, inputs in blocks.items():
            shapes |= {f"{name}.conv1": (size, inputs, 3, 3), f"{name}.conv2": (size, size, 3, 3)}
            shapes |= {f"{name}.bn1": (size,), f"{name}.bn2": (size,)}
            shapes |= {f"{name}.upconv": (inputs, size, 2, 2)} if name != down else {}
    state = {}
    for name, shape in shapes.items():
        state |= {f"{name}.weight": torch.randn(shape), f"{name}.bias": torch.randn(shape["upconv" in name])}
        if ".bn" in name:
            state |= {f"{name}.running_mean": torch.randn(shape), f"{name}.running_var": torch.rand(shape) + 0.01}
    return state


def seq2seq_state(layers=1, width=3):
    torch.manual_seed(0)
    state = {"head.weight": torch.randn(len(WORDS), width), "head.bias": torch.randn(len(WORDS))}
    state["head.weight"][0], state["head.bias"][0] = 0, -1e4
    for side in ("encoder", "decoder"):
        state[f"{side}.embedding.weight"] = nn.Embedding(len(WORDS), width, padding_idx=0).weight.detach()
        lstm = nn.LSTM(width, width, layers).state_dict()
        state |= {f"{side}.lstm.{name}": value for name, value in lstm.items() if "bias_hh" not in name}
    return state


def layers_of(model, side):
    return model.fields[side].fields["modules"]


@pytest.fixture(autouse=True)
def _vocabulary(work):
    Path("vocab.t7").write_bytes(dumps(torch7.vocabulary(WORDS)))


@pytest.mark.parametrize(("width", "channels", "classes"), [(1, 1, 2), (3, 3, 5)])
def test_unet_comes_back_as_it_was(width, channels, classes):
    state = unet_state(width, channels, classes)
    torch7.save_unet("model.t7", state)
    tensors, texts = read()
    assert_same(tensors, state)
    assert texts == {"torch7": "unet"}


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
@pytest.mark.parametrize("options", [{}, {"cuda": True}, {"long_bytes": 4}], ids=str)
def test_every_type_of_tensor_gives_floats(dtype, options):
    state = {name: value.to(dtype) for name, value in unet_state(classes=6).items()}
    state["head.bias"] = torch.tensor([6e-8, -3e-5, 65504, -0.0, math.inf, -math.inf], dtype=dtype)
    net, named = torch7.unet(state)
    named["join1"].fields["data"]["module"].fields["size"] = torch.arange(4)
    assert_same(read(dumps(net, **options))[0], {name: value.float() for name, value in state.items()})


def test_unet_as_other_versions_of_nn_save_it():
    state = unet_state(width=2)
    net, named = torch7.unet(state)
    matrix, strided, old_norm = named["down1.conv1"], named["up2.upconv"].fields, named["up3.bn1"].fields
    matrix.name, matrix.version = "nn.SpatialConvolutionMM", None
    matrix.fields |= {"weight": matrix.fields["weight"].flatten(1), "padding": 1, "padW": None, "padH": None}
    strided["weight"] = strided["weight"].transpose(0, 3).contiguous().transpose(0, 3)
    old_norm["running_std"] = (old_norm.pop("running_var") + 1e-5).rsqrt()
    named["bottom.bn2"].fields["eps"] = 1e-3
    state["bottom.bn2.running_var"] += 1e-3 - 1e-5
    del named["head"].fields["bias"]
    state["head.bias"].zero_()
    named["join2"].fields["data"]["module"].fields |= {"dimension": 2, "nInputDims": None}
    named["up1"].fields["data"]["module"].fields["modules"].append(module("Dropout", p=0.5, v2=True))
    torch.testing.assert_close(read(net)[0], state, rtol=1e-6, atol=1e-7)


def test_functions_cycles_and_deep_nests_are_passed_over():
    net, _ = torch7.unet(unet_state())
    closure = Function(b"\x1bLJ\x02 not run", [])
    closure.upvalues.append({"name": "self", "value": closure})
    nest = [net]
    for _ in range(100_000):
        nest = [nest]
    net.fields |= {"hooks": [closure, closure, Function(b"", [1], tag=6), Function(b"", [net], tag=7)], "nest": nest}
    net.fields["others"] = [Object(name, {}, 3, header=[1]) for name in ("nn.GPU", "nn.DataParallelTable")]
    assert_same(read(net)[0], unet_state())


def rewire(named, node, *inputs):
    named[node].fields["data"]["mapindex"] = [source.fields["data"] for source in inputs]


def upsampled(named, join):
    return Object("nngraph.Node", {"data": named[join].fields["data"]["mapindex"][2]})


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        (lambda n: rewire(n, "join2", upsampled(n, "join2"), n["down2"]), "in place of up2.upconv"),
        (lambda n: rewire(n, "join2", n["down3"], upsampled(n, "join2")), "up2 is not joined with down2"),
        (lambda n: rewire(n, "join2", n["up1"], upsampled(n, "join2")), "a node that is never run"),
        (lambda n: n["join1"].fields["data"]["module"].fields.pop("nInputDims"), "not along the channels"),
        (lambda n: setattr(n["up3.relu"], "name", "nn.Identity"), "in place of the ReLU after up3.upconv"),
        (lambda n: setattr(n["down2.relu1"], "name", "nn.ELU"), "an nn.ELU in place of the ReLU after down2.bn1"),
        (lambda n: setattr(n["pool3"], "name", "nn.SpatialAveragePooling"), "the pooling after down3"),
        (lambda n: n["bottom.conv1"].fields.update(padH=0), "bottom.conv1 is not a plain 3x3"),
        (lambda n: n["up4.upconv"].fields.update(adjW=1), "up4.upconv is not a plain 2x2"),
        (lambda n: n["up4.conv2"].fields.update(bias=torch.ones(7)), "FloatTensor of 7, not floats of 8"),
        (lambda n: n["down1"].fields["data"]["module"].fields["modules"].insert(0, module("Mul")), "before down1"),
        (lambda n: (block := n["up1"].fields["data"]["module"]).fields["modules"].append(block), "too many modules"),
    ],
)
def test_another_graph_is_not_taken_for_the_unet(change, difference):
    net, named = torch7.unet(unet_state())
    change(named)
    message = refusal(net)
    assert "holds an nn.Sequential of" in message
    assert difference in message


@pytest.mark.parametrize("lstm", ["FastLSTM", "SeqLSTM"])
@pytest.mark.parametrize("layers", [1, 2])
def test_seq2seq_comes_back_as_it_was(lstm, layers):
    state = seq2seq_state(layers)
    stale_padding = {"decoder.embedding.weight": state["decoder.embedding.weight"].index_fill(0, torch.tensor(0), 9)}
    torch7.save_seq2seq("model.t7", state | stale_padding, [*WORDS[:-2], b"\x97", "né"], lstm)
    tensors, texts = read()
    assert_same(tensors, state)
    assert texts["torch7"] == "seq2seq"
    assert json.loads(texts["vocabulary"]) == [*WORDS[:-2], "—", "né"]


def test_another_chatbot_is_not_taken_for_neuralconvo():
    def changed(change):
        model = torch7.seq2seq(seq2seq_state())
        change(layers_of(model, "decoder"), layers_of(model, "decoder")[1].fields["module"])
        return refusal(model)

    assert "peepholes" in changed(lambda _, lstm: setattr(lstm, "name", "nn.LSTM"))
    assert "an nn.GRU in place of an nn.FastLSTM" in changed(lambda _, lstm: setattr(lstm, "name", "nn.GRU"))
    assert "nn.BatchNormalization" in changed(
        lambda _, lstm: lstm.fields["modules"].append(module("BatchNormalization"))
    )
    assert "different numbers of layers" in changed(lambda layers, _: layers.insert(1, layers[1]))
    assert "an nn.Tanh in place of an nn.Linear" in changed(lambda layers, _: layers.insert(2, module("Tanh")))
    assert "an nn.Dropout" in changed(lambda layers, _: layers.insert(2, module("Dropout", p=0.5, v2=False)))


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "'vocab.t7' does not exist\ncause: 'model.t7' is a model of neuralconvo"),
        (dumps(torch7.vocabulary([*WORDS, "more"])), "'vocab.t7' has 7 words, but 'model.t7' was trained with 6"),
        (dumps(torch7.vocabulary(WORDS))[:-3], "'vocab.t7' is cut short"),
        (dumps(torch7.vocabulary([*WORDS[:-1], "hello"])), "two ids for 'hello'"),
        (dumps(torch7.vocabulary(WORDS[::-1])), "first words are not <go>"),
        (dumps({"id2word": {1: "<go>", 3: "<unknown>"}}), "no word for id 2"),
        (dumps(torch.ones(2, 3)), "it holds a FloatTensor of 2x3"),
        (b"hello\n", "not a Torch7 file"),
        (b"", "'vocab.t7' is empty"),
    ],
    ids=range(9),
)
def test_vocabulary_that_does_not_fit_is_named(content, complaint):
    Path("vocab.t7").unlink()
    if content is not None:
        Path("vocab.t7").write_bytes(content)
    assert complaint in refusal(torch7.seq2seq(seq2seq_state()))


def fill(tensor, salt, scale=1.0, base=0.0):
    k = torch.arange(1, tensor.numel() + 1, dtype=torch.float64)
    return tensor.copy_((base + scale * torch.sin(k * k * 0.37 + tensor.numel() + salt)).view(tensor.shape))


# The expected values of the next two tests were computed by Torch7 itself, with the old tools' own models filled as
# here. So they do not depend on the layouts that the writer and the reader agree on.
def test_unet_computes_what_torch7_does():
    net, named = torch7.unet(unet_state(width=2))
    for fields in (layer.fields for layer in named.values() if "weight" in layer.fields):
        fill(fields["bias"], 1, 0.2)
        if "running_var" in fields:
            fill(fields["weight"], 0, 0.5, 1)
            fill(fields["running_mean"], 2, 0.2)
            fill(fields["running_var"], 3, 0.5, 1)
        else:
            fill(fields["weight"], 0, 2 / math.sqrt(fields["weight"][0].numel()))
    state, _ = read(net)

    def parts(name, fields=("weight", "bias")):
        return (state[f"{name}.{field}"] for field in fields)

    def block(name, x):
        for half in (1, 2):
            x = F.conv2d(x, *parts(f"{name}.conv{half}"), padding=1)
            x = F.batch_norm(x, *parts(f"{name}.bn{half}", ("running_mean", "running_var", "weight", "bias"))).relu()
        return x

    def from_level(level, x):
        if level == 5:
            return block("bottom", x)
        skip = block(f"down{level}", x)
        up = F.conv_transpose2d(from_level(level + 1, F.max_pool2d(skip, 2)), *parts(f"up{level}.upconv"), stride=2)
        return block(f"up{level}", torch.cat([skip, up.relu()], 1))

    logits = F.conv2d(from_level(1, fill(torch.empty(1, 1, 16, 32), 0, 0.5, 0.5)), *parts("head"))
    expected = [20.8538, 6.4135, -148.2369]
    sums = [(logits * fill(torch.empty_like(logits), salt)).sum().item() for salt in (0, 1)] + [logits.sum().item()]
    assert sums == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("lstm", "expected"),
    [
        ("FastLSTM", [-1.57792, -1.33585, -2.84241, -2.21995, -2.76559, -1.20124]),
        ("SeqLSTM", [-2.85695, -1.01624, -2.19240, -3.32070, -1.62712, -1.44252]),
    ],
)
def test_seq2seq_computes_what_torch7_does(lstm, expected):
    def parameters(layer):
        own = [layer.fields[name] for name in ("weight", "bias") if name in layer.fields]
        return own + [tensor for child in layer.fields.get("modules", []) for tensor in parameters(child)]

    model = torch7.seq2seq(seq2seq_state(), lstm)
    for base, side in ((10, "encoder"), (20, "decoder")):
        for place, tensor in enumerate(parameters(model.fields[side]), 1):
            fill(tensor, base + place)
    state, _ = read(model)

    memory = None
    for side, ids in (("encoder", [4, 6, 5]), ("decoder", [1, 5])):
        cell = nn.LSTM(3, 3)
        weights = {name: state.get(f"{side}.lstm.{name}", torch.zeros(12)) for name in cell.state_dict()}
        cell.load_state_dict(weights)
        outputs, memory = cell(state[f"{side}.embedding.weight"][ids], memory)
    padding, *words = F.linear(outputs[-1], state["head.weight"], state["head.bias"]).log_softmax(0).tolist()
    assert math.exp(padding) == 0
    assert words == pytest.approx(expected, abs=1e-4)


def test_other_content_is_described():
    layers = [module(name) for name in ("cudnn.SpatialConvolution", "ReLU", "SpatialConvolution", "Linear")]
    net = container("Sequential", layers[0], container("Sequential", *layers[1:]))
    assert "holds an nn.Sequential of 2 SpatialConvolution, 1 ReLU and 1 Linear\n" in refusal(net)
    assert "holds a CudaHalfTensor of 2x3\n" in refusal(dumps(torch.ones(2, 3).half(), cuda=True))
    assert "holds a table of 'epoch' (a number) and 'net' (an nn.Linear)\n" in refusal({"epoch": 3, "net": layers[3]})
    assert "and 115 more\n" in refusal(list(range(123)))
    assert "holds an empty table, and then 1 more value\n" in refusal(dumps({}) + dumps(1))
    assert "name the model.t7" in refusal(torch7.vocabulary(WORDS))
    assert "holds a ?[2J\n" in refusal(Object("\x1b[2J", {}))
    cycle = Table()
    cycle[cycle] = cycle
    assert "holds a table of a table of 1 value\n" in refusal(cycle)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mnistsample.t7", "a FloatTensor of 16x28x28x1\n"),
        ("gmodule_with_linear_identity.t7", "an nn.gModule of 2 Identity, 1 Linear and 1 CAddTable\n"),
        ("tracker_unsupervised.net", "an nn.Sequential of 2 SpatialConvolutionMap, 2 Tanh, 1 Square, "),
    ],
)
def test_published_file_is_described(shared, name, content):
    assert f"is a Torch7 file that holds {content}" in refusal((shared / "checkpoints" / name).read_bytes())


def test_class_with_a_format_of_its_own_is_named():
    start = dumps(Object("tds.Hash", None))[:-4]
    assert "the class 'tds.Hash' is saved in a format of its own" in refusal(start + struct.pack("<q", 99))


def test_views_cannot_leave_their_storage_or_fill_the_memory():
    state = unet_state()
    net, named = torch7.unet(state)
    named["head"].fields["bias"] = torch.ones(3)[1:]
    whole, layout = dumps(net), struct.pack("<iqqq", 1, 2, 1, 2)
    assert whole.count(layout) == 1
    assert "past the end of its storage" in refusal(whole.replace(layout, struct.pack("<iqqq", 1, 2, 1, 3)))
    assert "past the end of its storage" in refusal(whole.replace(layout, struct.pack("<iqqq", 1, 2, 2**63 - 1, 2)))
    assert "impossible shape or offset" in refusal(whole.replace(layout, struct.pack("<iqqq", 1, 2, 1, 0)))
    named["head"].fields["weight"] = torch.ones(1).expand(2**20, 2**20, 1, 1)
    assert "times its size" in refusal(net)


@pytest.fixture(params=["unet", "seq2seq", "long4"])
def whole(request):
    if request.param == "unet":
        # Each tensor is one number, repeated, so that nearly all of the file is structure.
        net, named = torch7.unet(unet_state())
        for fields in (layer.fields for layer in named.values()):
            fields |= {name: torch.ones(1).expand(v.shape) for name, v in fields.items() if torch.is_tensor(v)}
        return dumps(net)
    return dumps(torch7.seq2seq(seq2seq_state()), long_bytes=4 if request.param == "long4" else 8)


def test_prefixes_are_cut_short(whole):
    for size in random.Random(1).sample(range(8, len(whole)), 100):
        assert "is cut short" in refusal(whole[:size]), size


def test_mutated_files_are_read_or_refused(whole):
    chance = random.Random(2)
    statuses = set()
    for trial in range(200):
        changed = bytearray(whole)
        for _ in range(chance.randint(1, 2)):
            changed[chance.randrange(len(whole))] = chance.choice([0, 1, 3, 4, 127, 255, chance.randrange(256)])
        status, message = convert(bytes(changed))
        assert status == 0 or (status == 1 and message.startswith(("'model.t7' ", "'vocab.t7' "))), (trial, message)
        statuses.add(status)
    assert statuses == {0, 1}
