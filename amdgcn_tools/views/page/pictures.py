"""The SVG pictures of a page. They are large and often equal, so each is stored once, compressed."""

from __future__ import annotations

import gzip
from base64 import b64encode
from hashlib import sha256

_KEY_CHARS = 16


class Pictures:
    def __init__(self) -> None:
        self.packed: dict[str, str] = {}

    def add(self, svg: str) -> str:
        """Returns the key by which the page's script finds the picture."""
        data = svg.encode()
        key = sha256(data).hexdigest()[:_KEY_CHARS]
        if key not in self.packed:
            self.packed[key] = b64encode(gzip.compress(data, compresslevel=6, mtime=0)).decode()
        return key
