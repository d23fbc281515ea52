"""The policies that come with the repository, one for each game. They are too large for the package."""

from pathlib import Path

from atari_dqn.envs import names
from atari_dqn.plumbing.errors import InputError
from atari_dqn.runs.folder import PolicyFolder

PLACE = Path("saved_models/pretrained")
CLONE = Path(__file__).parents[2]


def pretrained() -> dict[str, PolicyFolder]:
    """By game. Those in the working directory come before those of the clone that this code lies in."""
    folders = [PolicyFolder(root / PLACE / game) for game in names.games() for root in (CLONE, Path())]
    if found := {folder.path.name: folder for folder in folders if folder.exists()}:
        return found
    raise InputError(
        f"The pretrained agents are not part of the installed package. Copy the folder {PLACE} from the "
        f"repository of atari-dqn to {PLACE.absolute()}, or run this command in a clone."
    )


def located(path: str | Path) -> Path:
    """A game's name stands for its pretrained policy, unless a file or folder has that name."""
    path = Path(path).expanduser()
    if path.exists() or path.suffix.lower() in names.ROM_SUFFIXES:
        return path
    if not names.is_atari(game := names.canonical({"env": str(path)})["env"]):
        return path
    if game not in (folders := pretrained()):
        raise InputError(
            f"There is no folder {path}, and no pretrained agent for {game}. `list pretrained` shows those "
            f"that there are, and `train {game}` makes one."
        )
    return folders[game].path
