import hashlib
import zipfile

import pytest

from actors.games.racing.game_loader import load_game
from actors.games.racing.roms import read_rom
from hotlap_core.errors import UserError
from tests.support import ROM

GAME, DATA = load_game("racer"), ROM.read_bytes()


def saved(folder, name, roles):
    path = folder / name
    if isinstance(roles, bytes):
        path.write_bytes(roles)
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for role, data in roles.items():
                archive.writestr(role, data)
    return path


@pytest.mark.parametrize("header", [b"", bytes(512)], ids=["bare", "headed"])
def test_a_rom_reads_the_same_however_it_is_kept(tmp_path, header):
    zipped = {"roms/Rácer (USA).SMC": header + DATA, "__MACOSX/._r.smc": b"", "readme.txt": b""}
    for name, roles in (("a b é.smc", header + DATA), ("a.ZIP", zipped)):
        assert read_rom(GAME, saved(tmp_path, name, roles)) == DATA


@pytest.mark.parametrize(
    ("name", "roles", "message"),
    [
        ("cut.sfc", DATA[:100_000], "cut short"),
        ("empty.sfc", b"", "cut short"),
        ("two.zip", {"a.sfc": DATA, "b.sfc": DATA}, "holds 2"),
        ("broken.zip", b"PK", "Cannot unpack"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_rom_is_refused_even_with_any_rom(tmp_path, name, roles, message):
    with pytest.raises(UserError, match=message):
        read_rom(GAME, saved(tmp_path, name, roles), any_rom=True)


def test_another_release_is_named_with_both_hashes_and_a_way_to_go_on(tmp_path):
    other = DATA[:-1] + b"\1"
    path, found = saved(tmp_path, "other.sfc", other), hashlib.sha1(other).hexdigest()
    game = GAME.model_copy(deep=True)
    game.rom.others = {"European": found.upper()}
    message = rf"{found} \(the European release\), but racer expects {GAME.rom.sha1}.\n.*--any-rom"
    with pytest.raises(UserError, match=message):
        read_rom(game, path)
    assert read_rom(game, path, any_rom=True) == other


@pytest.mark.parametrize("any_rom", [False, True])
def test_an_archive_that_is_not_a_zip_is_named(tmp_path, any_rom):
    (path := tmp_path / "F-Zero.7z").write_bytes(b"7z\xbc\xaf\x27\x1c" + bytes(900))
    with pytest.raises(UserError, match="is a 7-Zip archive"):
        read_rom(GAME, path, any_rom)
