"""Prepare the packages that the streaming benchmarks play. It resumes, and takes about an hour."""

import argparse
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import tilecast
from tilecast.dash.package import PackageFolder, is_package
from tilecast.dash.sidecars import Errors
from tilecast.dash.writer import EncodedSegment, writing_package
from tilecast.encoding import codec
from tilecast.encoding.probe import probe
from tilecast.encoding.scene import write_scene
from tilecast.encoding.source import read_segment
from tilecast.quality.error_table import ErrorMeter
from tilecast.workers import in_parallel

RHINO = {"projection": "eac", "size": "2560x1280", "start_s": 15, "duration_s": 70}
EXCERPT = RHINO | {"start_s": 35, "duration_s": 20}
LAYOUTS = [("4x8", 1), ("3x6", 1), ("6x12", 1), ("4x8", 0.5), ("4x8", 2), ("4x8", 4)]
FALLBACKS = [(16, 37), (8, 32), (8, 37), (8, 42), (4, 32), (4, 42), (2, 42)]  # width divisor, QP


def with_fallback(video, base, recipes, segment):
    """Each recipe's segment. All but the fallback is copied from the base package."""
    folder = PackageFolder(base)
    old, source = folder.package, read_segment(video, recipes[0], segment)
    results = []
    for recipe in recipes:
        manifest, table = recipe.planned(), folder.read(old.recipe.errors_path(segment))
        stream, meter = manifest.fallback, ErrorMeter(recipe, manifest, segment)
        meter.errors = Errors.parse(table, old.recipe, old.manifest, segment)
        pictures = source.scaled(*stream.size)
        init, media = codec.encode(pictures, stream.qp, recipe, video.colour, segment)
        meter.measure(stream, source.luma, codec.decode_luma(init, media, source.luma.shape))
        files = {stream.segment_path(segment): media}
        files[recipe.errors_path(segment)] = meter.errors.to_bytes()
        inits = {stream.initialization: init}
        for new, same in list(zip(manifest, old.recipe.planned(), strict=True))[:-1]:
            files[new.segment_path(segment)] = folder.read(same.segment_path(segment))
            inits[new.initialization] = folder.read(same.initialization)
        results.append(EncodedSegment(segment, files, inits))
    return results


def prepare_fallbacks(video, base):
    recipe, recipes = PackageFolder(base).package.recipe, {}
    for divisor, qp in FALLBACKS:
        change = {
            "fallback_size": tuple(side // divisor for side in recipe.size),
            "fallback_qp": qp,
        }
        if not is_package(folder := base.with_name(f"fallback-{divisor}-{qp}")):
            recipes[folder] = recipe.model_copy(update=change).named()
    work = partial(with_fallback, probe(video), base, list(recipes.values()))
    with ExitStack() as stack:
        writers = [stack.enter_context(writing_package(*each, False)) for each in recipes.items()]
        segments = range(recipe.timeline.segments if recipes else 0)
        for results in stack.enter_context(in_parallel(work, segments, 2)):
            for writer, encoded in zip(writers, results, strict=True):
                writer.add(encoded)
        for writer in writers:
            writer.finish()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rhino", type=Path, help="Rhino's EAC video")
    parser.add_argument("theta", type=Path, help="the hand-held walk")
    parser.add_argument("garage", type=Path, help="the racing car's garage")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    rhino, out = arguments.rhino, arguments.out
    tilecast.prepare(rhino, out / "rhino", maps=True, **RHINO)
    prepare_fallbacks(rhino, out / "rhino")
    tilecast.prepare(rhino, out / "rhino-4s", grid="1x1", segment_s=4, **RHINO)
    tilecast.prepare(arguments.garage, out / "garage", start_s=10, duration_s=15)
    tilecast.prepare(arguments.theta, out / "theta", maps=True)
    if not is_package(out / "moving"):
        write_scene(out / "moving.mp4", height=640, duration_s=30)
        tilecast.prepare(out / "moving.mp4", out / "moving", maps=True)
    for grid, segment_s in LAYOUTS:
        folder = out / f"{grid}-{segment_s}s"
        tilecast.prepare(rhino, folder, grid=grid, segment_s=segment_s, **EXCERPT)


if __name__ == "__main__":
    main()
