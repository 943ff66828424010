"""Lark grammars: the only definitions of the syntaxes that amdgcn-tools reads."""
