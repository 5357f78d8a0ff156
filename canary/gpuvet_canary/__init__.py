"""Starts vLLM as production would, asks it questions, and reports one verdict.

This package is copied into users' own vLLM images, so it imports only what vLLM itself depends on.
"""
