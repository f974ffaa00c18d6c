"""The readers and writers of weights, against PyTorch and the safetensors library."""

import argparse
import collections
import os
import pickle
import subprocess
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

DTYPES = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
DTYPES += [torch.float16, torch.bfloat16, torch.float32, torch.float64]

every_format = pytest.mark.parametrize(
    "options",
    [
        pytest.param(
            {"_use_new_zipfile_serialization": zipped, "pickle_protocol": protocol},
            id=f"{'zip' if zipped else 'stream'}-{protocol}",
        )
        for zipped in (True, False)
        for protocol in (2, 3, 4, 5)
    ],
)


def convert(source: Path, target: Path) -> subprocess.CompletedProcess[str]:
    program = Path(os.environ["CANDOR_BUILD"]) / "tests" / "convert_weights"
    return subprocess.run([program, source, target], capture_output=True, text=True, check=False)


def through_candor(source: Path, folder: Path) -> Any:
    result = convert(source, folder / "out.pth")
    assert result.returncode == 0, result.stderr
    return torch.load(folder / "out.pth", weights_only=True)


def saved_and_read(value: Any, folder: Path, options: dict[str, Any]) -> Any:
    torch.save(value, folder / "in.pth", **options)
    return through_candor(folder / "in.pth", folder)


def refusal(source: Path, folder: Path) -> str:
    result = convert(source, folder / "out.pth")
    assert result.returncode == 1
    return result.stderr


def shared_checkpoint(name: str) -> Path:
    if "CANDOR_SHARED" not in os.environ:
        pytest.skip("CANDOR_SHARED is not set")
    return Path(os.environ["CANDOR_SHARED"]) / "data" / "checkpoints" / name


def assert_same(actual: Any, expected: Any) -> None:
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def small_model() -> nn.Module:
    torch.manual_seed(0)
    block = nn.Sequential(nn.Conv3d(3, 4, 3, bias=False), nn.BatchNorm3d(4))
    block.register_buffer("scratch", torch.ones(2), persistent=False)
    return nn.Sequential(collections.OrderedDict(layer1=block, pool=nn.Flatten(), fc=nn.Linear(4, 2)))


def one_of_each_type() -> dict[str, torch.Tensor]:
    return {str(dtype): torch.arange(15).reshape(3, 5).to(dtype) for dtype in DTYPES}


@every_format
def test_types_and_views_come_out_dense(tmp_path: Path, options: dict[str, Any]) -> None:
    base = torch.arange(240.0).reshape(2, 3, 2, 4, 5)
    tagged = torch.ones(2)
    tagged.__dict__["note"] = "an attribute"
    tensors = one_of_each_type() | {
        "transposed": base.transpose(0, 4),
        "sliced": base[1, 1:, :, ::2],
        "offset": base[1],
        "base": base,
        "channels_last": base.contiguous(memory_format=torch.channels_last_3d),
        "expanded": torch.arange(3).expand(4, 3),
        "scalar": torch.tensor(7),
        "empty": torch.zeros(2, 0, 3),
        "parameter": nn.Parameter(torch.ones(3)),
        "tagged": tagged,
    }
    read = saved_and_read(tensors, tmp_path, options)
    assert list(read) == list(tensors)
    assert_same(read, tensors)


@every_format
def test_training_checkpoint(tmp_path: Path, options: dict[str, Any]) -> None:
    model = small_model()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [50, 100])
    model(torch.randn(2, 3, 3, 3, 3)).square().sum().backward()
    optimizer.step()
    states = {"state_dict": model.state_dict(), "optimizer": optimizer.state_dict()}
    read = saved_and_read(states | {"scheduler": scheduler.state_dict(), "arch": "resnet-18"}, tmp_path, options)
    assert read["arch"] == "resnet-18"
    assert list(read["state_dict"]) == list(model.state_dict())
    assert_same(read["state_dict"], model.state_dict())
    assert_same(read["optimizer"]["state"], optimizer.state_dict()["state"])
    assert read["optimizer"]["param_groups"][0]["params"] == {i: i for i in range(5)}
    assert read["optimizer"]["param_groups"][0]["lr"] == 0.1
    assert read["scheduler"]["milestones"] == {50: 1, 100: 1}


@every_format
def test_whole_module_gives_its_state_dict(tmp_path: Path, options: dict[str, Any]) -> None:
    model = small_model()
    assert_same(saved_and_read(model, tmp_path, options), model.state_dict())
    wrapped = nn.DataParallel(model)
    assert_same(saved_and_read({"model": wrapped}, tmp_path, options)["model"], wrapped.state_dict())


