"""Scenarios for exports."""

from pathlib import Path

import numpy as np
from caffe_files import input_layer, layer, write_caffemodel
from candor_cli import candor
from scenarios import scenario


@scenario
def export_unsupported(faulty):
    text = input_layer("data", (1, 3)) + layer("PReLU", "data", "slope")
    Path("deploy.prototxt").write_text(text + layer("Dropout", "slope", "drop", "phase: TRAIN" if faulty else ""))
    write_caffemodel("net.caffemodel", {"slope": [np.ones(3)]})
    return candor("export caffe --model deploy.prototxt --weights net.caffemodel net.onnx")
