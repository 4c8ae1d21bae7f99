"""Training from a spec neither writes nor unpickles a file."""

import pytest

from samples import blobs
from spanfuse import Classifier
from spanfuse.api import SpecError


@pytest.mark.parametrize(
    "solver",
    [
        {"loggers": {"use": "CSVLogger", "save_dir": "logs"}},
        {"callbacks": {"use": "ModelCheckpoint", "dirpath": "logs"}},
        {"callbacks": "LearningRateFinder"},
        {"callbacks": {"use": "SpikeDetection", "exclude_batches_path": "logs"}},
        {"callbacks": {"use": "RichProgressBar", "console_kwargs": {"record": True}}},
    ],
)
def test_a_spec_names_nothing_that_touches_a_file(solver, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SpecError, match=r"A spec (writes no file|may set)"):
        Classifier("mlp", {"head.solver": solver}).fit(*blobs())
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_that_came_with_an_experiment_is_not_opened_under_slurm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_NTASKS", "1")
    (tmp_path / "spanfuse-training").mkdir()
    (tmp_path / "spanfuse-training" / "hpc_ckpt_1.ckpt").write_text("Opening this would fail.")
    model = Classifier("mlp", {"head.solver.epochs": 2, "calibrate": False}).fit(*blobs())
    assert len(model.report_["curve"]["training"]) == 2
