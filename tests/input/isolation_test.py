"""A file can't make candor run code, open another file or use the network."""

import contextlib
import ctypes
import os
import socket
import struct
import subprocess
import threading
from pathlib import Path

import h5py
import numpy as np
import pytest
import scenes
import torch
from candor_cli import TINY, candor
from clips import frames_of, write_frames, write_video
from small_net import samples, write_small_net


class Bait:
    """A folder and a port on the loopback, which tell whether anything touched them."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        libc = ctypes.CDLL(None)
        self.events = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        in_open = 0x20
        assert libc.inotify_add_watch(self.events, bytes(folder), in_open) >= 0
        self.server = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.server.getsockname()[1]}"
        self.calls = []
        threading.Thread(target=self.hang_up, daemon=True).start()

    def hang_up(self):
        with contextlib.suppress(OSError):
            while True:
                with self.server.accept()[0]:
                    self.calls.append("network")

    def touched(self):
        """Since it was last asked."""
        found, self.calls = set(self.calls), []
        with contextlib.suppress(BlockingIOError):
            while os.read(self.events, 65536):
                found.add("file")
        return found


@pytest.fixture
def bait(work):
    bait = Bait(work / "bait")
    yield bait
    bait.server.shutdown(socket.SHUT_RDWR)
    bait.server.close()
    os.close(bait.events)


def refused_files(outcome, code):
    assert outcome.status == 1
    return {Path(finding["where"]["file"]).name for finding in outcome.findings(code)}


def playlist(target):
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{target}\n#EXT-X-ENDLIST\n"


def movie_that_refers_to(path):
    """Its one data reference, 'this file', becomes an alias for `path`. The boxes around it grow to match."""
    movie = bytearray(path.read_bytes())
    name = bytes(path)
    alias = bytes(150)  # no volume and no levels, so that only the absolute path counts
    alias += struct.pack(">hH", 2, len(name)) + name.ljust(len(name) + len(name) % 2, b"\0") + struct.pack(">hH", -1, 0)
    entry = struct.pack(">I4sI", 12 + len(alias), b"alis", 0) + alias
    at = movie.rindex(b"dref") + 12
    for box in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        size = slice(start := movie.rindex(box, 0, at) - 4, start + 4)
        movie[size] = struct.pack(">I", int.from_bytes(movie[size], "big") + len(entry) - 12)
    return bytes(movie[:at] + entry + movie[at + 12 :])


def test_a_video_opens_nothing_else(data, bait):
    real = bait.folder / "real.mov"
    write_video(real, frames_of("real"))
    write_frames(bait.folder, frames_of("real"))
    dash = (
        '<?xml version="1.0"?><MPD xmlns="urn:mpeg:dash:schema:mpd:2011" type="static" '
        'mediaPresentationDuration="PT1S" profiles="urn:mpeg:dash:profile:isoff-on-demand:2011">'
        '<Period><AdaptationSet mimeType="video/mp4">'
        f'<Representation id="1"><BaseURL>{bait.url}/a.mp4</BaseURL></Representation></AdaptationSet></Period></MPD>'
    )
    drawing = f'<svg xmlns="http://www.w3.org/2000/svg"><image href="{bait.folder}/image_00001.png"/></svg>'
    # With each, what FFmpeg's own program touches when it is allowed to.
    files = {
        "concat.avi": (f"ffconcat version 1.0\nfile '{real}'\n", "-f concat -safe 0", "file"),
        "concat_url.avi": (f"ffconcat version 1.0\nfile '{bait.url}/a.mp4'\n", "-f concat -safe 0", "network"),
        "hls.mp4": (playlist(real), "-f hls", "file"),
        "hls_url.mp4": (playlist(f"{bait.url}/a.ts"), "-f hls", "network"),
        "dash.mp4": (dash, "-f dash", "network"),
        "reference.mov": (movie_that_refers_to(real), "-enable_drefs 1 -use_absolute_path 1", "file"),
        "drawing.mp4": ('<?xml version="1.0"?>\n' + drawing, None, None),
    }
    for name, (content, options, touched) in files.items():
        path = Path("clips/run", name)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        bait.touched()
        if options:
            command = ["ffprobe", "-protocol_whitelist", "file,http,tcp", *options.split(), path]
            subprocess.run(command, capture_output=True, check=False, env={"PATH": os.environ["PATH"]})
            assert touched in bait.touched(), name
    outcome = candor("check video --video-path clips --threads 1", TINY, env={"no_proxy": "*"})
    assert not bait.touched()
    assert refused_files(outcome, "sample-unreadable") == set(files), outcome.stderr


def test_the_name_of_a_video_is_no_pattern_and_no_protocol(data, bait):
    write_frames(bait.folder, frames_of("real"))
    write_video(bait.folder / "real.avi", frames_of("real"))
    os.symlink("bait/real.avi", "real.avi")
    candor("train video", data, TINY, "--max-steps 1 --batch-size 2 --no-val --threads 1 --out run").succeeded()
    Path("image_%05d.png").write_bytes(b"no picture")
    for number in range(1, 4):
        os.symlink(f"bait/image_{number:05}.png", f"image_{number:05}.png")
    Path("concat:real.avi").write_bytes(b"no video")
    bait.touched()
    outcome = candor("predict run --threads 1", ["image_%05d.png", "concat:real.avi", f"{bait.url}/a.mp4"])
    assert not bait.touched()
    assert outcome.status == 1
    assert not outcome.result.get("predictions")


def test_hdf5_opens_nothing_else(bait):
    solver = write_small_net()
    other, values = str(bait.folder / "other.h5"), samples(12, 0)
    with h5py.File(other, "w") as file:
        file["inner/data"] = np.float32(values["data"])
    np.float32(values["data"]).tofile(raw := bait.folder / "raw")

    def link(file):
        file["data"] = h5py.ExternalLink(other, "inner/data")

    def soft_link(file):
        file["group"], file["data"] = h5py.ExternalLink(other, "inner"), h5py.SoftLink("/group/data")

    def storage(file):
        file.create_dataset("data", (12, 1, 6, 7), "f4", external=[(raw, 0, raw.stat().st_size)])

    def virtual(file):
        layout = h5py.VirtualLayout((12, 1, 6, 7), "f4")
        layout[:] = h5py.VirtualSource(other, "inner/data", (12, 1, 6, 7))
        file.create_virtual_dataset("data", layout)

    names = []
    for make in (link, soft_link, storage, virtual):
        names.append(f"{make.__name__}.h5")
        with h5py.File(names[-1], "w") as file:
            file["label"] = values["label"]
            make(file)
        bait.touched()
        with h5py.File(names[-1]) as file:
            assert np.allclose(file["data"], values["data"])
        assert bait.touched() == {"file"}
    with h5py.File("plugin.h5", "w") as file:
        file["label"] = values["label"]
        file.create_dataset("data", data=np.zeros((12, 1, 6, 7)), compression="lzf")
    Path("text.h5").write_text("HDF5 would ask each plugin whether it can open this")
    Path("train.txt").write_text("\n".join(["train.h5", "plugin.h5", "text.h5", *names]))
    (bait.folder / "libfilter.so").touch()
    bait.touched()

    outcome = candor("check caffe --threads 1", solver, env={"HDF5_PLUGIN_PATH": str(bait.folder)})
    assert not bait.touched()
    found = {each["where"]["file"]: each for each in outcome.findings("sample-unreadable")}
    assert set(found) == {"plugin.h5", "text.h5", *names}, outcome.stderr
    assert all("refers to another file" in found[name]["message"] for name in names)
    assert "'lzf'" in found["plugin.h5"]["cause"]


def test_xml_opens_nothing_else_and_expands_no_entity(bait):
    scenes.write_voc()
    (bait.folder / "name").write_text("cat")
    laughs = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    starts = {
        "s0": f'<!DOCTYPE annotation [<!ENTITY e12 SYSTEM "file://{bait.folder}/name">]>',
        "s1": f'<!DOCTYPE annotation [<!ENTITY % e SYSTEM "{bait.url}/a.dtd"> %e;]>',
        "s2": f"<!DOCTYPE annotation [{laughs}]>",
    }
    for name, start in starts.items():
        Path(f"voc/Annotations/{name}.xml").write_text(start + scenes.annotation([("&e12;", 2, 2, 30, 30)]))
    include = f'<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="{bait.folder}/name"/></annotation>'
    sound = scenes.annotation(scenes.objects_of("s3")).replace("</annotation>", include)
    Path("voc/Annotations/s3.xml").write_text(f'<!DOCTYPE annotation SYSTEM "{bait.url}/voc.dtd">{sound}')
    bait.touched()
    outcome = scenes.check("--threads 1")
    assert not bait.touched()
    assert refused_files(outcome, "file-malformed") == {f"{name}.xml" for name in starts}


class Trap:
    def __reduce__(self):
        return os.mkdir, ("executed",)


@pytest.mark.usefixtures("work")
def test_a_pickle_is_never_executed():
    scenes.write_voc()
    assert scenes.check("--proposals", scenes.write_proposals([Trap()])).faults() == ["file-malformed"]
    for is_zip in (True, False):
        torch.save({"w": torch.ones(1), "trap": Trap()}, "trap.pth", _use_new_zipfile_serialization=is_zip)
        assert scenes.check("--pretrain-path trap.pth").faults() == ["weights-mismatch"]
    assert not Path("executed").exists()
    torch.load("trap.pth", weights_only=False)
    assert Path("executed").exists()