@every_format
def test_other_classes_are_inert(tmp_path: Path, options: dict[str, Any]) -> None:
    class Trap:
        def __reduce__(self) -> tuple[Any, ...]:
            return os.mkdir, (str(tmp_path / "executed"),)

    cycle: list[Any] = [1]
    cycle.append(cycle)
    numbers = {"f8": np.float64(0.3), "f4": np.float32(-1.5), "i8": np.int64(-200), "b": np.bool_(True)}
    inert = {"trap": Trap(), "array": np.eye(2), "bytes": b"\xff", "none": None, "device": torch.device("cpu")}
    others = {"args": argparse.Namespace(lr=0.5, name="é"), "cycle": cycle, "big": -(2**70), "size": torch.Size([4])}
    assert saved_and_read(numbers | inert | others, tmp_path, options) == numbers | {
        "args": {"lr": 0.5, "name": "é"},
        "cycle": {0: 1},
        "big": -(2**70),
        "size": {0: 4},
    }
    assert not (tmp_path / "executed").exists()


def test_written_archive_is_sound_and_can_be_mapped(tmp_path: Path) -> None:
    tensors = one_of_each_type()
    assert type(saved_and_read(tensors | {"epoch": 3.0}, tmp_path, {})["epoch"]) is int
    with zipfile.ZipFile(tmp_path / "out.pth") as archive:
        assert archive.testzip() is None
    mapped = torch.load(tmp_path / "out.pth", weights_only=True, mmap=True)
    assert_same(mapped, tensors | {"epoch": 3})
    assert all(mapped[name].data_ptr() % 64 == 0 for name in tensors)


def test_archive_that_was_compressed(tmp_path: Path) -> None:
    torch.save(one_of_each_type(), tmp_path / "in.pth")
    with (
        zipfile.ZipFile(tmp_path / "in.pth") as stored,
        zipfile.ZipFile(tmp_path / "deflated.pth", "w", zipfile.ZIP_DEFLATED) as deflated,
    ):
        for name in stored.namelist():
            deflated.writestr(name, stored.read(name))
    assert_same(through_candor(tmp_path / "deflated.pth", tmp_path), one_of_each_type())


def test_archive_without_checksums(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("torch.utils.serialization.config.save.compute_crc32", False)
    assert_same(saved_and_read(one_of_each_type(), tmp_path, {}), one_of_each_type())


def test_safetensors_both_ways(tmp_path: Path) -> None:
    tensors = one_of_each_type() | {"scalar": torch.tensor(1.5), "empty": torch.zeros(0, 2)}
    safetensors.torch.save_file(tensors, tmp_path / "in.safetensors", metadata={"note": "é\n"})
    read = through_candor(tmp_path / "in.safetensors", tmp_path)
    assert read.pop("note") == "é\n"
    assert_same(read, tensors)

    torch.save(tensors | {"note": "é\n"}, tmp_path / "in.pth")
    assert convert(tmp_path / "in.pth", tmp_path / "out.safetensors").returncode == 0
    assert_same(safetensors.torch.load_file(tmp_path / "out.safetensors"), tensors)
    with safetensors.safe_open(tmp_path / "out.safetensors", "pt") as opened:
        assert opened.metadata() == {"note": "é\n"}


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_other_files_are_named(tmp_path: Path) -> None:
    torch.jit.save(torch.jit.script(nn.Linear(2, 2)), tmp_path / "script.pt")
    assert "TorchScript" in refusal(tmp_path / "script.pt", tmp_path)
    np.savez(tmp_path / "arrays.npz", weight=np.eye(2))
    assert ".npz archive" in refusal(tmp_path / "arrays.npz", tmp_path)
    (tmp_path / "plain.pkl").write_bytes(pickle.dumps({"weight": np.eye(2)}))
    assert "plain Python pickle" in refusal(tmp_path / "plain.pkl", tmp_path)


def test_unusual_tensors_are_named(tmp_path: Path) -> None:
    eye = torch.eye(2)
    unusual = {"sparse": eye.to_sparse(), "Complex": eye.to(torch.complex64), "float8": eye.to(torch.float8_e5m2)}
    for word, tensor in (unusual | {"negated": eye._neg_view()}).items():
        torch.save({"weight": tensor}, tmp_path / "in.pth")
        assert word in refusal(tmp_path / "in.pth", tmp_path)


@pytest.mark.parametrize("name", ["resnet20-12fca82f.th", "mtcnn_pnet.pt", "mtcnn_rnet.pt", "aliked-t16.pth"])
def test_published_checkpoint(tmp_path: Path, name: str) -> None:
    path = shared_checkpoint(name)
    assert_same(through_candor(path, tmp_path), torch.load(path, map_location="cpu", weights_only=True))


def test_published_safetensors(tmp_path: Path) -> None:
    path = shared_checkpoint("silero_vad_16k.safetensors")
    assert_same(through_candor(path, tmp_path), safetensors.torch.load_file(path))
