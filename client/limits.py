"""Size limits on gRPC messages and pages. Those on a search's size are in its spec."""

# Populations and batches are cut into chunks of about this size. Default clients accept 4 MiB.
CHUNK_BYTES = 2**20
MAX_REQUEST_BYTES = 16 * 2**20
# A stored search is sent whole: its spec, and twice the longest genome.
MAX_SPEC_BYTES = 2 * 2**20
MAX_EVALUATE_GENOMES = 100_000
DEFAULT_PAGE_SIZE = 100
MAX_PAGE_SIZE = 1000
