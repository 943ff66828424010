"""Global memory: the cache lines that each access touches, and the idioms that slow a kernel down."""
