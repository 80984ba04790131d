"""The sessions to read when none are named."""

from collections.abc import Callable, Mapping

from siftkit.errors import InputError
from siftkit.notes import Note, Rank
from siftkit.session import find
from siftkit.session.dialects import RELATIVES_SESSIONS


def pi_sessions(
    environ: Mapping[str, str], tell: Callable[[str], None], *, or_relatives: bool = True
) -> list[str]:
    folder = find.session_folder(environ)
    if or_relatives and (others := find.relatives_instead_of(folder)):
        homes = [home for home in RELATIVES_SESSIONS if any(home in each for each in others)]
        brief = "Pi has no sessions, so these are from ~/" + " and ~/".join(homes)
        tell(
            Note(
                f"Pi has no sessions in {folder}; reading {', '.join(others)}", brief, Rank.MISSING
            )
        )
        return others
    if not folder.is_dir():
        raise InputError(
            f"no Pi session found: {folder} does not exist; name a session file or a folder of them"
        )
    return [str(folder)]
