"""A small picture of a package's sphere, in which a wrong projection is seen at once."""

from io import BytesIO

from tilecast.dash.package import PREVIEW_MARK
from tilecast.dash.recipe import Recipe
from tilecast.encoding.probe import Video
from tilecast.encoding.source import read_frames

MAX_WIDTH = 640


def preview(video: Video, recipe: Recipe) -> bytes:
    """The middle frame, since many videos start from black, as a JPEG of 2:1."""
    middle = recipe.frames // 2
    (frame,) = read_frames(video, recipe, range(middle, middle + 1))
    width, output = min(MAX_WIDTH, recipe.size[0]), BytesIO()
    image = frame.to_image(width=width, height=width // 2, interpolation="AREA")  # type: ignore[no-untyped-call]
    image.save(output, "JPEG", comment=PREVIEW_MARK)
    return output.getvalue()
