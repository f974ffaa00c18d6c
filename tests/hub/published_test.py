"""Weights as they are published: on a hub that may fail, with a config, or inside a larger model."""

import hashlib
import http.server
import json
import os
import threading
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import scenes
import torch
from candor_cli import TINY, candor
from clips import write_clips
from safetensors import safe_open


def small_resnet():
    torch.manual_seed(0)
    tensors = {}

    def add(convolution, norm, *shape):
        tensors[f"{convolution}.weight"] = 0.1 * torch.randn(shape)
        for part, value in {"weight": 1.0, "bias": 0.0, "running_mean": 0.0, "running_var": 1.0}.items():
            tensors[f"{norm}.{part}"] = torch.full(shape[:1], value)

    add("conv1", "bn1", 8, 3, 7, 7)
    inputs = 8
    for stage, block in np.ndindex(4, 2):
        name, width = f"layer{stage + 1}.{block}", 8 << stage
        add(f"{name}.conv1", f"{name}.bn1", width, inputs, 3, 3)
        add(f"{name}.conv2", f"{name}.bn2", width, width, 3, 3)
        if inputs != width:
            add(f"{name}.downsample.0", f"{name}.downsample.1", width, inputs, 1, 1)
        inputs = width
    return tensors


TENSORS = small_resnet()
WEIGHTS = safetensors.torch.save(TENSORS)
DETECT = f"detect {scenes.SETS} {scenes.SMALL.replace('--width 2', '')}"


