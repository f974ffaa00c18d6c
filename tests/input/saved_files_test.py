"""Each recipe takes the same steps, whichever system and program saved its files."""

import csv
import io
import json
import unicodedata
from pathlib import Path

import pytest
import scenes
from caffe_files import layer, write_solver
from candor_cli import TINY, candor, steps
from clips import write_clips
from dialogues import PAIRS, SMALL
from scans import write_scans

CLASSES = ["clap", "café"]
SYSTEMS = {
    "clean": lambda text: text.encode(),
    "Notepad (copy 2)": lambda text: ("\n" + text).replace("\n", " \r\n\r\n").encode("utf-16"),
    "Données Excel": lambda text: text.rstrip("\n").replace("\n", "\r\n").encode("cp1252"),
    "Mac 数据": lambda text: unicodedata.normalize("NFD", text).replace("\n", "\r").encode("utf-8-sig"),
}


def table(rows, separator, system):
    """As its spreadsheet saves it: under a title, with capitals in the header, quotes, and empty cells around."""
    if system != "Données Excel":
        return "".join(separator.join(row) + "\n" for row in rows)
    text = io.StringIO()
    rows = [["My data"], [], [name.title() for name in rows[0]], *rows[1:3], [], *rows[3:], []]
    writer = csv.writer(text, delimiter=separator.replace(",", ";"), lineterminator="\n")
    writer.writerows(row + [""] * (4 - len(row)) for row in rows)
    return text.getvalue()


def clips():
    write_clips(classes=CLASSES, per_class=2)
    return [(label, f"{label}_{number:02}") for label in CLASSES for number in (1, 2)]


def video_table(system):
    rows = [["path", "label", "split"]] + [[f"{label}/{name}", label, "train"] for label, name in clips()]
    return f"video --video-path clips --annotation-path a.CSV {TINY}", {"a.CSV": table(rows, ",", system)}


def video_json(_):
    entries = {name: {"subset": "training", "annotations": {"label": label}} for label, name in clips()}
    text = json.dumps({"labels": CLASSES, "database": entries}, ensure_ascii=False, indent=1)
    return f"video --video-path clips --annotation-path a.json {TINY}", {"a.json": text}


def chat(system):
    rows = [["prompt", "reply"], ["Ça va, toi?", 'Say "oui"'], *map(list, PAIRS[:6])]
    settings = "corpus = 'répliques.tsv'\nattention = true  # déjà vu\n"
    return f"chat --config a.toml {SMALL}", {"répliques.tsv": table(rows, "\t", system), "a.toml": settings}


def caffe(system):
    Path("été").mkdir()
    for name in scenes.TRAIN:
        scenes.picture(name).save(f"été/é {name}.png")
    slash, gap = ("\\", ";") if system == "Données Excel" else ("/", " ")
    net = layer("ImageData", "", "x label", 'image_data_param { source: "é.txt" batch_size: 4 }')
    net += layer("InnerProduct", "x", "score", "inner_product_param { num_output: 2 }")
    net += layer("SoftmaxWithLoss", "score label", "loss")
    write_solver(net, "base_lr: 1e-8")
    listed = "".join(f"été{slash}é {name}.png{gap}{number % 2}\n" for number, name in enumerate(scenes.TRAIN))
    files = {"net.prototxt": net, "solver.prototxt": Path("solver.prototxt").read_text(), "é.txt": listed}
    return "caffe --solver solver.prototxt", files


def voc(_):
    scenes.write_voc(train=scenes.TRAIN)
    files = {str(path): path.read_text().replace("cat", "café") for path in Path("voc").rglob("*.[xt][mx][lt]")}
    files |= {"classes.txt": "café\ndog\n", "a.yml": "TRAIN:\n  USE_FLIPPED: False\n"}
    return f"detect --voc voc --train-set train --classes classes.txt --cfg a.yml {scenes.SMALL}", files


def coco(_):
    scenes.write_coco("a.json", "été", scenes.TRAIN)
    text = Path("a.json").read_text().replace('"file_name": "', '"file_name": "été/')
    return f"detect --coco a.json {scenes.SMALL}", {"a.json": text}


def segment(_):
    write_scans("écho 1", ["1_1", "1_2", "2_1", "2_2"])
    return "segment --config a.toml --width 2 --size 32", {"a.toml": 'data = "écho 1"\n'}


@pytest.mark.parametrize("project", [video_table, video_json, chat, caffe, voc, coco, segment])
def test_the_steps_are_the_same(project, work, monkeypatch):
    losses = {}
    for system, saved in SYSTEMS.items():
        (work / system).mkdir()
        monkeypatch.chdir(work / system)
        flags, files = project(system)
        is_western = system == "Données Excel"
        for name, text in files.items():
            # TOML and YAML are UTF-8 by their own rules.
            Path(name).write_bytes(text.encode() if is_western and name.endswith((".toml", ".yml")) else saved(text))
        flags += " --encoding CP1252" if is_western else ""
        outcome = candor("train", flags, "--max-steps 2 --no-val --threads 1 --out run").succeeded()
        losses[system] = outcome["data"], outcome.faults(), [step["loss"] for step in steps("run")]
        assert losses[system] == losses["clean"], f"{system}: {outcome.stderr}"
    assert len(set(losses["clean"][2])) == 2
