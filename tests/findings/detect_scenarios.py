"""The codes that only the detect recipe raises."""

import numpy as np
from scenarios import scenario
from scenes import TRAIN, VAL, annotate, check, objects_of, true_boxes, write_proposals, write_voc


def check_with(extra, *flags):
    write_voc()
    annotate("s2", [*objects_of("s2"), *extra])
    return check(*flags)


@scenario
def box_invalid(faulty):
    return check_with([("cat", 20, 20, 20, 20) if faulty else ("cat", 18, 18, 32, 32)])


@scenario
def image_size_mismatch(faulty):
    write_voc()
    annotate("s2", objects_of("s2"), size=(128, 96) if faulty else (64, 48))
    return check()


@scenario
def class_similar(faulty):
    return check_with([("dogg" if faulty else "hog", 18, 18, 32, 32)])


@scenario
def no_objects(faulty):
    write_voc()
    for name in TRAIN if faulty else TRAIN[1:]:
        annotate(name, [])
    return check()


@scenario
def no_proposals(faulty):
    write_voc()
    return check("--proposals", write_proposals([np.zeros((0, 4)) if faulty else true_boxes(n) for n in TRAIN + VAL]))


@scenario
def objects_unmatched(faulty):
    return check_with([("cat", 20, 20, 24, 24)] if faulty else [])
