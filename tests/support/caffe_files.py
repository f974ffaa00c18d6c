"""Writes prototxt and Caffe's data files, and reads its binary ones, without candor's code."""

import struct
from pathlib import Path

import h5py
import lmdb
import numpy as np

RANDOM = 'weight_filler { type: "gaussian" std: 0.3 } bias_filler { type: "gaussian" std: 0.3 }'


def layer(kind, bottoms, tops, rest="", name=None):
    """It is named after its first top."""
    wires = [f'bottom: "{blob}"' for blob in bottoms.split()] + [f'top: "{blob}"' for blob in tops.split()]
    return f'layer {{ name: "{name or tops.split()[0]}" type: "{kind}" {" ".join(wires)} {rest} }}\n'


def dims(shape):
    return " ".join(f"dim: {length}" for length in shape)


def input_layer(name, shape):
    return layer("Input", "", name, f"input_param {{ shape {{ {dims(shape)} }} }}")


def write_arrays(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file[name] = np.asarray(values, np.float32)


def hdf5_layer(stem, batch, rest="", shuffle=False, **arrays):
    write_arrays(f"{stem}.h5", **arrays)
    Path(f"{stem}.txt").write_text(f"{stem}.h5\n")
    source = f'source: "{stem}.txt" batch_size: {batch} shuffle: {str(shuffle).lower()}'
    return layer("HDF5Data", "", " ".join(arrays), f"hdf5_data_param {{ {source} }} {rest}", name=stem)


def write_solver(net, settings="", path="solver.prototxt"):
    """Gives the flag that names it. `settings` come first, and what they leave open is filled in."""
    Path("net.prototxt").write_text(net)
    defaults = {"base_lr": "0.01", "lr_policy": '"fixed"', "max_iter": "1", "snapshot_prefix": '"snapshot"'}
    rest = "".join(f"{name}: {value}\n" for name, value in defaults.items() if name + ":" not in settings)
    Path(path).write_text(f'net: "net.prototxt"\n{settings}\n{rest}solver_mode: CPU\n')
    return f"--solver {path}"


def probe(blob):
    """A loss of sum(blob * w), where w's gradient is the blob itself."""
    weights = 'scale_param { axis: 0 num_axes: -1 filler { type: "gaussian" } }'
    return layer("Scale", blob, f"{blob}_probe", weights) + layer(
        "Reduction", f"{blob}_probe", f"{blob}_sum", "loss_weight: 1"
    )


def learnt_copy(blob, copy):
    """The blob plus zeros, whose gradient is the blob's."""
    return layer("Bias", blob, copy, "bias_param { axis: 0 num_axes: -1 }", name=f"{copy}_zeros")


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, bytes):
        return varint(number << 3 | 2) + varint(len(value)) + value
    return varint(number << 3) + varint(int(value))


def blob_bytes(values):
    shape = field(1, b"".join(map(varint, values.shape)))
    return field(7, shape) + field(5, values.astype("<f4").tobytes())


def write_caffemodel(path, layers):
    blobs = {name: b"".join(field(7, blob_bytes(np.asarray(b))) for b in arrays) for name, arrays in layers.items()}
    Path(path).write_bytes(b"".join(field(100, field(1, name.encode()) + data) for name, data in blobs.items()))


def write_lmdb(path, pictures, labels):
    """`pictures` are bytes, as N x C x H x W."""
    with lmdb.open(str(path), map_size=1 << 28) as database, database.begin(write=True) as writer:
        for index, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
            values = [*picture.shape, picture.astype(np.uint8).tobytes(), label]
            writer.put(b"%08d" % index, b"".join(field(n, value) for n, value in enumerate(values, 1)))


def read_varint(data, at):
    number = shift = 0
    while True:
        number |= (data[at] & 127) << shift
        shift, at = shift + 7, at + 1
        if data[at - 1] < 128:
            return number, at


def fields_of(data):
    found, at = {}, 0
    while at < len(data):
        tag, at = read_varint(data, at)
        if tag & 7 == 0:
            value, at = read_varint(data, at)
        else:
            size, at = read_varint(data, at) if tag & 7 == 2 else (struct.calcsize("f" if tag & 7 == 5 else "d"), at)
            value, at = data[at : at + size], at + size
        found.setdefault(tag >> 3, []).append(value)
    return found


def values_of(blob):
    return np.frombuffer(b"".join(fields_of(blob).get(5, [])), "<f4")


def read_caffemodel(path):
    """Each layer's blobs, flat."""
    layers = map(fields_of, fields_of(memoryview(Path(path).read_bytes()))[100])
    return {bytes(found[1][0]).decode(): list(map(values_of, found[7])) for found in layers if 7 in found}


def read_history(path):
    return list(map(values_of, fields_of(memoryview(Path(path).read_bytes()))[3]))


def relative_error(actual, expected):
    actual, expected = np.ravel(actual).astype(np.float64), np.ravel(expected).astype(np.float64)
    assert actual.shape == expected.shape
    return np.linalg.norm(actual - expected) / max(np.linalg.norm(expected), 1e-30)
