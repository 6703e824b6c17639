"""Compiled kernels for large jobs. Each does what a plain product in `storage` does, faster.

They are generated for this processor when first needed, so a small job loads no compiler.
"""
