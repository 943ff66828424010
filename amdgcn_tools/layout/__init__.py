"""Triton's AMD layouts: which thread holds which element, and where an element lies in LDS."""
