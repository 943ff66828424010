"""How much input we accept. Each limit is well above real files; `docs/inputs.md` lists them."""

MAX_STATEMENT_CHARS = 100_000
MAX_EXPRESSION_DEPTH = 200
MAX_PROBLEMS_PER_FILE = 200
