"""The long benchmarks' parts. Each part runs by itself, in under 20 minutes, and keeps its own results."""

from pathlib import Path

RESULTS = Path(__file__).parent / "results"

_UCI = ("image_segmentation", "wholesale", "vertebral", "glass", "vehicle", "user_knowledge")
_ONCE = (*_UCI, "mfeat", "protein_fold", "iris", "wine", "breast_cancer", "digits", "diabetes")
_THRICE = ("aural_sonar", "protein_globins", "allaml", "glioma", "tox171")

PARTS = {
    "ahse_images": ("MNIST", "Fashion-MNIST"),
    # At most five splits each: a set, or one repeat of its five folds.
    "auto_realmlp": (*_ONCE, *(f"{name}-{repeat}" for name in _THRICE for repeat in (1, 2, 3))),
    "outside": ("classes", "survival"),
    "towers": ("whole", "absent", "fusions"),
}
