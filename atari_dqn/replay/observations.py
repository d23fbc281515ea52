"""Each observation once: frames compressed, vectors as they are.

An observation's address is `2 * row + 1` for the one that a step led to, and `2 * row` for the first
of an episode that starts at that row. Most even addresses are therefore empty.
"""

from typing import Any, Protocol

import numpy as np
import zstandard

from atari_dqn.plumbing.opencv import cv2
from atari_dqn.plumbing.state import State
from atari_dqn.spaces import FRAME_SIZE, STACK_SIZE

DICTIONARY_FRAMES = 8
COMPRESSION_LEVEL = 3


class ObservationStore(Protocol):
    history: int
    """How many stored observations make one network input."""

    def put(self, rows: np.ndarray, starts: np.ndarray, before: np.ndarray, after: np.ndarray) -> None:
        """Stores what each step led to, and what it saw first where `starts` says an episode began."""

    def get(self, addresses: np.ndarray) -> np.ndarray:
        """Network inputs (N, ...) from addresses (history, N), oldest first."""

    def forget_before(self, segment: int) -> None: ...

    def bytes_for(self, rows: int) -> int:
        """The memory in use, given the number of rows held."""

    def save_segment(self, rows: range, starts: np.ndarray) -> State: ...

    def restore_segment(self, rows: range, starts: np.ndarray, state: State) -> None: ...


class FrameSegment:
    """Frames compressed one by one against a few similar ones, so that any can be read alone."""

    def __init__(self, dictionary: bytes, packed: Any) -> None:
        self.dictionary, self.packed = dictionary, packed
        self.shared = zstandard.ZstdCompressionDict(dictionary, dict_type=zstandard.DICT_TYPE_RAWCONTENT)
        self.decompress = zstandard.ZstdDecompressor(self.shared).decompress


