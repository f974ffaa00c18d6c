"""Writes Torch7 files, and lays out a state dict as Qure.ai's U-Net and neuralconvo save theirs."""

import struct
from dataclasses import dataclass
from pathlib import Path

import torch

TYPE_NAMES = {
    torch.uint8: "Byte",
    torch.int64: "Long",
    torch.float16: "Half",
    torch.float32: "Float",
    torch.float64: "Double",
}


class Table(dict):
    """A Lua table that can be the key of another. Plain dicts and lists are tables too."""

    __hash__ = object.__hash__
    __eq__ = object.__eq__


@dataclass(eq=False)
class Object:
    name: str
    fields: dict
    version: int | None = 1
    header: object = None  # what the class's own write method puts before the fields


@dataclass(eq=False)
class Function:
    bytecode: bytes
    upvalues: list
    tag: int = 8


@dataclass(eq=False)
class _Storage:
    tensor: torch.Tensor


def _string(text):
    raw = text if isinstance(text, bytes) else text.encode()
    return struct.pack("<i", len(raw)) + raw


class _Writer:
    def __init__(self, cuda, long_bytes):
        self.cuda = cuda
        self.long = {4: "i", 8: "q"}[long_bytes]
        self.numbers = {}
        self.storages = {}

    def start(self, value):
        """The bytes up to the value's first child, and its children."""
        if value is None:
            return struct.pack("<i", 0), []
        if isinstance(value, bool):
            return struct.pack("<ii", 5, value), []
        if isinstance(value, int | float):
            return struct.pack("<id", 1, value), []
        if isinstance(value, str | bytes):
            return struct.pack("<i", 2) + _string(value), []
        tag = value.tag if isinstance(value, Function) else 3 if isinstance(value, dict | list) else 4
        if tag == 6:
            return struct.pack("<i", tag) + _string(value.bytecode), [value.upvalues]
        is_known = id(value) in self.numbers
        number, _ = self.numbers.setdefault(id(value), (len(self.numbers) + 1, value))
        content, children = (b"", []) if is_known else self.content(value)
        return struct.pack("<ii", tag, number) + content, children

    def content(self, value):
        if isinstance(value, dict | list):
            pairs = value.items() if isinstance(value, dict) else enumerate(value, 1)
            return struct.pack("<i", len(value)), [part for pair in pairs for part in pair]
        if isinstance(value, Function):
            return _string(value.bytecode), [value.upvalues]
        if isinstance(value, Object):
            version = b"" if value.version is None else _string(f"V {value.version}")
            return version + _string(value.name), [value.header] * (value.header is not None) + [value.fields]
        if isinstance(value, _Storage):
            whole = value.tensor.new_empty(0).set_(value.tensor.untyped_storage())
            elements = whole.int() if whole.dtype == torch.int64 and self.long == "i" else whole
            return self.type_of(whole, "Storage") + self.longs(len(whole)) + elements.numpy().tobytes(), []
        if value.numel() == 0:
            return self.type_of(value, "Tensor") + struct.pack("<i", 0) + self.longs(1), [None]
        layout = struct.pack("<i", value.dim()) + self.longs(*value.shape, *value.stride(), value.storage_offset() + 1)
        storage = self.storages.setdefault(value.untyped_storage().data_ptr(), _Storage(value))
        return self.type_of(value, "Tensor") + layout, [storage]

    def type_of(self, tensor, suffix):
        name = TYPE_NAMES[tensor.dtype]
        return _string("V 1") + _string(f"torch.{'Cuda' + name.replace('Float', '') if self.cuda else name}{suffix}")

    def longs(self, *numbers):
        return struct.pack(f"<{len(numbers)}{self.long}", *numbers)


def dumps(value, cuda=False, long_bytes=8):
    writer, parts, pending = _Writer(cuda, long_bytes), [], [value]
    while pending:
        start, children = writer.start(pending.pop())
        parts.append(start)
        pending += reversed(children)
    return b"".join(parts)


def module(name, version=1, **fields):
    return Object(name if "." in name else f"nn.{name}", {"output": torch.empty(0), "train": True} | fields, version)


def container(name, *modules, **fields):
    return module(name, modules=list(modules), **fields)


def _flattened(state):
    """Views of one storage, as getParameters() leaves them."""
    tensors = {name: value.detach() for name, value in state.items() if value.is_floating_point()}
    parts = torch.cat([value.flatten() for value in tensors.values()]).split([v.numel() for v in tensors.values()])
    return {name: part.view(value.shape) for (name, value), part in zip(tensors.items(), parts, strict=True)}


def window(size, stride=1, padding=0):
    return {"kW": size, "kH": size, "dW": stride, "dH": stride, "padW": padding, "padH": padding}


class _Graph:
    def __init__(self):
        self.nodes = []

    def add(self, layer, *inputs):
        data = Table(mapindex=Table(), reverseMap=Table())
        node = Object("nngraph.Node", {"data": data, "children": [], "id": len(self.nodes) + 1})
        if layer is not None:
            data["module"] = layer
        for place, source in reversed(list(enumerate(inputs, 1))):  # Lua promises no order
            data["mapindex"].update({source.fields["data"]: place, place: source.fields["data"]})
            source.fields["data"]["reverseMap"][node] = True
            source.fields["children"].append(node)
        self.nodes.append(node)
        return node

    def module(self):
        layers = [node.fields["data"]["module"] for node in self.nodes[1:-1]]
        return container("gModule", *layers, innode=self.nodes[0], outnode=self.nodes[-1], forwardnodes=self.nodes)


