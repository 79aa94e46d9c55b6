"""A run folder gets shared, so it names the user's files without their folders."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path


def short_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Of files with one name, the second is `name (2)`. One given by its name alone is first."""
    names, seen = {}, Counter[str]()
    for path in sorted(dict.fromkeys(paths), key=lambda path: len(path.parts) > 1):
        seen[name := path.name or str(path)] += 1
        names[path] = name if seen[name] == 1 else f"{name} ({seen[name]})"
    return {path: names[path] for path in paths}


def without_folders(texts: Sequence[str], paths: Sequence[Path]) -> list[str]:
    """Also for a file beside one of `paths`, such as another of a TU set."""
    changes = {f"{p.parent}{os.sep}": "" for p in paths if p.is_absolute() and p.parent.name}
    changes |= {str(path): name for path, name in short_names(paths).items()}
    if not changes:
        return list(texts)
    longest_first = sorted(changes, key=len, reverse=True)
    each = (re.escape(old) + (r"(?!\.?[\w-])" if changes[old] else "") for old in longest_first)
    pattern = re.compile(rf"(?<![\w/\\.-])(?:{'|'.join(each)})")
    return [pattern.sub(lambda match: changes[match[0]], text) for text in texts]