class FrameStore:
    history = STACK_SIZE

    def __init__(self, slots: int, segment_rows: int, channels: int) -> None:
        self._segment_rows, self._channels = segment_rows, channels
        self._segments: dict[int, FrameSegment] = {}
        self._spans = np.zeros((2 * slots, 2), np.uint32)  # where each address lies in its segment
        self._writing: int | None = None

    def put(self, rows: np.ndarray, starts: np.ndarray, before: np.ndarray, after: np.ndarray) -> None:
        index = int(rows[0]) // self._segment_rows
        if index != self._writing:
            self._open(index, before[0, ..., -self._channels :])
        packed = self._segments[index].packed
        ends = [len(packed)]
        for first, starts_here, reached in zip(before, starts.tolist(), self._newest(after), strict=True):
            if starts_here:
                packed += self._compress(self._newest(first[None]))
            ends.append(len(packed))
            packed += self._compress(reached)
            ends.append(len(packed))
        spans = self._spans_of(range(rows[0], rows[-1] + 1))
        spans[:, 0], spans[:, 1] = ends[:-1], ends[1:]

    def _newest(self, stacks: np.ndarray) -> Any:
        """The last frame of each stack, in one piece of memory."""
        if self._channels > 1:
            return np.ascontiguousarray(stacks[..., -self._channels :])
        tall = cv2.extractChannel(stacks.reshape(-1, FRAME_SIZE, STACK_SIZE), STACK_SIZE - 1)
        return tall.reshape(len(stacks), -1)

    def _open(self, index: int, first_frame: np.ndarray) -> None:
        if index not in self._segments:
            dictionary = first_frame.tobytes()
            if previous := self._segments.get(index - 1):
                previous.packed = bytes(previous.packed)  # sheds the room that a bytearray keeps to grow
                # Recent frames, because a fixed dictionary goes stale as the agent reaches new screens.
                rows = np.linspace(index - 1, index, DICTIONARY_FRAMES, endpoint=False) * self._segment_rows
                dictionary = b"".join(self._decode(2 * rows.astype(np.int64) + 1))
            self._segments[index] = FrameSegment(dictionary, b"")
        segment = self._segments[index]
        segment.packed = bytearray(segment.packed)
        self._compress = zstandard.ZstdCompressor(COMPRESSION_LEVEL, segment.shared).compress
        self._writing = index

    def _decode(self, addresses: np.ndarray) -> list[bytes]:
        segments = [self._segments[index] for index in (addresses // (2 * self._segment_rows)).tolist()]
        spans = self._spans[addresses % len(self._spans)].tolist()
        return [
            segment.decompress(segment.packed[start:end])
            for segment, (start, end) in zip(segments, spans, strict=True)
        ]

    def get(self, addresses: np.ndarray) -> np.ndarray:
        distinct, positions = np.unique(addresses.ravel(), return_inverse=True)
        frames = self._decode(distinct)
        pixels = np.frombuffer(b"".join([frames[position] for position in positions.tolist()]), np.uint8)
        # OpenCV interleaves the four planes many times faster than a NumPy transpose.
        planes = pixels.reshape(STACK_SIZE, -1, FRAME_SIZE, self._channels)
        return cv2.merge(list(planes)).reshape(
            addresses.shape[1], -1, FRAME_SIZE, STACK_SIZE * self._channels
        )

    def forget_before(self, segment: int) -> None:
        self._segments.pop(segment - 1, None)

    def bytes_for(self, rows: int) -> int:
        held = sum(len(segment.packed) + len(segment.dictionary) for segment in self._segments.values())
        return held + rows * self._spans[:2].nbytes

    def _spans_of(self, rows: range) -> np.ndarray:
        first = 2 * rows.start % len(self._spans)
        return self._spans[first : first + 2 * len(rows)]

    def save_segment(self, rows: range, starts: np.ndarray) -> State:
        segment = self._segments[rows.start // self._segment_rows]
        packed = bytes(segment.packed) if isinstance(segment.packed, bytearray) else segment.packed
        return {
            "dictionary": np.frombuffer(segment.dictionary, np.uint8),
            "packed": np.frombuffer(packed, np.uint8),
            "ends": self._spans_of(rows)[:, 1].copy(),
        }

    def restore_segment(self, rows: range, starts: np.ndarray, state: State) -> None:
        segment = FrameSegment(state["dictionary"].tobytes(), memoryview(state["packed"]))
        self._segments[rows.start // self._segment_rows] = segment
        spans = self._spans_of(rows)
        spans[0, 0], spans[1:, 0], spans[:, 1] = 0, state["ends"][:-1], state["ends"]


class VectorStore:
    history = 1

    def __init__(self, slots: int, features: int) -> None:
        # Plane 0 holds first observations. Memory that is never written is never really allocated.
        self._planes = np.zeros((2, slots, features), np.float32)
        self._slots = slots

    def put(self, rows: np.ndarray, starts: np.ndarray, before: np.ndarray, after: np.ndarray) -> None:
        slots = rows % self._slots
        self._planes[0, slots[starts]] = before[starts]
        self._planes[1, slots] = after

    def get(self, addresses: np.ndarray) -> np.ndarray:
        return self._planes[addresses[0] % 2, addresses[0] // 2 % self._slots]

    def forget_before(self, segment: int) -> None:
        """Old rows are simply overwritten."""

    def bytes_for(self, rows: int) -> int:
        return rows * self._planes[1, 0].nbytes

    def _planes_of(self, rows: range) -> np.ndarray:
        first = rows.start % self._slots
        return self._planes[:, first : first + len(rows)]

    def save_segment(self, rows: range, starts: np.ndarray) -> State:
        first, reached = self._planes_of(rows)
        return {"first": first[starts], "reached": reached}

    def restore_segment(self, rows: range, starts: np.ndarray, state: State) -> None:
        first, reached = self._planes_of(rows)
        first[starts], reached[:] = state["first"], state["reached"]
