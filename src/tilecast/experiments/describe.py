"""`tilecast inspect`: a file or folder, as Tilecast understands it."""

from pathlib import Path
from typing import Any, get_args

import numpy as np

from tilecast.client.metrics.run_folder import SUMMARY, is_run, read_summary
from tilecast.dash.manifest import Manifest, StreamSet
from tilecast.dash.package import MANIFEST, RECIPE, ManifestFile, PackageFolder, open_files
from tilecast.network.connections import HEADER_BYTES
from tilecast.predictors.evaluation.results import EVALUATION, Evaluations
from tilecast.predictors.model import Architecture
from tilecast.predictors.registry import Chosen
from tilecast.sphere.orientation import great_circle_rad
from tilecast.stored import SWEEP
from tilecast.traces.bandwidth import BandwidthTrace
from tilecast.traces.folder import HeadFolder, read_folder
from tilecast.traces.head import HeadTrace
from tilecast.traces.notes import notes_on
from tilecast.traces.read import Source, read_trace


def inspect(source: Source) -> dict[str, Any]:
    path = Path(source)
    if path.suffix.lower() == ".mpd" and isinstance(files := open_files(path), ManifestFile):
        return _manifest(files.package.manifest)
    if path.name in (MANIFEST, RECIPE, SUMMARY) and path.is_file():
        path = path.parent
    if is_run(path):
        return {"kind": "run", **read_summary(path).model_dump(mode="json")}
    if (path / EVALUATION).is_file():
        return _evaluation(Evaluations.read(path))
    if (path / SWEEP).is_file():
        return _sweep(path)
    if (path / RECIPE).is_file():
        return _package(PackageFolder(path))
    if path.is_dir():
        return _folder(read_folder(path))
    if path.suffix == ".onnx" or source in get_args(Architecture):
        card = Chosen.named(str(source)).card
        assert card is not None
        return {"kind": "model", **card.model_dump(exclude={"fingerprints"})}
    trace = read_trace(source)
    return _head(trace) if isinstance(trace, HeadTrace) else _bandwidth(trace)


def _package(folder: PackageFolder) -> dict[str, Any]:
    recipe, timeline = folder.package.recipe, folder.package.recipe.timeline

    def ladder_bps(stream_set: StreamSet) -> list[int]:
        rates = folder.package.rates(stream_set, folder.read(recipe.rates_path(stream_set)))
        total_bytes = (rates.size_bytes + HEADER_BYTES).sum(axis=(0, 1))
        return [round(8 * size / timeline.duration_s) for size in total_bytes]

    return {
        "kind": "package",
        "start_s": recipe.start_s,
        "duration_s": timeline.duration_s,
        "segment_s": timeline.segment_s,
        "segments": timeline.segments,
        "maps": folder.maps() is not None,
        "tiles_bps": ladder_bps("tiles"),
        "whole_bps": ladder_bps("whole") if recipe.rungs else [],
        "key_frames": len(folder.package.manifest.key_frames),
        **recipe.model_dump(mode="json"),
    }


def _evaluation(found: Evaluations) -> dict[str, Any]:
    return {
        "kind": "evaluation",
        "format": found.format,
        "predictors": [each.title for each in found.entries],
        "viewers": [each.viewers for each in found.entries],
        "measures": list(dict.fromkeys(name for each in found.entries for name in each.measures)),
        "notes": list(dict.fromkeys(note for each in found.entries for note in each.notes)),
    }


def _sweep(folder: Path) -> dict[str, Any]:
    from tilecast.experiments.sweep.table import read_table  # Polars is slow to load

    sweep, table = read_table(folder)
    names = "package", "viewer", "contender", "link"
    return {
        "kind": "sweep",
        "format": sweep.format,
        "sessions": len(table),
        "failed": table["error"].count(),
        **{f"{name}s": table[name].unique(maintain_order=True).to_list() for name in names},
    }


def _manifest(manifest: Manifest) -> dict[str, Any]:
    return {
        "kind": "manifest",
        "duration_s": round(manifest.timeline.duration_s, 6),
        "segment_s": manifest.timeline.segment_s,
        "segments": manifest.timeline.segments,
        "grid": manifest.tiling.shape if manifest.tiling.is_grid else None,
        "tiles": len(manifest.tiling),
        "tiles_bps": [
            sum(s.bandwidth_bps for s in rung) for rung in zip(*manifest.tiles, strict=True)
        ],
        "whole_bps": [each.bandwidth_bps for each in manifest.whole],
        "bases_bps": [each.bandwidth_bps for each in manifest.bases],
    }


def _folder(folder: HeadFolder) -> dict[str, Any]:
    return {
        "kind": "head traces",
        "traces": len(folder.heads),
        "duration_s": round(sum(head.duration_s for head in folder.heads), 3),
        "formats": sorted({head.format for head in folder.heads}),
        "videos": sorted({head.video for head in folder.heads}),
        "viewers": sorted({head.viewer for head in folder.heads}),
        "other_files": len(folder.passed_over),
        "notes": notes_on(folder.heads),
    }


def _head(trace: HeadTrace) -> dict[str, Any]:
    turned_rad = great_circle_rad(trace.angles_rad[1:], trace.angles_rad[:-1]).sum()
    pitch_deg = np.degrees(trace.angles_rad[:, 1])
    return {
        "kind": "head trace",
        "format": trace.format,
        "viewer": trace.viewer,
        "video": trace.video,
        "duration_s": round(trace.duration_s, 6),
        "samples": len(trace.times_s),
        "first_s": round(float(trace.times_s[0]), 6),
        "offset_s": trace.offset_s,
        "longest_gap_s": round(float(np.diff(trace.times_s).max()), 6),
        "untracked_s": round(float(np.diff(trace.gaps_s).sum()), 6),
        "first_yaw_pitch_roll_deg": np.degrees(trace.angles_rad[0]).round(2).tolist(),
        "positions": trace.positions_m is not None,
        "controllers": trace.controllers_m is not None,
        "pitch_range_deg": np.round([pitch_deg.min(), pitch_deg.max()], 2).tolist(),
        "mean_speed_deg_per_s": round(float(np.degrees(turned_rad)) / trace.duration_s, 2),
        "notes": notes_on([trace]),
    }


def _bandwidth(trace: BandwidthTrace) -> dict[str, Any]:
    rates_bps = trace.rates_bps[trace.durations_s > 0]
    return {
        "kind": "bandwidth trace",
        "format": trace.format,
        "duration_s": round(trace.duration_s, 6),
        "periods": len(rates_bps),
        "mean_bps": round(trace.mean_bps),
        "min_bps": round(rates_bps.min()),
        "max_bps": round(rates_bps.max()),
        "outage_s": round(float(trace.durations_s[trace.rates_bps == 0].sum()), 6),
        "mean_rtt_ms": trace.mean_rtt_ms,
        "notes": list(trace.notes),
    }
