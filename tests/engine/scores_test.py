"""What a run reports beside the score that picked its checkpoint."""

import shutil
import subprocess
from pathlib import Path

import pytest
import scans
import scenes
from candor_cli import TINY, candor, records
from clips import database, write_annotations, write_clips
from small_runs import RECIPES, small_run, summary_of

pytestmark = pytest.mark.usefixtures("work")


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_last_step_is_scored_too_and_the_score_has_an_interval(recipe):
    trained = candor(small_run(recipe), "--epochs 4 --lr 0.3 --schedule constant --out run").succeeded()
    metric = summary_of("run")["metric"]
    low, high = trained["interval"][metric]
    assert low <= trained["metrics"][metric] <= high
    assert low < high
    assert f"95% interval: {metric} {low:.3g} to {high:.3g}" in trained.stderr
    assert "95%" in Path("run/report.html").read_text()
    assert candor("eval run").succeeded()["interval"][metric] == pytest.approx([low, high])
    last = candor("eval run --weights run/checkpoints/last.safetensors").succeeded()
    assert trained["final_metrics"] == pytest.approx(last["metrics"])
    assert "test_metrics" not in trained.result


def test_a_perfect_score_on_a_few_samples_proves_nothing():
    def scored(per_class):
        write_clips("new", per_class)
        outcome = candor("eval run --video-path new").succeeded()
        assert outcome["metrics"]["accuracy"] == 1
        return outcome.findings("below-baseline")

    candor(small_run("video"), "--epochs 30 --out run").succeeded()
    assert "interval is 0.292 to 1.000" in scored(1)[0]["cause"]
    assert scored(3) == []


def three_splits(recipe, with_validation):
    """The flags that name the data, and those with which `eval` scores the test split."""
    if recipe == "segment":
        for split, names in {"train": "abcd", "val": "ef" * with_validation, "test": "ghi"}.items():
            scans.write_scans(f"scans/{split}", names)
        return f"--data scans {scans.SMALL}", "--data scans/test"
    if recipe == "detect":
        scenes.write_voc(
            train=scenes.TRAIN, test=["s6", "s7", "s8"], **({"val": scenes.VAL} if with_validation else {})
        )
        return f"--voc voc {scenes.SMALL} --epochs 1", "--val-set test"
    write_clips(per_class=4)
    entries = database(per_class=4)
    for name, entry in entries.items():
        entry["subset"] = {"1": "testing", "4": "validation" if with_validation else "training"}.get(
            name[-1], "training"
        )
    write_annotations(entries)
    return f"--video-path clips --annotation-path labels.json {TINY} --epochs 1", "--inference-subset test"


@pytest.mark.parametrize("recipe", ["video", "segment", "detect"])
def test_a_test_split_is_scored_once_by_the_best_checkpoint(recipe):
    data, test = three_splits(recipe, with_validation=True)
    trained = candor("train", recipe, data, "--out run").succeeded()
    assert trained["data"]["test"] == 3
    assert trained["test_metrics"] == pytest.approx(candor("eval run", test).succeeded()["metrics"])
    assert all(record.get("metrics") != trained["test_metrics"] for record in records("run"))


@pytest.mark.parametrize("recipe", ["video", "segment", "detect"])
def test_with_no_validation_split_the_test_split_validates(recipe):
    data, test = three_splits(recipe, with_validation=False)
    trained = candor("train", recipe, data, "--out run").succeeded()
    assert (trained["data"]["val"], "test" in trained["data"], "test_metrics" in trained.result) == (3, False, False)
    assert "its test split is used" in trained.stderr
    for flags in ("", test):
        assert candor("eval run", flags).succeeded()["metrics"] == pytest.approx(trained["metrics"])
    candor("train", recipe, "--out run --resume --epochs 2").succeeded()
    assert candor("check", recipe, data, "--val-fraction 0.3 --no-rehearsal").succeeded()["data"]["test"] == 3


def test_a_fault_in_the_test_split_does_not_stop_training():
    data, _ = three_splits("segment", with_validation=True)
    Path("scans/test/g.png").write_text("no image")
    outcome = candor("check segment", data, "--no-rehearsal").succeeded()
    assert (outcome["data"]["test"], outcome.faults()) == (2, ["sample-unreadable"])


@pytest.mark.parametrize("recipe", ["video", "segment", "detect", "chat"])
def test_a_run_in_bf16_reports_and_answers_in_fp32(recipe):
    trained = candor(small_run(recipe), "--epochs 1 --precision bf16 --out run").succeeded()
    exact = candor("eval run --threads 1").succeeded()["metrics"]
    assert trained["metrics"] == pytest.approx(exact, rel=1e-5)
    assert candor("eval run --threads 1 --precision auto").succeeded()["metrics"] == exact
    assert f"{exact['loss']}" in subprocess.check_output(["candor", "eval", "run", "--threads=1", "--json"], text=True)


@pytest.mark.parametrize("recipe", ["video", "segment", "detect"])
def test_skip_bad_stays_with_the_runs_own_data(recipe):
    candor(small_run(recipe), "--epochs 1 --skip-bad --out run").succeeded()
    Path("broken.png").write_text("no image")
    assert candor("predict run broken.png").status == 1
    shutil.rmtree("predictions", ignore_errors=True)
    assert candor("predict run broken.png --skip-bad").status == 0
