"""Where `./dev wheel` gets FFmpeg, and that it never leaves it out unasked."""

import pytest


@pytest.fixture
def builder(machine):
    for name in ("make", "nasm"):
        machine.add_program(machine.template / "bin" / name, 'mkdir -p "$PWD/../../lib"' if name == "make" else "")
    (machine.template / "lib/libdav1d.so.7").touch()
    return machine


def ffmpeg_source(folder, release):
    folder.mkdir()
    for name, text in {"RELEASE": release, "configure": "", "COPYING.LGPLv2.1": "", "LICENSE.md": ""}.items():
        (folder / name).write_text(text)
    return str(folder)


def test_with_no_source_of_ffmpeg_it_stops_and_names_both_ways_out(builder):
    done = builder.dev("wheel", "2.11")
    assert (done.returncode, done.stdout) == (1, "")
    assert "CANDOR_FFMPEG_SOURCE" in done.stderr
    assert "-DCANDOR_FFMPEG=OFF" in done.stderr
    assert not builder.calls("ninja")


def test_ffmpeg_is_left_out_on_request(builder):
    assert builder.dev("wheel", "2.11", "-DCANDOR_FFMPEG=OFF").returncode == 0
    assert builder.calls("cmake")[0].split("-DCANDOR_FFMPEG=")[-1].startswith("OFF")
    assert not builder.calls("make")
    assert "--ffmpeg" not in builder.calls("python")[-1]


def test_a_named_source_is_built_once_and_reaches_the_program_and_the_wheel(builder, tmp_path):
    source = ffmpeg_source(tmp_path / "ffmpeg", "7.1.5")
    for _ in range(2):
        done = builder.dev("wheel", "2.11", CANDOR_FFMPEG_SOURCE=source)
        assert done.returncode == 0, done.stderr
    assert len(builder.calls("make")) == 1
    folder = builder.calls("python")[-1].split("--ffmpeg ")[1]
    assert f"-DCANDOR_FFMPEG_ROOT={folder}" in builder.calls("cmake")[-1]


def test_an_old_source_is_refused(builder, tmp_path):
    done = builder.dev("wheel", "2.11", CANDOR_FFMPEG_SOURCE=ffmpeg_source(tmp_path / "ffmpeg", "5.1.9"))
    assert done.returncode == 1
    assert "6.1 or later" in done.stderr
    assert not builder.calls("make")
