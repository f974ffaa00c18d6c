"""Text is UTF-8 unless something says otherwise, and a file's name may be any bytes."""

import json
import os
import subprocess
from pathlib import Path

import dialogues
import pytest
import scenes
from candor_cli import TINY, candor
from clips import write_clips
from safetensors import safe_open
from small_runs import RECIPES, small_run

pytestmark = pytest.mark.usefixtures("work")
NAMES = {
    "CP932": ["猫", "犬"],
    "GBK": ["猫", "狗"],
    "CP1251": ["кошка", "пёс"],
    "CP1250": ["żółw", "łoś"],
    "CP1252": ["bär", "élan"],
}


def spec_of(run="run"):
    with safe_open(f"{run}/checkpoints/last.safetensors", "numpy") as file:
        return json.loads(file.metadata()["checkpoint"])["spec"]


def video(names, encoding):
    write_clips()
    rows = [
        f"{folder}/{folder}_0{n + 1},{name}"
        for folder, name in zip(["clap", "run"], names, strict=True)
        for n in range(3)
    ]
    Path("text.csv").write_text("\n".join(["path,label", *rows]), encoding)
    return f"video --video-path clips --annotation-path text.csv {TINY}", "classes"


def detect(names, encoding):
    scenes.write_coco("text.json", "images", scenes.TRAIN + scenes.VAL)
    data = json.loads(Path("text.json").read_text())
    for category, name in zip(data["categories"], names, strict=True):
        category["name"] = name
    Path("text.json").write_text("\n" + json.dumps(data, ensure_ascii=False), encoding)
    return f"detect --coco text.json {scenes.SMALL}", "classes"


def chat(names, encoding):
    dialogues.write_pairs(
        [("hello", "there")] + [(f"{names[0]} {n}", f"{n} {names[1]}") for n in range(9)], "text.tsv", encoding
    )
    return "chat --corpus text.tsv --hidden-size 12", "vocabulary"


@pytest.mark.parametrize("encoding", NAMES)
@pytest.mark.parametrize("write", [video, detect, chat])
def test_another_encoding_is_an_error_until_it_is_named(write, encoding):
    data, key = write(NAMES[encoding], encoding)
    finding = candor("check", data, "--no-rehearsal").finding("encoding-unknown")
    assert Path(finding["where"]["file"]).stem == "text"
    assert finding["where"]["line"] == (5 if (write, encoding) == (video, "GBK") else 2)  # that 猫 is UTF-8's è
    assert (finding["severity"], "--encoding" in finding["fix"]) == ("error", True)

    candor("train", data, "--epochs 1 --out run --encoding", encoding).succeeded()
    assert set(NAMES[encoding]) <= set(spec_of()[key])
    candor("eval run").succeeded()
    candor(f"train {write.__name__} --out run --resume --epochs 2").succeeded()


def test_a_mark_and_a_declaration_outrank_the_flag():
    scenes.write_voc()
    for file in Path("voc/Annotations").iterdir():
        text = file.read_text().replace("cat", "猫").replace("dog", "狗")
        if file.stem < "s2":
            file.write_text(text, "utf-16")
        else:
            file.write_text('<?xml version="1.0" encoding="GBK"?>\n' + text, "gbk")
    scenes.train("--encoding CP1251").succeeded()
    assert sorted(spec_of()["classes"]) == ["狗", "猫"]


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_run_in_a_folder_whose_name_is_not_utf8_is_scored_and_resumed(recipe, monkeypatch):
    folder = Path(os.fsdecode(b"caf\xe9 \xff"))
    folder.mkdir()
    monkeypatch.chdir(folder)
    trained = candor(small_run(recipe), "--epochs 2 --max-steps 2 --out run").succeeded()
    assert candor("eval run").succeeded()["metrics"] == pytest.approx(trained["metrics"])
    assert "resume-inexact" not in candor(f"train {recipe} --out run --resume --epochs 2").succeeded().faults()


@pytest.mark.parametrize(("flags", "classes"), [("", [r"\xb9\xb7", r"\xc4\xf1"]), ("--encoding GBK", ["狗", "鸟"])])
def test_class_folders_whose_names_are_not_utf8_stay_apart(flags, classes):
    write_clips(classes=["clap", "run"])
    os.rename(b"clips/clap", b"clips/\xb9\xb7")
    os.rename(b"clips/run", b"clips/\xc4\xf1")
    command = f"candor train video --video-path clips {TINY} --epochs 1 --out run --precision fp32 {flags}"
    subprocess.run(command.split(), check=True, capture_output=True)
    assert spec_of()["classes"] == classes
    subprocess.run(["candor", "eval", "run"], check=True, capture_output=True)
    listed = subprocess.check_output(["candor", "predict", "run", "-", "--json"], input=b"clips/\xb9\xb7/clap_01\n")
    assert json.loads(listed)["predictions"][0]["input"] == r"clips/\xb9\xb7/clap_01"
