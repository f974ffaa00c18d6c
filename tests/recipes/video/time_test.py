"""Segments follow timestamps, and frames have the shape in which they are shown."""

import json
import subprocess
from pathlib import Path

import pytest
from candor_cli import TINY, candor
from small_runs import small_run

pytestmark = pytest.mark.usefixtures("work")


def ffmpeg(*words):
    subprocess.run(["ffmpeg", "-v", "error", *" ".join(words).split()], check=True)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("video"))
        candor(small_run("video"), "--epochs 1 --out run").succeeded()
        return Path("run").resolve()


def frames_scored(run, rows, header="path,label,time_start,time_end"):
    """The first frame, from 0, and the end of each row's windows."""
    Path("rows.csv").write_text("\n".join([header, *rows]))
    outcome = candor(
        "eval", run, "--video-path . --annotation-path rows.csv --inference-no-average --out scored --overwrite"
    )
    results = json.loads(Path("scored/val.json").read_text())["results"] if outcome.status == 0 else {}
    return outcome, [(each[0]["segment"][0] - 1, each[-1]["segment"][1] - 1) for each in results.values()]


@pytest.mark.parametrize("container", ["mp4", "mkv", "avi"])
def test_seconds_are_found_by_timestamps(run, container):
    """Twenty frames in the first two seconds, and then one a second up to the tenth."""
    select = "select=lt(n\\,20)+not(mod(n\\,10))"
    ffmpeg(f"-f lavfi -i testsrc=s=32x32:r=10:d=10 -vf {select} -fps_mode vfr -c:v mpeg4 a.{container}")
    rows = [f"a.{container},run,{times}" for times in ("0.5,1.5", "0:05,0:00:08.5", "3.5,3.7")]
    assert frames_scored(run, rows)[1] == [(5, 15), (23, 27), (21, 22)]
    assert frames_scored(run, [f"a.{container},run,500,510"])[0].faults() == ["segment-out-of-range"]


def test_a_table_may_count_frames_or_leave_the_times_out(run):
    ffmpeg("-f lavfi -i testsrc=s=32x32:r=10:d=3 -c:v mpeg4 a.mp4")
    assert frames_scored(run, ["a.mp4,run,4,11", "a.mp4,run,,"], "path,label,start_frame,end_frame")[1] == [
        (4, 12),
        (0, 30),
    ]
    assert frames_scored(run, ["a.mp4,run,1"], "path,label,start_time")[0].faults() == ["file-malformed"]


@pytest.mark.parametrize(("seconds", "frames"), [(8, (30, 50)), (2, (0, 20))])
def test_a_kinetics_video_is_cut_unless_it_has_been(run, seconds, frames):
    ffmpeg(f"-f lavfi -i testsrc=s=32x32:r=10:d={seconds} -c:v mpeg4 abcdefghijk.mp4")
    assert frames_scored(run, ["run,abcdefghijk,3,5"], "label,youtube_id,time_start,time_end")[1] == [frames]


@pytest.mark.parametrize("rotation", [0, 90])
def test_wide_pixels_are_cropped_as_they_are_shown(run, rotation):
    """The shown picture is green in its middle square, and red beside it."""
    picture = "-f lavfi -i color=red:s=32x32:d=0.2,drawbox=6:0:20:32:green:fill"
    ffmpeg(picture, "-vf setsar=2 -c:v mpeg4 -q:v 1 wide.mp4")
    ffmpeg(picture, "-c:v mpeg4 -q:v 1 square.mp4")
    ffmpeg("-f lavfi -i color=green:s=32x32:d=0.2 -c:v mpeg4 -q:v 1 green.mp4")
    ffmpeg(f"-display_rotation {rotation} -i wide.mp4 -c copy turned.mp4")
    answers = candor("predict", run, "turned.mp4 square.mp4 green.mp4 --features", TINY).succeeded()["predictions"]
    turned, square, green = (answer["features"] for answer in answers)
    distance = lambda other: max(abs(a - b) for a, b in zip(other, green, strict=True))  # noqa: E731
    assert distance(turned) < distance(square) / 10


def test_a_list_of_classes_may_rename_them_but_never_swap_them(run):
    clip = run.parent / "clips/run/run_01"
    plain = candor("predict", run, clip).succeeded()["predictions"][0]["top"]
    Path("names.txt").write_text("run\nclap\nwave\n")
    assert candor("predict", run, clip, "--classes names.txt").finding("flag-conflict")["where"]["line"] == 1
    Path("names.txt").write_text("CLAP\nRUN\nWAVE\n")
    renamed = candor("predict", run, clip, "--classes names.txt").succeeded()["predictions"][0]["top"]
    assert [each["label"].lower() for each in renamed] == [each["label"] for each in plain]