def unet(state, package="nn"):
    """The net, and its layers and graph nodes by name. `package` is "cudnn" for a converted net."""
    state, graph, named = _flattened(state), _Graph(), {}

    def layer(name, kind, version=1, **fields):
        tensors = {key.removeprefix(name + "."): value for key, value in state.items() if key.startswith(name + ".")}
        named[name] = module(f"{package}.{kind}", version, **fields, **tensors)
        return named[name]

    def block(name, source):
        layers = []
        for half in (1, 2):
            layers.append(layer(f"{name}.conv{half}", "SpatialConvolution", **window(3, padding=1)))
            layers.append(layer(f"{name}.bn{half}", "SpatialBatchNormalization", 2, eps=1e-5, affine=True))
            layers.append(layer(f"{name}.relu{half}", "ReLU", inplace=True))
        named[name] = graph.add(container("Sequential", *layers), source)
        return named[name]

    node = graph.add(module("Identity"), graph.add(None))
    for level in (1, 2, 3, 4):
        node = block(f"down{level}", node)
        node = graph.add(layer(f"pool{level}", "SpatialMaxPooling", **window(2, 2), ceil_mode=False), node)
    node = block("bottom", node)
    for level in (4, 3, 2, 1):
        node = graph.add(layer(f"up{level}.upconv", "SpatialFullConvolution", **window(2, 2), adjW=0, adjH=0), node)
        node = graph.add(layer(f"up{level}.relu", "ReLU", inplace=True), node)
        named[f"join{level}"] = graph.add(module("JoinTable", dimension=1, nInputDims=3), named[f"down{level}"], node)
        node = block(f"up{level}", named[f"join{level}"])
    graph.add(None, node)
    return container("Sequential", graph.module(), layer("head", "SpatialConvolution", **window(1))), named


def save_unet(path, state):
    """As Qure.ai's training saves it: converted to cudnn, from a GPU."""
    Path(path).write_bytes(dumps(unet(state, "cudnn")[0], cuda=True))


def _gates(tensor, order):
    by_name = dict(zip("ifgo", tensor.chunk(4), strict=True))
    return torch.cat([by_name[gate] for gate in order])


def _masked(layer):
    return container("MaskZero", layer, nInputDim=1)


def _over_time(layer):
    recurrent = layer if layer.name.endswith("LSTM") else container("Recursor", layer, module=layer)
    return container("Sequencer", recurrent, module=recurrent)


def _lstm(kind, weight_ih, weight_hh, bias):
    if kind == "SeqLSTM":
        weight = torch.cat([_gates(weight_ih, "ifog").T, _gates(weight_hh, "ifog").T]).contiguous()
        return module(kind, weight=weight, bias=_gates(bias, "ifog"), maskzero=True)
    i2g = module("Linear", weight=_gates(weight_ih, "igfo"), bias=_gates(bias, "igfo"))
    o2g = module("LinearNoBias", weight=_gates(weight_hh, "igfo"))
    # The step's layers, without the containers that route tensors between them.
    rest = ["CAddTable", "Reshape", "SplitTable", "Sigmoid", "Tanh", "Sigmoid", "Sigmoid", "CMulTable", "Tanh"]
    step = _masked(container("Sequential", container("ParallelTable", i2g, o2g), *map(module, rest)))
    return _over_time(container(kind, step, recurrentModule=step, i2g=i2g, o2g=o2g, cell2gate=True))


def seq2seq(state, lstm="FastLSTM"):
    """neuralconvo's last version has FastLSTM, and one of its branches SeqLSTM. The head loses its padding row."""
    state, sides = _flattened(state), {}
    for side in ("encoder", "decoder"):
        layers = [module("LookupTableMaskZero", weight=state[f"{side}.embedding.weight"])]
        for index in range(sum(name.startswith(f"{side}.lstm.weight_ih") for name in state)):
            parts = (state[f"{side}.lstm.{part}_l{index}"] for part in ("weight_ih", "weight_hh", "bias_ih"))
            layers.append(_lstm(lstm, *parts))
        sides[side] = container("Sequential", *layers)
    head = module("Linear", weight=state["head.weight"][1:], bias=state["head.bias"][1:])
    sides["encoder"].fields["modules"].append(module("Select", dimension=1, index=-1))
    sides["decoder"].fields["modules"] += [_over_time(_masked(head)), _over_time(_masked(module("LogSoftMax")))]
    return Object("neuralconvo.Seq2Seq", sides | {"goToken": 1, "eosToken": 2})


def vocabulary(words):
    """`words` are by id, from the padding on."""
    ids = {word: number for number, word in enumerate(words) if number > 0}
    markers = {"goToken": 1, "eosToken": 2, "unknownToken": 3}
    return {"word2id": ids, "id2word": dict(reversed(list(enumerate(words))[1:])), "wordsCount": len(ids)} | markers


def save_seq2seq(path, state, words, lstm="FastLSTM"):
    """Writes the model, and vocab.t7 beside it. `words` are by id: the padding, <go>, <eos>, <unknown>, the rest."""
    Path(path).write_bytes(dumps(seq2seq(state, lstm)))
    Path(path).with_name("vocab.t7").write_bytes(dumps(vocabulary(words)))
