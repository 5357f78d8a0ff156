"""SGLang, from 0.5.5: starting it, reading its log, and its native API."""
