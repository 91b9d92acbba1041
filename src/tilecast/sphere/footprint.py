"""Compiled loops that find what a viewport covers in the ERP picture, one latitude at a time.

`sides` holds the inward normals of each frustum's four sides. Shape: [poses, 4, 3].
"""

import math

import numpy as np

from tilecast.arrays import Floats
from tilecast.jit import compiled

SIDES = 4
_SLIVER = 1e-12  # of the picture's width; a narrower span is a rounding error


@compiled(nogil=True)
def spans(sides: Floats, latitudes_rad: Floats) -> Floats:
    """The visible spans of each line of latitude, as fractions of the picture's width.

    Each of the four sides hides one arc of the line. That leaves five spans, and most are empty.
    Shapes: [poses, 4, 3], [lines] -> [poses, lines, 5, 2].
    """
    found = np.empty((len(sides), len(latitudes_rad), SIDES + 1, 2))
    hidden, facing, leaning = np.empty((SIDES, 2)), np.empty(SIDES), np.empty(SIDES)
    for pose in range(len(sides)):
        for side in range(SIDES):
            x, y, z = sides[pose, side, 0], sides[pose, side, 1], sides[pose, side, 2]
            facing[side] = math.atan2(y, x) / (2 * math.pi) + 0.5
            leaning[side] = z / max(math.hypot(x, y), 1e-300)
        for line in range(len(latitudes_rad)):
            slope, shown_from = math.tan(latitudes_rad[line]), 0.0
            for side in range(SIDES):
                half_shown = math.acos(min(max(leaning[side] * slope, -1.0), 1.0)) / (2 * math.pi)
                start, place = facing[side] + half_shown, side
                start -= math.floor(start)
                while place and hidden[place - 1, 0] > start:
                    hidden[place, 0], hidden[place, 1] = hidden[place - 1, 0], hidden[place - 1, 1]
                    place -= 1
                hidden[place, 0], hidden[place, 1] = start, start + 1 - 2 * half_shown
                shown_from = max(shown_from, hidden[place, 1] - 1)  # an arc that crosses the seam
            for span in range(SIDES + 1):
                shown_to = hidden[span, 0] if span < SIDES else 1.0
                found[pose, line, span, 0] = min(shown_from, 1.0)
                found[pose, line, span, 1] = min(max(shown_from, shown_to), 1.0)
                shown_from = max(shown_from, hidden[min(span, SIDES - 1), 1])
    return found


@compiled(nogil=True)
def coverage(shown: Floats, line_areas: Floats, edges: Floats) -> Floats:
    """The area of the spans within each rectangle. `edges` are fractions of the picture's width.

    Shapes: [poses, lines, 5, 2], [rows, lines of each], [columns + 1] -> [poses, rows, columns].
    """
    (rows, lines), columns = line_areas.shape, len(edges) - 1
    covered = np.zeros((len(shown), rows, columns), np.float32)
    for pose in range(len(shown)):
        for line in range(rows * lines):
            row, area = line // lines, line_areas[line // lines, line % lines]
            for span in range(SIDES + 1):
                start, end = shown[pose, line, span, 0], shown[pose, line, span, 1]
                if end - start <= _SLIVER:
                    continue
                column = min(int(start * columns), columns - 1)  # a guess: columns are nearly equal
                while edges[column] > start:
                    column -= 1
                while column < columns and edges[column] < end:
                    width = min(end, edges[column + 1]) - max(start, edges[column])
                    covered[pose, row, column] += area * max(width, 0.0)
                    column += 1
    return covered
