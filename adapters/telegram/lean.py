"""Imports python-telegram-bot without two optional parts that would cost 11 MB of memory.

They are Telegram Passport's decryption and httpx's command line. Both load only if they can.
"""

import sys
from importlib import import_module

_unwanted = {"cryptography.hazmat.backends", "httpx._main"} - sys.modules.keys()
sys.modules.update(dict.fromkeys(_unwanted))  # type: ignore[arg-type]
try:
    import_module("telegram")
finally:
    for _name in _unwanted:
        del sys.modules[_name]
