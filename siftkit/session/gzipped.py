"""Reading gzip within the limits."""

import gzip
import io
import zlib

from siftkit.errors import InputError
from siftkit.session import limits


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

    def __init__(self, packed: io.BufferedIOBase) -> None:
        self.cut_short = False
        self._packed = _Counted(packed)
        super().__init__(gzip.GzipFile(fileobj=io.BufferedReader(self._packed)))

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        try:
            size = super().readinto(buffer)
        except EOFError:
            self.cut_short = True
            return 0
        except (zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"the gzip data is damaged ({error})") from None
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
