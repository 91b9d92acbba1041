"""A sequence of 8-bit 4:2:0 pictures in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from tilecast.arrays import Pixels
from tilecast.sphere.grid import Region


@dataclass(frozen=True, slots=True)
class Pictures:
    data: Pixels  # [frames, height * 3 / 2, width]: the Y, U and V planes, one after another

    @classmethod
    def blank(cls, frames: int, width: int, height: int) -> Self:
        return cls(np.zeros((frames, height * 3 // 2, width), np.uint8))

    @property
    def size(self) -> tuple[int, int]:
        return self.data.shape[2], self.data.shape[1] * 2 // 3

    @property
    def luma(self) -> Pixels:
        return self.data[:, : self.size[1]]

    @property
    def chroma(self) -> Pixels:
        """Shape: [frames, 2, height / 2, width / 2]."""
        width, height = self.size
        return self.data[:, height:].reshape(-1, 2, height // 2, width // 2)

    def __iter__(self) -> Iterator[av.VideoFrame]:
        return (av.VideoFrame.from_numpy_buffer(planes, "yuv420p") for planes in self.data)

    def cropped(self, region: Region) -> "Pictures":
        if (region.width, region.height) == self.size:
            return self
        halved = Region(*(pixels // 2 for pixels in region))
        part = Pictures.blank(len(self.data), region.width, region.height)
        part.luma[:] = self.luma[:, region.rows, region.columns]
        part.chroma[:] = self.chroma[:, :, halved.rows, halved.columns]
        return part

    def paste(self, number: int, region: Region, frame: av.VideoFrame) -> None:
        halved = Region(*(pixels // 2 for pixels in region))
        luma, *chroma = planes_of(frame)
        self.luma[number, region.rows, region.columns] = luma
        for target, plane in zip(self.chroma[number], chroma, strict=True):
            target[halved.rows, halved.columns] = plane

    def scaled(self, width: int, height: int) -> "Pictures":
        if (width, height) == self.size:
            return self
        scaler = VideoReformatter()
        return Pictures(np.stack([bicubic(scaler, f, width, height).to_ndarray() for f in self]))


def planes_of(frame: av.VideoFrame) -> list[Pixels]:
    """Views of a frame's planes, without the padding at the end of each row."""
    padded = (np.frombuffer(memoryview(p), np.uint8).reshape(-1, p.line_size) for p in frame.planes)
    return [rows[: p.height, : p.width] for rows, p in zip(padded, frame.planes, strict=True)]


def bicubic(
    scaler: VideoReformatter, frame: av.VideoFrame, width: int, height: int
) -> av.VideoFrame:
    return scaler.reformat(frame, width, height, interpolation="BICUBIC", threads=1)
