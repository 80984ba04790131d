"""How much input siftkit accepts. Every limit lies far above what Pi writes."""

MIB = 2**20

MAX_LINE_BYTES = 256 * MIB
MAX_LINES = 5_000_000
MAX_PROBLEMS = 10_000
MAX_DECOMPRESSED_BYTES = 16 * 1024 * MIB
# Sessions compress about 5 to 1. This stops a small bomb long before the limit above.
MAX_COMPRESSION_RATIO = 200
