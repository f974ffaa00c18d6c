"""Small files that declare, or unpack to, far more than they hold."""

import io
import resource
import struct
import zlib

from candor_cli import candor
from PIL import Image

MEMORY_CAP = 700 << 20


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


def capped(*parts, **options):
    """candor, where any allocation beyond the cap fails."""
    return candor(*parts, "--threads 1", preexec_fn=cap_memory, **options)


def encoded(kind, size=(16, 16), **options):
    file = io.BytesIO()
    Image.new("RGB", size, "teal").save(file, kind, **options)
    return file.getvalue()


def packed_zeros(megabytes):
    """A zlib stream. After a full flush each block stands alone, so one is packed and then repeated."""
    packer = zlib.compressobj(9)
    first, block = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    checksum = ((megabytes << 20) % 65521) << 16 | 1
    return first + block * (megabytes - 1) + b"\3\0" + struct.pack(">I", checksum)


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png_stating(width, height):
    header = png_chunk(b"IHDR", struct.pack(">II5B", width, height, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", packed_zeros(900)) + png_chunk(b"IEND", b"")


def png_with_texts(count, megabytes):
    plain = encoded("PNG")
    return plain[:33] + png_chunk(b"zTXt", b"note\0\0" + packed_zeros(megabytes)) * count + plain[33:]


def jpeg_stating(width, height):
    plain = encoded("JPEG", progressive=True)
    at = plain.index(b"\xff\xc2") + 5
    return plain[:at] + struct.pack(">HH", height, width) + plain[at + 4 :]


def jpeg_of_scans(count):
    """Its first scan again and again, which refines nothing and so breaks no rule."""
    plain = encoded("JPEG", progressive=True)
    start = plain.index(b"\xff\xda")
    scan = bytearray(plain[start : plain.index(b"\xff\xc4", start)])
    scan[1 + scan[3]] = 0
    return plain[:start] + bytes(scan) * count + b"\xff\xd9"


def tiff_stating(width, height, channels=1, tile=None):
    data = packed_zeros(900)
    tags = {256: width, 257: height, 258: 8, 259: 8, 262: 1, 277: channels}
    tags |= {322: tile, 323: tile, 324: 256, 325: len(data)} if tile else {273: 256, 278: height, 279: len(data)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in sorted(tags.items()))
    return (b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries).ljust(256, b"\0") + data


def zip_of_zeros(name, megabytes):
    data, name = packed_zeros(megabytes)[2:-4], name.encode()
    facts = struct.pack("<HHHIIIIHH", 20, 0, 8, 0, 0, len(data), megabytes << 20, len(name), 0)
    record, entry = b"PK\3\4" + facts + name + data, b"PK\1\2\x14\0" + facts + bytes(14) + name
    return record + entry + b"PK\5\6" + struct.pack("<IHHIIH", 0, 1, 1, len(entry), len(record), 0)
