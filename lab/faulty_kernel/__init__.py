"""Faults inside real vLLM, switched while it serves.

Put this folder on vLLM's PYTHONPATH, and name a file in LAB_FAULT_SWITCH. While that file is missing, vLLM is
healthy. It holds a fault as JSON, such as `{"fault": "window", "tokens": 1024}`, where the other keys are the
fault's parameters. An empty file makes a Llama model write gibberish. The modules run in vLLM's environment.
"""
