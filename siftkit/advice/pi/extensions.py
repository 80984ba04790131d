"""Pi's extensions are recognised by name, whether they came from npm, from git or as a file."""

import re

from siftkit.agents.pi.setup import InstalledExtension, PiSetup

DP_PACKAGE = "npm:pi-better-compact"
_DP_FILE = "dp-compact"
_COMPACTS = re.compile(r"compact|\bvcc\b", re.IGNORECASE)


def installed(setup: PiSetup, package: str, *other_names: str) -> list[InstalledExtension]:
    """List each copy of a package that Pi loads."""
    names = {_stem(re.split("[/:]", package)[-1]), *other_names}
    return [
        each
        for each in setup.extensions
        if package and names & set(map(_stem, re.split(r"[/\\:@#]", each.source.lower())))
    ]


def installed_dp(setup: PiSetup) -> list[InstalledExtension]:
    """List each copy of DP compaction that Pi loads."""
    return installed(setup, DP_PACKAGE, _DP_FILE)


def has_other_compactor(setup: PiSetup) -> bool:
    """Say whether Pi loads an extension, other than DP, whose name says that it compacts."""
    others = (each for each in setup.extensions if each not in installed_dp(setup))
    return any(_COMPACTS.search(re.split(r"[/\\]", each.source)[-1]) for each in others)


def _stem(name: str) -> str:
    return re.sub(r"^pi-|\.(?:ts|js|git)$", "", name)
