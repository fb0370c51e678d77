"""Open a plain, compressed or zipped file as a stream of bytes."""

import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any
lazy import bz2
lazy from compression import zstd

from isal import isal_zlib
lazy import inflate64

_ZIP_DEFLATE64 = 9  # Windows Explorer's compression method for large files, which zipfile lacks


@contextmanager
def open_stream(path: Path, entry_name: str | None) -> Iterator[IO[bytes]]:
    """The decompressed bytes of `path`, or of its zip entry. Corrupt data raises ValueError."""
    codecs = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
    errors = (zipfile.BadZipFile, isal_zlib.error, zlib.error, lzma.LZMAError, zstd.ZstdError)
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        try:
            if entry_name is not None:
                file = stack.enter_context(_open_zip_entry(file, entry_name))
            if codec := codecs.get(PurePosixPath(entry_name or path.name).suffix.lower()):
                file = stack.enter_context(codec.open(file))
            yield file
        except (*errors, EOFError, OSError) as error:  # type: ignore[misc]
            message = f"{path} is damaged or truncated ({error}). Download it again."
            raise ValueError(message) from error


def _open_zip_entry(file: IO[bytes], name: str) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    entry = archive.getinfo(name)
    is_encrypted = entry.flag_bits & 1
    if entry.compress_type == zipfile.ZIP_DEFLATED and not is_encrypted:
        inflate = isal_zlib.decompressobj(-zlib.MAX_WBITS).decompress  # twice as fast as zlib
    elif entry.compress_type == _ZIP_DEFLATE64 and not is_encrypted:
        inflate = inflate64.Inflater().inflate
    else:
        try:
            return archive.open(name)
        except RuntimeError as error:  # encryption, or an unsupported compression method
            raise ValueError(
                f"{name} in {file.name} cannot be extracted by Python ({error}). Extract the zip "
                "with Windows Explorer, 7-Zip or unzip, and pass the directory of CSV files."
            ) from error
    return io.BufferedReader(_InflateReader(file, entry, inflate))


class _InflateReader(io.RawIOBase):
    """A zip entry, decompressed incrementally by `inflate` and verified against its CRC-32."""

    def __init__(
        self, file: IO[bytes], entry: zipfile.ZipInfo, inflate: Callable[[bytes], bytes]
    ) -> None:
        # The 30-byte local header ends with the lengths of two fields that precede the data.
        file.seek(entry.header_offset + 26)
        file.seek(sum(int.from_bytes(file.read(2), "little") for _ in range(2)), os.SEEK_CUR)
        self.file, self.inflate, self.expected_crc = file, inflate, entry.CRC
        self.remaining_size, self.crc, self.pending = entry.compress_size, 0, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (size := self.pending.readinto(buffer)) and self.remaining_size:
            if not (compressed := self.file.read(min(self.remaining_size, 1 << 16))):
                raise EOFError("the compressed stream is incomplete")
            self.remaining_size -= len(compressed)
            try:
                data = self.inflate(compressed)
            except ValueError as error:  # how inflate64 reports corrupt data
                raise zipfile.BadZipFile(error) from error
            self.crc, self.pending = isal_zlib.crc32(data, self.crc), io.BytesIO(data)
            if not self.remaining_size and self.crc != self.expected_crc:
                raise zipfile.BadZipFile("CRC-32 mismatch")
        return size
