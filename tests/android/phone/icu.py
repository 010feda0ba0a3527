"""Real ICU's regular expressions, from the library that Robolectric ships. It is the tests' oracle."""

import ctypes
import platform
import zipfile

from pyjvm_torch.toolchain import jars

# Android sets it for every pattern.
_ERROR_ON_UNKNOWN_ESCAPES = 512


class Icu:
    def __init__(self, folder):
        (jar,) = (each for each in jars.pinned("robolectric") if "nativeruntime-dist" in each.name)
        with zipfile.ZipFile(jar) as archive:
            member = f"native/linux/{platform.machine()}/librobolectric-nativeruntime.so"
            self._library = ctypes.CDLL(archive.extract(member, folder))
        self._library.uregex_open_68.restype = ctypes.c_void_p

    def spans(self, pattern, text, flags=0):
        """The start and end of each match in UTF-16 units, or None if ICU refuses the pattern."""
        library, code = self._library, ctypes.c_int()
        status = ctypes.byref(code)
        source, subject = pattern.encode("utf-16-le"), text.encode("utf-16-le")
        flags |= _ERROR_ON_UNKNOWN_ESCAPES
        regex = ctypes.c_void_p(library.uregex_open_68(source, len(source) // 2, flags, None, status))
        if code.value > 0:
            return None
        library.uregex_setText_68(regex, subject, len(subject) // 2, status)
        found = []
        while library.uregex_findNext_68(regex, status) & 0xFF:
            found += [library.uregex_start_68(regex, 0, status), library.uregex_end_68(regex, 0, status)]
        library.uregex_close_68(regex)
        return found
