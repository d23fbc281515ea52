"""A video file that has been written. In a notebook it plays in the cell."""

import base64
import mimetypes
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Film:
    path: Path
    captions: tuple[str, ...] = ()  # of the policies that it shows, each with its protocol

    def _repr_html_(self) -> str:
        """The file itself is in the cell, because a notebook's server may not serve its folder."""
        kind = mimetypes.guess_type(self.path)[0] or "video/webm"
        source = f'src="data:{kind};base64,{base64.b64encode(self.path.read_bytes()).decode()}"'
        return (
            f"<img {source}>"
            if kind == "image/gif"
            else f"<video controls autoplay loop muted {source}></video>"
        )
