"""How much input we accept. Each limit is well above real files; `docs/inputs.md` lists them."""

MAX_STATEMENT_CHARS = 100_000
MAX_EXPRESSION_DEPTH = 200
MAX_PROBLEMS_PER_FILE = 200
MAX_LAYOUT_CHARS = 20_000
MAX_LAYOUT_NESTING = 16
MAX_LAYOUT_RANK = 8
MAX_LAYOUT_ELEMENTS = 1 << 24  # Triton's own limit for a tensor is 2**20
