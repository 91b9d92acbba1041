"""Which saliency map best tells where Rhino's viewers look, and whether one would help `heatmap`.

No test viewer is used. It needs `pip install transformers`, and downloads microsoft/resnet-50.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit
from transformers import ResNetModel

from common import SPLIT, print_header, print_row, with_interval
from tilecast.dash.package import PackageFolder
from tilecast.dash.sidecars import Maps
from tilecast.encoding.maps import EQUATOR_SPREAD_RAD
from tilecast.encoding.probe import probe
from tilecast.encoding.source import read_segment
from tilecast.predictors.corpus import Corpus, CorpusSettings
from tilecast.predictors.evaluation.metrics import log_loss
from tilecast.predictors.interface import Scene
from tilecast.predictors.prediction import touched
from tilecast.predictors.registry import Chosen
from tilecast.sphere.orientation import cell_centres_rad, wrap
from tilecast.sphere.viewport import Viewport

SECONDS = np.arange(2, 70, 3)
ROWS, COLUMNS = Maps.SHAPE
NEAR_HORIZON = np.exp(-0.5 * (cell_centres_rad(ROWS, COLUMNS)[..., 1] / EQUATOR_SPREAD_RAD) ** 2)


def gaze_counts(head):
    """Shape: [moments, rows, columns]."""
    counts = np.zeros((len(SECONDS), ROWS, COLUMNS))
    times_s = SECONDS[:, None] + np.arange(-1.5, 1.5, 0.1)
    yaw, pitch, _ = np.moveaxis(wrap(head.at(times_s)), -1, 0)
    row, column = (
        ((0.5 - pitch / np.pi) * ROWS).astype(int),
        ((yaw / np.pi + 1) / 2 * COLUMNS).astype(int),
    )
    np.add.at(
        counts, (np.arange(len(SECONDS))[:, None], row, column % COLUMNS), head.is_tracked(times_s)
    )
    return counts


@torch.no_grad()
def backbone_features(video, recipe):
    """ResNet-50's third stage, a cell for each 16 pixels, as 32 principal components."""
    network = ResNetModel.from_pretrained("microsoft/resnet-50").eval()
    sized = recipe.model_copy(update={"size": (16 * COLUMNS, 16 * ROWS)})
    features = []
    for second in SECONDS.tolist():
        rgb = next(iter(read_segment(video, sized, second))).to_ndarray(format="rgb24") / 255
        pixels = torch.tensor((rgb - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float()
        stages = network(pixels.permute(2, 0, 1)[None], output_hidden_states=True).hidden_states
        features.append(stages[3][0].flatten(1).T)
    flat = torch.cat(features)
    flat -= flat.mean(0)
    reduced = flat @ torch.linalg.eigh(flat.T @ flat)[1][:, -32:]
    return (reduced / reduced.std(0)).reshape(len(SECONDS), ROWS, COLUMNS, -1).numpy()


def read_out(features, counts):
    """Each quarter of the panorama is predicted from the other three, or it would be memorised."""
    smooth = gaussian_filter(
        features, (0, 1.5, 1.5, 0), mode=("nearest", "nearest", "wrap", "nearest")
    )
    design = np.concatenate([smooth, np.ones_like(smooth[..., :1])], -1) * NEAR_HORIZON[..., None]
    maps = np.empty(counts.shape)
    for quarter in np.split(np.arange(COLUMNS), 4):
        x, y = (np.delete(each, quarter, axis=2) for each in (design, counts))
        x = x.reshape(y.size, -1)
        ridge = np.diag([0.05 * y.size] * 32 + [0])
        maps[:, :, quarter] = design[:, :, quarter] @ np.linalg.solve(
            x.T @ x + ridge, x.T @ y.ravel()
        )
    return maps


def nss(maps, counts):
    """Normalised scanpath saliency: the map's z-score where the viewer looked."""
    z = (maps - maps.mean((1, 2), keepdims=True)) / maps.std((1, 2), keepdims=True)
    return (z * counts).sum() / counts.sum()


def with_saliency(heads, maps, tiling):
    """`heatmap`'s log loss at 3 s, alone and with each tile's odds tilted by its saliency."""
    chosen, view, cases = Chosen.named("heatmap"), Viewport(), []
    for head in heads:
        now_s = np.arange(1, head.times_s[-1] - 3, 0.5)
        chances = chosen.forecast(head, Scene())(now_s, now_s[:, None] + 3).in_view(tiling, view)[
            :, 0
        ]
        by_column = maps.saliency[maps.index(now_s + 3)].sum(axis=1, dtype=float)
        around = gaussian_filter(by_column, (0, 4), mode="wrap").reshape(
            len(now_s), 1, tiling.shape[1], -1
        )
        tilt = np.log(around.mean(-1) / around.mean((2, 3))[..., None])
        tilt = np.tile(tilt[:, 0], tiling.shape[0])  # the same in each row
        cases.append(
            (logit(chances.clip(1e-4, 1 - 1e-4)), tilt, touched(head.at(now_s + 3), tiling, view))
        )

    def loss(strength, some):
        return np.mean(
            [log_loss(expit(odds + strength * tilt), seen).mean() for odds, tilt, seen in some]
        )

    changes = []
    for index, case in enumerate(cases):
        strength = minimize_scalar(
            loss, bounds=(-3, 3), args=(cases[:index] + cases[index + 1 :],)
        ).x
        changes.append(100 * (loss(strength, [case]) / loss(0, [case]) - 1))
    return changes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("imt", help="the unpacked IMT traces")
    parser.add_argument("package", type=Path, help="Rhino, prepared from 15 s with --maps")
    parser.add_argument("video", type=Path, help="its source")
    arguments = parser.parse_args()
    corpus = Corpus(arguments.imt, CorpusSettings(videos=["Rhino"]))
    heads = [head for head in corpus.heads if SPLIT.part_of(head) in ("train", "validation")]
    folder = PackageFolder(arguments.package)
    maps, counts = folder.maps(), np.array([gaze_counts(head) for head in heads])
    features = backbone_features(probe(arguments.video), folder.package.recipe)
    classical = maps.saliency[maps.index(SECONDS)].astype(float)
    scores = {
        "The horizon alone": [nss(NEAR_HORIZON[None], own) for own in counts],
        "Centre-surround": [nss(classical, own) for own in counts],
        "ResNet-50 and a read-out": [
            nss(read_out(features, counts.sum(0) - own), own) for own in counts
        ],
    }
    print_header("Map", f"NSS, {len(heads)} viewers", "Against centre-surround")
    for name, values in scores.items():
        gaps = np.subtract(values, scores["Centre-surround"])
        print_row(name, f"{np.mean(values):.2f}", with_interval(gaps))
    changes = with_saliency(heads, maps, folder.package.manifest.tiling)
    print(f"\nChange in heatmap's log loss at 3 s with saliency, %: {with_interval(changes)}")


if __name__ == "__main__":
    main()
