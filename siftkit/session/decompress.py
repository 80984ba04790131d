"""Reading gzip and zstd within the limits."""

import gzip
import io
import sys
import zlib

from siftkit.errors import InputError
from siftkit.session import limits

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# A stream, and the errors by which it reports damage.
_Opened = tuple[io.BufferedIOBase, tuple[type[Exception], ...]]


def _gzip(packed: io.BufferedIOBase) -> _Opened:
    return gzip.GzipFile(fileobj=packed), (zlib.error, gzip.BadGzipFile)


def _zstd(packed: io.BufferedIOBase) -> _Opened:
    return zstd.ZstdFile(packed), (zstd.ZstdError,)


_OPENERS = {"gzip": _gzip, "zstd": _zstd}


class _Counted(io.RawIOBase):
    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream = stream
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        size = self._stream.readinto1(buffer)
        self.count += size
        return size


class Decompressed(_Counted):
    """Data that is cut short just ends, so that all before the cut can be read."""

    def __init__(self, packed: io.BufferedIOBase, method: str) -> None:
        self.cut_short = False
        self.method = method
        self._packed = _Counted(packed)
        stream, self._damage = _OPENERS[method](io.BufferedReader(self._packed))
        super().__init__(stream)

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        try:
            size = super().readinto(buffer)
        except EOFError:
            self.cut_short = True
            return 0
        except self._damage as error:
            raise InputError(f"the {self.method} data is damaged ({error})") from None
        if self.count > limits.MAX_DECOMPRESSED_BYTES:
            gibibytes = limits.MAX_DECOMPRESSED_BYTES // limits.MIB // 1024
            raise InputError(f"it decompresses to more than the limit of {gibibytes} GiB")
        if self.count > max(
            limits.MAX_LINE_BYTES, limits.MAX_COMPRESSION_RATIO * self._packed.count
        ):
            raise InputError(
                f"it decompresses to more than the limit of {limits.MAX_COMPRESSION_RATIO} times"
                " its size; unpack it first if it really is a session"
            )
        return size
