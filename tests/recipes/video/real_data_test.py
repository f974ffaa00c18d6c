"""Published lists, clips and weights. These need CANDOR_SHARED."""

import pytest
from candor_cli import TINY, candor


@pytest.mark.usefixtures("work")
@pytest.mark.parametrize(
    ("lists", "split", "counts"),
    [("hmdb51/testTrainMulti_7030_splits", split, (3570, 1530, 51)) for split in (1, 2, 3)]
    + [("ucf101/ucfTrainTestlist", 1, (9537, 3783, 101)), ("ucf101/ucfTrainTestlist", 3, (9624, 3696, 101))],
)
def test_the_published_lists_are_counted_with_no_clip_at_hand(shared, lists, split, counts):
    outcome = candor("check video --video-path . --annotation-path", shared / "video" / lists, f"--split {split}")
    assert outcome.faults() == ["no-samples"]
    assert tuple(outcome["listed"].values()) == counts


def test_jhmdb_raises_no_alarm(shared):
    flags = "--video-path videos --annotation-path splits --split 1"
    outcome = candor("check video", flags, TINY, cwd=shared / "video/jhmdb10").succeeded()
    assert outcome.faults() == []
    assert outcome["data"] == {"train": 323, "val": 137, "classes": 10}


def test_every_odd_clip_decodes(shared, data):
    candor("train video", data, TINY, "--max-steps 1 --out run").succeeded()
    outcome = candor("predict run", shared / "video/odd").succeeded()
    assert outcome.faults() == []
    assert len(outcome["predictions"]) == 8


@pytest.mark.parametrize(
    ("name", "holds"),
    [
        ("resnet20-12fca82f.th", "16x3x3x3"),
        ("mtcnn_pnet.pt", "13 tensors"),
        ("silero_vad_16k.safetensors", "15 tensors"),
    ],
)
def test_weights_of_another_net_are_described(shared, data, name, holds):
    outcome = candor("check video", data, "--pretrain-path", shared / "checkpoints" / name)
    assert holds in outcome.finding("weights-mismatch")["cause"]
