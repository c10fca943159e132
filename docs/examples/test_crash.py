"""One of these tests segfaults on purpose. The run goes on, and exits 1."""

import ctypes
import unittest


class TestDecoder(unittest.TestCase):
    def test_empty(self) -> None:
        self.assertEqual(ctypes.string_at(b"", 0), b"")

    def test_null_pointer(self) -> None:
        print("decoding address 0")
        ctypes.string_at(0)

    def test_text(self) -> None:
        self.assertEqual(ctypes.string_at(b"ok"), b"ok")