class Hub(http.server.ThreadingHTTPServer):
    """Gives the `replies` in turn for the weights, and then the file, of which it honours a range."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies, self.config, self.requests = [], None, []


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub = self.server
        hub.requests.append((Path(self.path).name, self.headers))
        first = int(self.headers.get("Range", "bytes=0-")[6:-1])
        if self.path.endswith("config.json"):
            status, headers, body = (200, {}, json.dumps(hub.config).encode()) if hub.config else (404, {}, b"")
        elif hub.replies:
            status, headers, body = hub.replies.pop(0)
        else:
            headers = {"Content-Range": f"bytes {first}-{len(WEIGHTS) - 1}/{len(WEIGHTS)}"} if first else {}
            status, body = 206 if first else 200, WEIGHTS[first:]
        self.send_response(status)
        stated = {"Content-Length": len(body), "X-Linked-Etag": f'"{hashlib.sha256(WEIGHTS).hexdigest()}"'}
        for name, value in (stated | headers).items() if "safetensors" in self.path else ():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def hub(work, monkeypatch):
    scenes.write_voc()
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGING", "XDG_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with Hub() as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HOME", str(work))
        monkeypatch.setenv("CANDOR_CACHE", str(work / "cache"))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def check(weights="hf:me/net", **options):
    return candor("check", DETECT, "--no-rehearsal --pretrain-path", weights, **options)


def put(path, data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data)


def test_a_busy_hub_is_asked_again_and_a_cut_download_goes_on(hub):
    cut = (200, {"Content-Length": len(WEIGHTS)}, WEIGHTS[:5000])
    hub.replies = [(429, {"Retry-After": 0}, b""), cut, (503, {}, b"")]
    check().succeeded()
    assert [headers["Range"] for _, headers in hub.requests[:4]] == [None, None, "bytes=5000-", "bytes=5000-"]
    assert Path("cache/hub/me/net/model.safetensors").read_bytes() == WEIGHTS
    hub.requests.clear()
    check().succeeded()
    assert hub.requests == []  # nor is it asked again for a config that it lacks


def test_it_gives_up_after_five_retries(hub):
    hub.replies = [(503, {"Retry-After": 0}, b"")] * 9
    assert "503" in check().finding("download-failed")["cause"]
    assert len(hub.requests) == 6


@pytest.mark.parametrize(
    "reply",
    [(200, {"X-Linked-Etag": ""}, b'{"error": "quota"}'), (200, {}, WEIGHTS[:-8] + bytes(8))],
    ids=["json", "checksum"],
)
def test_a_bad_reply_is_not_kept(hub, reply):
    hub.replies = [reply]
    assert check().faults() == ["download-failed"]
    assert not list(Path("cache/hub").rglob("*safetensors*"))
    check().succeeded()


def test_a_bad_copy_in_the_cache_is_fetched_again(hub):
    put("cache/hub/me/net/model.safetensors", b'{"error": "quota"}')
    check().succeeded()
    assert hub.requests


@pytest.mark.parametrize(
    ("file", "env", "sent"),
    [
        (".cache/huggingface/token", {}, "Bearer stored"),
        ("hf/token", {"HF_HOME": "~/hf"}, "Bearer stored"),
        ("secret", {"HF_TOKEN_PATH": "${HOME}/secret"}, "Bearer stored"),
        (".cache/huggingface/token", {"HUGGING_FACE_HUB_TOKEN": "set"}, "Bearer set"),
        (".cache/huggingface/token", {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, None),
    ],
)
def test_the_token_is_that_of_huggingface_hub(hub, file, env, sent):
    put(file, b"stored\n")
    check(env=env).succeeded()
    assert hub.requests[0][1]["Authorization"] == sent


@pytest.mark.parametrize("env", [{"HF_HOME": "~/hf"}, {"HUGGINGFACE_HUB_CACHE": "$HOME/hf/hub"}])
def test_the_cache_is_that_of_huggingface_hub(hub, env):
    put("hf/hub/models--me--net/refs/main", b"abc")
    put("hf/hub/models--me--net/snapshots/abc/model.safetensors", WEIGHTS)
    put("hf/hub/models--me--net/.no_exist/abc/config.json", b"")
    assert check(env=env).succeeded().faults() == []
    assert hub.requests == []


@pytest.mark.parametrize(
    "config", [{"architecture": "resnetaa50"}, {"architecture": "resnet18", "model_args": {"act_layer": "silu"}}]
)
def test_an_architecture_whose_layers_differ_is_refused(hub, config):
    hub.config = config
    assert "config.json" in check().finding("weights-mismatch")["cause"]


def test_the_models_own_mean_and_deviation_are_used(hub):
    hub.config = {"architecture": "resnet18", "pretrained_cfg": {"mean": [0.5, 0.4, 0.2], "std": [0.5, 0.5, 0.1]}}
    write_clips()
    video = f"video --video-path clips {TINY[TINY.index('--sample-size') :]}"
    for out, recipe in {"boxes": DETECT, "actions": video}.items():
        candor("train", recipe, "--max-steps 1 --pretrain-path hf:me/net --out", out).succeeded()
        with safe_open(f"{out}/checkpoints/last.safetensors", "numpy") as file:
            spec = json.dumps(json.loads(file.metadata()["checkpoint"])["spec"])
        assert "[127.5, 102.0, 51.0]" in spec
        assert "[127.5, 127.5, 25.5]" in spec
    found = candor("predict boxes voc/JPEGImages/s0.png --threshold 0").succeeded()["predictions"][0]["objects"]
    candor("export boxes boxes.onnx").succeeded()
    (scores,) = onnxruntime.InferenceSession("boxes.onnx").run(
        ["scores"], {"images": np.array(scenes.picture("s0"))[None]}
    )
    assert scores[0] == pytest.approx(found[0]["score"], abs=1e-4)


def under(prefix, scale=1):
    return {prefix + name: scale * tensor for name, tensor in TENSORS.items()}


FILES = {
    "'state_dict/model.'": {"state_dict": under("model.") | {"head.weight": torch.ones(2)}},
    "'encoder_q.'": under("module.encoder_k.", 2) | under("module.encoder_q."),
    "'state_dict/net.'": {
        "state_dict": under("ema.net.", 2) | under("net."),
        "seed": torch.ones(1, dtype=torch.uint32),
    },
    "'ema/', which are a moving average": {"ema": TENSORS, "model": under("", 2)},
}


@pytest.mark.usefixtures("work")
@pytest.mark.parametrize("source", FILES)
def test_a_resnet_is_found_inside_a_larger_file(source):
    scenes.write_voc()
    torch.save(FILES[source], "all.pth")
    outcome = candor("train", DETECT, "--max-steps 1 --pretrain-path all.pth --out run").succeeded()
    assert f"under {source}" in outcome.stderr
    candor("export run run.safetensors").succeeded()
    assert safetensors.torch.load_file("run.safetensors")["conv1.weight"].equal(TENSORS["conv1.weight"])  # it is frozen


@pytest.mark.usefixtures("work")
@pytest.mark.parametrize("spread", [1, 70])
def test_weights_for_unscaled_pixels_get_them(spread):
    scenes.write_voc()
    pixels = torch.nn.functional.interpolate(spread * torch.randn(8, 1, 8, 8), size=128, mode="bicubic")
    variance = torch.conv2d(pixels.expand(-1, 3, -1, -1), TENSORS["conv1.weight"]).var((0, 2, 3))
    torch.save(TENSORS | {"bn1.running_var": variance}, "converted.pth")
    assert check("converted.pth").succeeded().faults() == ["pixel-scale-mismatch"] * (spread == 70)
