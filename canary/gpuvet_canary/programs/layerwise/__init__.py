"""Runs a transformers model whose weights stay in their files, and are read a piece at a time.

Another Python imports this folder by its own name, so its modules import each other relatively.
"""
