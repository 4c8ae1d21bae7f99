"""Draw fusion.png, the README's picture: `python docs/images/draw.py`. It needs the extra `plots`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE
from sklearn.model_selection import train_test_split

from spanfuse import Classifier, Dissimilarity, Views

X, y = load_digits(return_X_y=True)
top, bottom = X[:, :32], Dissimilarity(cdist(X[:, 32:], X[:, 32:]))
train, test = train_test_split(np.arange(len(y)), test_size=0.5, stratify=y, random_state=0)
panels = [
    ("Top half, as a table", Views(top=top), slice(0, 4)),
    ("Bottom half, as distances", Views(bottom=bottom), slice(4, 8)),
    ("Both views, fused", Views(top=top, bottom=bottom), slice(0, 8)),
]
typical = [cdist(X, [X[y == digit].mean(axis=0)]).argmin() for digit in (2, 3, 5, 8, 9)]
digits = np.hstack([np.pad(X[row].reshape(8, 8), ((0, 0), (1, 1))) for row in typical])
colours = plt.colormaps["tab10"](y[test])

figure, axes = plt.subplots(2, 3, figsize=(10, 5), height_ratios=[1, 6], layout="constrained")
for (title, views, seen), (strip, scatter) in zip(panels, axes.T, strict=True):
    model = Classifier("askf", {"calibrate": False}, random_state=0).fit(views[train], y[train])
    wrong = model.predict(views[test]) != y[test]
    points = TSNE(random_state=0).fit_transform(model.decision_function(views[test]))

    opacity = np.full(digits.shape, 0.08)
    opacity[seen] = 1
    strip.imshow(digits, cmap="gray_r", alpha=opacity)
    strip.set_title(title, size=14)
    strip.set_axis_off()

    scatter.scatter(*points[~wrong].T, c=colours[~wrong], s=14, linewidths=0)
    scatter.scatter(*points[wrong].T, c="black", s=20, marker="x", linewidths=1.1)
    for digit in range(10):
        centre = np.median(points[y[test] == digit], axis=0)
        disc = {"boxstyle": "circle,pad=0.15", "color": "white", "alpha": 0.85}
        scatter.text(*centre, digit, size=12, weight="bold", ha="center", va="center", bbox=disc)
    scatter.set(xticks=[], yticks=[])
    scatter.spines[:].set_color("0.85")
    scatter.set_xlabel(f"{1 - wrong.mean():.0%} right, {wrong.sum()} errors", size=15, weight="bold")

note = f"{len(test)} held-out digits, placed by t-SNE of the class scores of askf. Crosses are errors."
figure.supxlabel(note, size=12, color="0.35")
figure.get_layout_engine().set(w_pad=0.08, h_pad=0.07)
path = Path(__file__).with_name("fusion.png")
figure.savefig(path, dpi=140)
# A palette of 256 colours keeps the file small.
Image.open(path).convert("RGB").quantize(dither=Image.Dither.NONE).save(path, optimize=True)
